package qos

import (
	"fmt"
	"math"
	"slices"

	"tilemark/internal/record"
)

// Timeline is how one instance fared in each second of a window, by when its operations ended.
type Timeline struct{ seconds [][]sampleCounts }

// sampleCounts counts one operation's samples, and those that missed each of its limits.
type sampleCounts struct {
	due, failed, rejected int64
	missed                []int64
}

// Follows reports whether a step's load or deployment changes, so that a Timeline must be kept for it.
func Follows(plan record.StepPlan) bool { return plan.Change != nil || len(plan.Path) > 1 }

// Add takes in a record. What ended after the window counts for its last second.
func (c *Timeline) Add(plan record.StepPlan, rules record.Rules, second record.Second) {
	if c.seconds == nil {
		c.seconds = make([][]sampleCounts, int(math.Ceil(plan.Timing.Measure.Seconds())))
	}
	at := min(max(0, second.At-int(plan.Timing.Lead().Seconds())), len(c.seconds)-1)
	if c.seconds[at] == nil {
		c.seconds[at] = make([]sampleCounts, len(rules.Operations))
	}
	for i, op := range rules.Operations {
		tally := second.Measured.Of(op.Name)
		counted := sampleCounts{
			due: tally.Due(), failed: tally.Failed(), rejected: failuresOf(tally.Failures, rejections...),
		}
		for _, limit := range op.Limits {
			counted.missed = append(counted.missed, missed(limit, limited(rules, tally)))
		}
		c.seconds[at][i].add(counted)
	}
}

func (s *sampleCounts) add(other sampleCounts) {
	s.due += other.due
	s.failed += other.failed
	s.rejected += other.rejected
	if s.missed == nil && other.missed != nil {
		s.missed = make([]int64, len(other.missed))
	}
	for i, n := range other.missed {
		s.missed[i] += n
	}
}

// sum returns an operation's counts over the seconds from ≤ n < to.
func (c Timeline) sum(operation, from, to int) (sum sampleCounts) {
	for _, second := range c.seconds[min(from, len(c.seconds)):min(to, len(c.seconds))] {
		if second != nil {
			sum.add(second[operation])
		}
	}
	return sum
}

// rejects reports whether the target's own errors break the error rate in the interval that ends at a second.
func (c Timeline) rejects(rules record.Rules, to int) bool {
	var due, rejected int64
	for i, op := range rules.Operations {
		if sum := c.sum(i, max(0, to-record.IntervalSeconds), to); op.Class.InMix() {
			due += sum.due
			rejected += sum.rejected
		}
	}
	return literal.tooMany(rejected, due, rules.Success())
}

// meets reports whether the seconds from ≤ n < to keep the limits and the error rate.
func (c Timeline) meets(rules record.Rules, from, to int) bool {
	var all sampleCounts
	for i, op := range rules.Operations {
		sum := c.sum(i, from, to)
		if op.Class.InMix() {
			all.due += sum.due
			all.failed += sum.failed
		}
		for n, bad := range sum.missed {
			if literal.tooMany(bad, sum.due, op.Limits[n].Percentile) {
				return false
			}
		}
	}
	return all.due > 0 && !literal.tooMany(all.failed, all.due, rules.Success())
}

// missesInFailedLeg reports whether the part of an interval that lies in a leg which failed missed too.
// The rest of the interval must not hide that.
func (c Timeline) missesInFailedLeg(rules record.Rules, legs []record.LegResult, from, to int) bool {
	var start float64
	for _, leg := range legs {
		end := start + leg.For.Seconds()
		first, last := max(from, int(start)), min(to, int(math.Ceil(end)))
		if leg.Verdict == record.Fail && first < last && !c.meets(rules, first, last) {
			return true
		}
		start = end
	}
	return false
}

// recovery returns how many seconds after from it takes until the limits are met in every interval
// that starts then or later, and ends no later than to.
func (c Timeline) recovery(rules record.Rules, from, to int) (seconds int, recovered bool) {
	last := max(from, to-record.IntervalSeconds)
	start := last
	for start >= from && c.meets(rules, start, min(to, start+record.IntervalSeconds)) {
		start--
	}
	return start + 1 - from, start < last
}

