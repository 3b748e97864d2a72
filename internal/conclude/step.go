// Package conclude draws a run's result from what was recorded. All of it is pure, so that "verify" can draw it again.
package conclude

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"tilemark/internal/qos"
	"tilemark/internal/record"
	"tilemark/internal/score"
)

// Step returns a step's result. earlier holds those before it in its repeat. It fails only if the counters cannot be read.
func Step(e qos.Evidence, counters iter.Seq2[record.Counters, error], earlier []record.Step) (step record.Step, err error) {
	from := e.Plan.Timing.Lead()
	if e.Plan.Job != "" {
		from = JobLead(e.Plan.Timing)
	}
	others := newInterference(from, e.Window)
	counted, err := means(others.siftFrom(counters), from, e.Window)
	e.Others, e.Counted = others.byHost(), counted
	if e.Plan.Job == "" {
		e.Suspects = missedEarlier(earlier)
		step = qos.Judge(e)
	} else {
		step = jobStep(e)
	}
	step.Started, step.Aborted, step.Moves = e.Started, e.Aborted, e.Moves
	step.Counters, step.Others = counted, e.Others
	if e.Plan.Job == "" {
		step = withEarlier(Standing(earlier), step)
	}
	if others.sawAnotherRun {
		step.Labels = append(step.Labels, record.OtherRun)
	}
	step.Metrics = append(withoutOthers(step), cpuPerOperation(step)...)
	step.Bottleneck = bottleneck(step)
	step.Power, step.Idle = Power(e.Power), Power(e.Idle)
	if e.Power != nil && !e.Plan.Shared {
		withdrawOthersWatts(&step, e.Power.Names)
	}
	step.Metrics = append(step.Metrics, powerMetrics(step)...)
	return step, err
}

// JobLead returns when a job's window opens. That of a job without timing is all of it.
func JobLead(timing record.Timing) time.Duration {
	if timing.Measure == 0 {
		return 0
	}
	return timing.Lead()
}

// Standing returns the steps that count as evidence. One that a fault aborted is run again on resuming.
func Standing(steps []record.Step) []record.Step {
	return slices.DeleteFunc(slices.Clone(steps), func(s record.Step) bool { return s.Aborted })
}

// Fixed returns the standing steps that are no part of a search.
func Fixed(steps []record.Step) []record.Step {
	return slices.DeleteFunc(Standing(steps), func(s record.Step) bool { return s.Purpose != record.Fixed })
}

// missedEarlier returns the operations that have missed a limit in the steps of a search so far.
func missedEarlier(earlier []record.Step) (missed []qos.Suspect) {
	for _, step := range earlier {
		if step.Purpose == record.Fixed || step.Verdict != record.Fail {
			continue
		}
		workloads := map[string]string{}
		for _, instance := range step.Instances {
			workloads[instance.Name] = instance.Workload
		}
		for _, op := range step.Operations {
			if op.Verdict == record.Fail {
				missed = append(missed, qos.Suspect{Workload: workloads[op.Instance], Operation: op.Name})
			}
		}
		missed = distinct(missed)
	}
	return missed
}

// withEarlier adds the figures that hold a step against earlier ones.
func withEarlier(earlier []record.Step, step record.Step) record.Step {
	if step.Tenancy == record.Together {
		step.Metrics = append(score.Tenants(earlier, step), step.Metrics...)
	}
	smallest := append(earlier, step)[0]
	if efficiency, ok := score.Scaling(smallest, step); ok && !CrowdedByDrivers(step) && UnlikeCPUs(smallest, step) == "" {
		metric := record.NewMetric(record.ScalingEfficiency, step.Subject(), record.Ratio, record.Higher, efficiency)
		metric.Headline = true
		step.Metrics = append(step.Metrics, metric)
	}
	return step
}

// CrowdedByDrivers reports whether drivers filled a host with CPU time that its nodes were to have.
// The step is then not of the size that it claims, so it has no scaling efficiency.
func CrowdedByDrivers(step record.Step) bool {
	for _, host := range step.Counters {
		all := host.Values[record.AllCPUs]
		if host.Kind != record.OfHost || all == 0 {
			continue
		}
		var drivers, used, promised float64
		for _, u := range step.Usage {
			if u.Host == host.Name && !u.Driver {
				drivers, used, promised = driverCPUs(step, u), used+u.CPUs, promised+u.CPULimit
			}
		}
		if drivers > 0 && promised+drivers > all && used+drivers >= fullShare*all {
			return true
		}
	}
	return false
}

// cpuPerOperation is absent where nodes came, went or gave no sample, since not all were counted for the whole window.
func cpuPerOperation(step record.Step) []record.Metric {
	var cpus float64
	for _, u := range step.Usage {
		if !u.Driver {
			cpus += u.CPUs
		}
	}
	throughput, _ := step.Metric(record.Throughput)
	unsampled := slices.ContainsFunc(step.Counters, func(c record.Counters) bool {
		return c.Kind == record.OfNode && !slices.ContainsFunc(step.Usage, func(u record.Usage) bool { return u.Node == c.Name })
	})
	if unsampled || cpus == 0 || throughput.Value == 0 || len(step.Events) > 0 || step.Aborted {
		return nil
	}
	return []record.Metric{record.NewMetric(record.CPUPerOperation, step.Subject(), record.Milliseconds, record.Lower, 1000*cpus/throughput.Value)}
}

// means returns, for each thing counted, its counters' means over the seconds whose middles lie in a window, and the coarse samples that lie in it whole.
func means(counters iter.Seq2[record.Counters, error], from, length time.Duration) (all []record.Counters, _ error) {
	type key struct {
		kind record.Counted
		name string
	}
	type sum struct{ values, weights map[record.Counter]float64 }
	places, sums := map[key]int{}, []sum{}
	for c, err := range counters {
		if err != nil {
			return nil, err
		}
		first, last := c.Ended-c.Seconds/2, c.Ended-c.Seconds/2
		if c.Coarse {
			first, last = c.Ended-c.Seconds, c.Ended
		}
		if first < from.Seconds() || last > (from+length).Seconds() {
			continue
		}
		i, seen := places[key{c.Kind, c.Name}]
		if !seen {
			i, places[key{c.Kind, c.Name}] = len(all), len(all)
			all, sums = append(all, record.Counters{Kind: c.Kind, Name: c.Name, Values: map[record.Counter]float64{}}), append(sums, sum{map[record.Counter]float64{}, map[record.Counter]float64{}})
		}
		all[i].Ended, all[i].Seconds = max(all[i].Ended, c.Ended), all[i].Seconds+c.Seconds
		if memory, counted := c.Values[record.MemoryBytes]; counted {
			all[i].Values[record.PeakMemory] = max(all[i].Values[record.PeakMemory], memory)
		}
		for counter, value := range c.Values {
			weight := c.Seconds
			if requests, isLatency := latencies[counter]; isLatency {
				weight *= c.Values[requests]
			}
			// The conversion keeps a processor from fusing the two operations, and so from giving another result.
			sums[i].values[counter] += float64(value * weight)
			sums[i].weights[counter] += weight
		}
	}
	for i, s := range sums {
		all[i].Seconds = record.Round(all[i].Seconds)
		for counter, weight := range s.weights {
			if weight > 0 {
				all[i].Values[counter] = record.Round(s.values[counter] / weight)
			}
		}
	}
	slices.SortFunc(all, func(a, b record.Counters) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	return all, nil
}

// latencies gives, for each counter that is a mean over requests, the counter of those.
var latencies = map[record.Counter]record.Counter{record.ReadMillis: record.DiskReads, record.WriteMillis: record.DiskWrites}
