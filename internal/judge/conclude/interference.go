package conclude

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"tilemark/internal/judge/qos"
	"tilemark/internal/record"
)

const (
	// burstSeconds is the span over which a burst of other work is measured. A burst up to that
	// long before the window counts too, since the queue that it builds reaches into the window.
	burstSeconds = 4
	// namedPrograms is how many of the busiest programs a result names.
	namedPrograms = 5
	// leastNamed is how many CPUs a program must use to be named.
	leastNamed = 0.005
)

// interference sums up what other programs did in one window.
type interference struct {
	// from and to are in seconds from the start of the ramp.
	from, to float64
	hosts    map[string]*hostInterference
	// sawAnotherRun is true if the agents of another run were at work.
	sawAnotherRun bool
}

// hostInterference holds one host's sums over the window, in CPU-seconds.
type hostInterference struct {
	seconds, cpus, taken, share float64
	fromService                 *float64
	// programs and service are summed over the window and the burst before it, which together are programSeconds long.
	programSeconds    float64
	programs, service map[string]float64
	// recent holds the samples of the latest burstSeconds.
	recent    []record.Counters
	peakShare float64
}

func newInterference(from, length time.Duration) *interference {
	return &interference{from: from.Seconds(), to: (from + length).Seconds(), hosts: map[string]*hostInterference{}}
}

// extractFrom consumes the counters of other programs, and yields the rest of a step's counters.
func (n *interference) extractFrom(counters iter.Seq2[record.Counters, error]) iter.Seq2[record.Counters, error] {
	return func(yield func(record.Counters, error) bool) {
		for c, err := range counters {
			if err == nil && c.Kind == record.OfOthers {
				n.add(c)
			} else if !yield(c, err) {
				return
			}
		}
	}
}

// overlap returns how many of a sample's seconds lie between two moments.
func overlap(c record.Counters, from, to float64) float64 {
	return max(0, min(c.Ended, to)-max(c.Ended-c.Seconds, from))
}

func (n *interference) add(c record.Counters) {
	if overlap(c, n.from-burstSeconds, n.to) == 0 {
		return
	}
	host := n.hosts[c.Name]
	if host == nil {
		host = &hostInterference{programs: map[string]float64{}, service: map[string]float64{}}
		n.hosts[c.Name] = host
	}
	// The conversions keep a processor from fusing two operations, and so from giving another result.
	inWindow := overlap(c, n.from, n.to)
	host.seconds += inWindow
	host.cpus += float64(inWindow * c.Values[record.BusyCPUs])
	host.taken += float64(inWindow * c.Values[record.TakenCPUs])
	host.share += float64(inWindow * c.Values[record.TakenShare])
	if cpus, counted := c.Values[record.TakenFromService]; counted {
		host.fromService = cmp.Or(host.fromService, new(0.0))
		*host.fromService += float64(inWindow * cpus)
	}
	nearWindow := overlap(c, n.from-burstSeconds, n.to)
	host.programSeconds += nearWindow
	for name, cpus := range c.Service {
		host.service[name] += float64(nearWindow * cpus)
	}
	for name, cpus := range c.Programs {
		host.programs[name] += float64(nearWindow * cpus)
		n.sawAnotherRun = n.sawAnotherRun || inWindow > 0 && strings.HasPrefix(name, record.AgentPrefix)
	}

	began := c.Ended - burstSeconds
	host.recent = append(host.recent, c)
	host.recent = slices.DeleteFunc(host.recent, func(old record.Counters) bool { return old.Ended <= began })
	var burst float64
	for _, sample := range host.recent {
		if sample.Values[record.TakenCPUs] >= qos.LeastTaken {
			burst += float64(overlap(sample, began, c.Ended) * sample.Values[record.TakenShare])
		}
	}
	host.peakShare = max(host.peakShare, burst/burstSeconds)
}

// byHost leaves out a host that has no sample in the window.
func (n *interference) byHost() (all []record.Interference) {
	for _, name := range slices.Sorted(maps.Keys(n.hosts)) {
		host := n.hosts[name]
		if host.seconds == 0 {
			continue
		}
		mean := func(sum float64) float64 { return record.Round(sum / host.seconds) }
		others := record.Interference{
			Host: name, CPUs: mean(host.cpus), Taken: mean(host.taken), Share: mean(host.share),
			PeakShare: record.Round(host.peakShare),
		}
		if host.fromService != nil {
			others.FromService = new(mean(*host.fromService))
		}
		others.Programs = busiest(host.programs, host.programSeconds)
		others.Service = busiest(host.service, host.programSeconds)
		all = append(all, others)
	}
	return all
}

// busiest turns some programs' CPU-seconds over a time into a list of those worth naming.
func busiest(cpuSeconds map[string]float64, seconds float64) (programs record.Programs) {
	for name, spent := range cpuSeconds {
		if cpus := spent / seconds; cpus >= leastNamed {
			programs = append(programs, record.Program{Name: name, CPUs: record.Round(cpus)})
		}
	}
	slices.SortFunc(programs, func(a, b record.Program) int {
		return cmp.Or(cmp.Compare(b.CPUs, a.CPUs), cmp.Compare(a.Name, b.Name))
	})
	return programs[:min(len(programs), namedPrograms)]
}

// withdrawOthersWatts leaves a step without the watts of hosts on which other programs did much of the work.
// On spare CPUs they take nothing from the run, and draw power all the same.
// names maps the address by which a meter knows a host to the host's name.
func withdrawOthersWatts(step *record.Step, names map[string]string) {
	const leastCPUs, leastShare = 0.5, 0.1
	for _, others := range step.Others {
		var own float64
		for _, u := range step.Usage {
			if u.Host == others.Host {
				own += u.CPUs
			}
		}
		if others.CPUs < leastCPUs || others.CPUs < leastShare*own {
			continue
		}
		reason := fmt.Sprintf("Other programs kept %.2f CPUs of %s busy, "+
			"and their watts cannot be told from the run's: %s. "+
			"Stop them, or set platform.shared: true.", others.CPUs, others.Host, others.Programs)
		for _, meter := range step.Power.Meters {
			if cmp.Or(names[meter.Host], meter.Host) != others.Host || meter.Covers == record.CoversStorage {
				continue
			}
			for i, sum := range step.Power.Sums {
				includesServer := sum.Covers == record.CoversServerAndStorage && meter.Covers == record.CoversServer
				if sum.Covers == meter.Covers || includesServer {
					step.Power.Sums[i].Watts, step.Power.Sums[i].Reason = nil, reason
				}
			}
		}
	}
}

// OthersNote names the programs that a study measures beside on purpose.
func OthersNote(s record.Summary) string {
	worst := record.Interference{}
	for _, step := range s.Steps {
		for _, others := range step.Others {
			if others.Taken > worst.Taken {
				worst = others
			}
		}
	}
	if worst.Share < 0.01 {
		return ""
	}
	return fmt.Sprintf("Other programs on %s took up to %.0f%% of the CPU time that the run wanted in a step: %s.",
		worst.Host, 100*worst.Share, worst.Programs)
}