// judgeTimeline adds the intervals and figures of a step whose load or deployment changes.
// In a step with a Change, missed limits count only if the instance fails to recover.
func (f *findings) judgeTimeline(e Evidence, step *record.Step) (metrics []record.Metric) {
	if !Follows(e.Plan) || step.EndedEarly {
		return nil
	}
	add := func(name, after string, unit record.Unit, better record.Direction, value float64) {
		m := record.NewMetric(name, step.Subject(), unit, better, value)
		m.Of.After = after
		m.Headline = e.Plan.Change != nil && name != record.NodeSeconds
		metrics = append(metrics, m)
	}
	changing := e.Plan.Changing()
	timeline, rules := e.Instances[changing].Timeline, e.Plan.Rules[changing]
	window := min(e.Window, e.Plan.Timing.Measure) // any overtime counts for the last second
	length := int(math.Ceil(window.Seconds()))
	var met float64
	for from := 0; from < length; from += record.IntervalSeconds {
		to := from + record.IntervalSeconds
		meets := timeline.meets(rules, from, to) && !timeline.missesInFailedLeg(rules, step.Legs, from, to)
		step.Intervals = append(step.Intervals, meets)
		if meets {
			met++
		}
	}
	add(record.Elasticity, "", record.Ratio, record.Higher, met/float64(len(step.Intervals)))
	var unmet []miss
	notMet := func(by int, reason string) {
		unmet = append(unmet, miss{rule: record.RecoveryRule, reason: reason, rejected: timeline.rejects(rules, by)})
	}
	for _, u := range record.Disruptions(e.Plan.Path, e.Events, e.Plan.Timing.Lead(), window) {
		if seconds, recovered := timeline.recovery(rules, int(u.From.Seconds()), int(u.To.Seconds())); recovered {
			add(record.Recovery, u.Key, record.Milliseconds, record.Lower, float64(1000*seconds))
		} else {
			notMet(int(u.To.Seconds()), fmt.Sprintf("The limits were not met again after the %s.", u.Name))
		}
	}
	if e.Plan.Change == nil {
		return metrics
	}
	if unmet == nil && !timeline.meets(rules, max(0, length-record.IntervalSeconds), length) {
		notMet(length, "The limits were not met at the end of the window.")
	}
	ofChanging := func(m miss) bool { return len(e.Plan.Rules) == 1 || m.instance == rules.Instance }
	if unmet == nil {
		f.misses = slices.DeleteFunc(f.misses, func(m miss) bool { return ofChanging(m) && !m.certain() })
	}
	for i, m := range f.misses {
		f.misses[i].rejected = m.rejected && !ofChanging(m) // errors are expected while servers come and go
	}
	f.misses = append(f.misses, unmet...)
	if e.Plan.Change.Destroys == "" {
		add(record.NodeSeconds, "", record.Seconds, record.Lower, nodeSeconds(e))
		return metrics
	}
	for _, event := range e.Events {
		// A replacement that ended after the window ran without load for a part of its time.
		if event.Kind == record.Evicted && event.At+event.Seconds <= (e.Plan.Timing.Lead()+e.Window).Seconds() {
			add(record.Replacement, "", record.Milliseconds, record.Lower, 1000*event.Seconds)
		} else if event.Kind == record.Evicted {
			reason := fmt.Sprintf("The replacement of %s did not serve before the window ended.", event.Node)
			f.misses = append(f.misses, miss{rule: record.RecoveryRule, reason: reason})
		}
	}
	_, failed := mixCounts(step.Operations)
	add(record.FailedOperations, "", record.Count, record.Lower, float64(failed))
	if lost := e.Audits[changing].Lost; lost != nil {
		add(record.LostWrites, "", record.Count, record.Lower, float64(*lost))
	}
	return metrics
}

// nodeSeconds counts a node from when it is asked for until it is gone.
func nodeSeconds(e Evidence) float64 {
	window := e.Window.Seconds()
	total, end := float64(e.Plan.Change.Nodes)*window, e.Plan.Timing.Lead().Seconds()+window
	for _, event := range e.Events {
		if event.Kind == record.Joined {
			total += max(0, end-event.At)
		} else {
			total -= max(0, end-event.At-event.Seconds)
		}
	}
	return total
}
