package qos

import (
	"fmt"
	"math"
	"slices"

	"tilemark/internal/record"
)

// Course is how one instance fared in each second of a window, by when its operations ended.
type Course struct{ seconds [][]standing }

// standing counts one operation's samples, and those that missed each of its limits.
type standing struct {
	due, failed, rejected int64
	missed                []int64
}

// Follows reports whether a step's load or deployment changes, so that its course is needed.
func Follows(plan record.StepPlan) bool { return plan.Change != nil || len(plan.Path) > 1 }

// Add takes in a record. What ended after the window counts for its last second.
func (c *Course) Add(plan record.StepPlan, rules record.Rules, second record.Second) {
	if c.seconds == nil {
		c.seconds = make([][]standing, int(math.Ceil(plan.Timing.Measure.Seconds())))
	}
	at := min(max(0, second.At-int(plan.Timing.Lead().Seconds())), len(c.seconds)-1)
	if c.seconds[at] == nil {
		c.seconds[at] = make([]standing, len(rules.Operations))
	}
	for i, op := range rules.Operations {
		tally := second.Measured.Of(op.Name)
		counted := standing{due: tally.Due(), failed: tally.Failed(), rejected: failuresOf(tally.Failures, rejections...)}
		for _, limit := range op.Limits {
			counted.missed = append(counted.missed, missed(limit, tally))
		}
		c.seconds[at][i].add(counted)
	}
}

func (s *standing) add(other standing) {
	s.due, s.failed, s.rejected = s.due+other.due, s.failed+other.failed, s.rejected+other.rejected
	if s.missed == nil && other.missed != nil {
		s.missed = make([]int64, len(other.missed))
	}
	for i, n := range other.missed {
		s.missed[i] += n
	}
}

// sum returns an operation's standing over the seconds from ≤ n < to.
func (c Course) sum(operation, from, to int) (sum standing) {
	for _, second := range c.seconds[min(from, len(c.seconds)):min(to, len(c.seconds))] {
		if second != nil {
			sum.add(second[operation])
		}
	}
	return sum
}

// rejects reports whether the target's own errors break the error rate in the interval that ends at a second.
func (c Course) rejects(rules record.Rules, to int) bool {
	var due, rejected int64
	for i, op := range rules.Operations {
		if sum := c.sum(i, max(0, to-record.IntervalSeconds), to); op.Class.InMix() {
			due, rejected = due+sum.due, rejected+sum.rejected
		}
	}
	return literal.tooMany(rejected, due, succeeding)
}

// meets reports whether the seconds from ≤ n < to keep the limits and the error rate.
func (c Course) meets(rules record.Rules, from, to int) bool {
	var all standing
	for i, op := range rules.Operations {
		sum := c.sum(i, from, to)
		if op.Class.InMix() {
			all.due, all.failed = all.due+sum.due, all.failed+sum.failed
		}
		for n, bad := range sum.missed {
			if literal.tooMany(bad, sum.due, op.Limits[n].Percentile) {
				return false
			}
		}
	}
	return all.due > 0 && !literal.tooMany(all.failed, all.due, succeeding)
}

// missesInFailedLeg reports whether the part of an interval that lies in a leg which failed missed too.
// The rest of the interval must not hide that.
func (c Course) missesInFailedLeg(rules record.Rules, legs []record.LegResult, from, to int) bool {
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

// recovery returns the seconds after one until every interval that starts there or later, and ends by another, meets the limits.
func (c Course) recovery(rules record.Rules, from, to int) (seconds int, recovered bool) {
	last := max(from, to-record.IntervalSeconds)
	start := last
	for start >= from && c.meets(rules, start, min(to, start+record.IntervalSeconds)) {
		start--
	}
	return start + 1 - from, start < last
}

// judgeCourse adds a changing step's intervals and figures. With a Change, what is missed is only a failure to recover.
func (f *findings) judgeCourse(e Evidence, step *record.Step) (metrics []record.Metric) {
	if !Follows(e.Plan) || step.EndedEarly {
		return nil
	}
	add := func(name, after string, unit record.Unit, better record.Direction, value float64) {
		m := record.NewMetric(name, step.Subject(), unit, better, value)
		m.Of.After, m.Headline = after, e.Plan.Change != nil && name != record.NodeSeconds
		metrics = append(metrics, m)
	}
	changing := e.Plan.Changing()
	course, rules := e.Instances[changing].Course, e.Plan.Rules[changing]
	window := min(e.Window, e.Plan.Timing.Measure) // any overtime counts for the last second
	length := int(math.Ceil(window.Seconds()))
	var met float64
	for from := 0; from < length; from += record.IntervalSeconds {
		to := from + record.IntervalSeconds
		step.Intervals = append(step.Intervals, course.meets(rules, from, to) && !course.missesInFailedLeg(rules, step.Legs, from, to))
		if step.Intervals[len(step.Intervals)-1] {
			met++
		}
	}
	add(record.Elasticity, "", record.Ratio, record.Higher, met/float64(len(step.Intervals)))
	var unmet []miss
	notMet := func(by int, reason string) {
		unmet = append(unmet, miss{rule: record.RecoveryRule, reason: reason, rejected: course.rejects(rules, by)})
	}
	for _, u := range record.Disruptions(e.Plan.Path, e.Events, e.Plan.Timing.Lead(), window) {
		if seconds, recovered := course.recovery(rules, int(u.From.Seconds()), int(u.To.Seconds())); recovered {
			add(record.Recovery, u.Key, record.Milliseconds, record.Lower, float64(1000*seconds))
		} else {
			notMet(int(u.To.Seconds()), fmt.Sprintf("The limits were not met again after the %s.", u.Name))
		}
	}
	if e.Plan.Change == nil {
		return metrics
	}
	if unmet == nil && !course.meets(rules, max(0, length-record.IntervalSeconds), length) {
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
		// One that ended after the window met no load for a part of its time.
		if event.Kind == record.Evicted && event.At+event.Seconds <= (e.Plan.Timing.Lead()+e.Window).Seconds() {
			add(record.Replacement, "", record.Milliseconds, record.Lower, 1000*event.Seconds)
		} else if event.Kind == record.Evicted {
			f.misses = append(f.misses, miss{rule: record.RecoveryRule, reason: fmt.Sprintf("The replacement of %s did not serve before the window ended.", event.Node)})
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
