package toolout

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"tilemark/internal/record"
)

// The counters that are used, as "object\counter" in lower case.
const (
	esxUtilisation = `physical cpu\% util time`
	esxPower       = `power\power usage now watts`
	esxReady       = `group cpu\% ready`
	esxCoStop      = `group cpu\% costop`
	esxSwapped     = `memory\swap used mbytes`
	esxBallooned   = `memory\memctl current mbytes`
	esxCommands    = `physical disk adapter\commands/sec`
	esxRead        = `physical disk adapter\average guest millisec/read`
	esxWrite       = `physical disk adapter\average guest millisec/write`
)

var (
	esxUsed = []string{
		esxUtilisation, esxPower, esxReady, esxCoStop, esxSwapped, esxBallooned, esxCommands, esxRead, esxWrite,
	}
	// esxWaits are the counters of a VM's waiting for CPU, of which the worst VM's is reported.
	esxWaits = []struct{ counter, metric, words string }{
		{esxReady, "worst_cpu_ready", "%RDY"},
		{esxCoStop, "worst_cpu_costop", "%CSTP"},
	}
	// esxCounter is \\host\object(instance)\counter.
	esxCounter = regexp.MustCompile(`^\\\\([^\\]*)\\([^\\(]+)(?:\((.*)\))?\\([^\\]+)$`)
	// esxOwnGroup matches the hypervisor's own worlds. The idle ones are always ready.
	esxOwnGroup = regexp.MustCompile(`^(\d+:)?(idle|system|helper|drivers|ft|vmotion|[\w.-]+\.\d{4,})$`)
)

// series is one column's values, summed up.
type series struct {
	name, counter, instance string
	count, busy             int
	sum, highest            float64
	// watts are kept for power alone, which has its own rules.
	watts []record.Watts
}

func (s *series) add(value float64) {
	s.count++
	s.sum += value
	s.highest = max(s.highest, value)
	if value != 0 {
		s.busy++
	}
	if s.counter == esxPower {
		s.watts = append(s.watts, record.Watts(value))
	}
}

func (s *series) mean() float64 { return s.sum / float64(max(s.count, 1)) }

type esxtopCounters struct {
	host   string
	all    []*series
	byName map[string]*series
}

// seriesFor returns nil for a column that is not used.
func (c *esxtopCounters) seriesFor(name string) (*series, error) {
	match := esxCounter.FindStringSubmatch(name)
	if match == nil {
		return nil, nil
	}
	host, instance, counter := match[1], printable(match[3]), strings.ToLower(match[2]+`\`+match[4])
	c.host = cmp.Or(c.host, host)
	if !strings.EqualFold(host, c.host) {
		return nil, fmt.Errorf("the file has counters of both %s and %s; give each host a file of its own",
			quote(c.host), quote(host))
	}
	if !slices.Contains(esxUsed, counter) || counter == esxUtilisation && !strings.EqualFold(instance, "_Total") ||
		strings.HasPrefix(counter, "group") && esxOwnGroup.MatchString(instance) {
		return nil, nil
	}
	if c.byName == nil {
		c.byName = map[string]*series{}
	}
	key := counter + `\` + instance
	if c.byName[key] == nil {
		c.byName[key] = &series{name: match[4], counter: counter, instance: instance}
		c.all = append(c.all, c.byName[key])
	}
	return c.byName[key], nil
}

func (c *esxtopCounters) report(r *reading) {
	const percent, mebibyte = 100, 1 << 20
	t := r.start("")
	for _, s := range c.all {
		if s.count == 0 {
			continue
		}
		switch s.counter {
		case esxUtilisation:
			t.add(defect("cpu_utilisation", record.Ratio).main(), "", s.mean()/percent)
			t.add(defect("max_cpu_utilisation", record.Ratio), "", s.highest/percent)
		case esxPower:
			if err := r.addWatts(t, s.watts); err != nil {
				r.note("Power is absent, since %v.", err)
			}
		case esxSwapped:
			t.add(defect("memory_swapped", inBytes), "", s.mean()*mebibyte)
		case esxBallooned:
			t.add(defect("memory_ballooned", inBytes), "", s.mean()*mebibyte)
		case esxCommands:
			t.add(throughput.secondary(), s.instance, s.mean())
		case esxRead, esxWrite:
			// A sample without any I/O has 0 ms.
			direction := s.counter[strings.LastIndexByte(s.counter, '/')+1:]
			t.add(meanLatency, s.instance+" "+direction, s.sum/float64(max(s.busy, 1)))
		}
	}
	// The VM is named in a note, so that two files pair up even where the worst differs.
	for _, wait := range esxWaits {
		groups := slices.DeleteFunc(slices.Clone(c.all), func(s *series) bool {
			return s.counter != wait.counter || s.count == 0
		})
		if len(groups) == 0 {
			continue
		}
		worst := slices.MaxFunc(groups, func(a, b *series) int { return cmp.Compare(a.mean(), b.mean()) })
		t.add(defect(wait.metric, inCPUs), "", worst.mean()/percent)
		if worst.mean() > 0 {
			r.note("The VM with the highest %s is %s: %.1f on average and %.1f at most, summed over its virtual CPUs.",
				wait.words, quote(worst.instance), worst.mean(), worst.highest)
		}
	}
}

const (
	inBytes record.Unit = "B"
	inCPUs  record.Unit = "CPUs"
)
