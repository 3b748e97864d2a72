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
	due, failed int64
	missed      []int64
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
		counted := standing{due: tally.Due(), failed: tally.Failed()}
		for _, limit := range op.Limits {
			counted.missed = append(counted.missed, missed(limit, tally))
		}
		c.seconds[at][i].add(counted)
	}
}

func (s *standing) add(other standing) {
	s.due, s.failed = s.due+other.due, s.failed+other.failed
	if s.missed == nil && other.missed != nil {
		s.missed = make([]int64, len(other.missed))
	}
	for i, n := range other.missed {
		s.missed[i] += n
	}
}

// meets reports whether the seconds from ≤ n < to keep the limits and the error rate. Ten seconds
// have few samples of each operation, so those at one percentile are also judged together.
func (c Course) meets(rules record.Rules, from, to int) bool {
	var all standing
	pooled := map[record.Percentile][2]int64{}
	for i, op := range rules.Operations {
		var sum standing
		for _, second := range c.seconds[min(from, len(c.seconds)):min(to, len(c.seconds))] {
			if second != nil {
				sum.add(second[i])
			}
		}
		if op.Class.InMix() {
			all.due, all.failed = all.due+sum.due, all.failed+sum.failed
		}
		for n, bad := range sum.missed {
			percentile := op.Limits[n].Percentile
			if tooMany(bad, sum.due, percentile, rules.Literal) {
				return false
			}
			pooled[percentile] = [2]int64{pooled[percentile][0] + bad, pooled[percentile][1] + sum.due}
		}
	}
	for percentile, counts := range pooled {
		if tooMany(counts[0], counts[1], percentile, rules.Literal) {
			return false
		}
	}
	return all.due > 0 && !tooMany(all.failed, all.due, succeeding, rules.Literal)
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
	course, rules, length := e.Instances[0].Course, e.Plan.Rules[0], int(math.Ceil(e.Window.Seconds()))
	var met float64
	for from := 0; from < length; from += record.IntervalSeconds {
		if step.Intervals = append(step.Intervals, course.meets(rules, from, from+record.IntervalSeconds)); step.Intervals[len(step.Intervals)-1] {
			met++
		}
	}
	add(record.Elasticity, "", record.Ratio, record.Higher, met/float64(len(step.Intervals)))
	var unmet []string
	for _, u := range record.Upsets(e.Plan.Path, e.Events, e.Plan.Timing.Lead(), e.Window) {
		if seconds, recovered := course.recovery(rules, int(u.From.Seconds()), int(u.To.Seconds())); recovered {
			add(record.Recovery, u.Key, record.Milliseconds, record.Lower, float64(1000*seconds))
		} else {
			unmet = append(unmet, fmt.Sprintf("The limits were not met again after the %s.", u.Name))
		}
	}
	if e.Plan.Change == nil {
		return metrics
	}
	if unmet == nil && !course.meets(rules, max(0, length-record.IntervalSeconds), length) {
		unmet = []string{"The limits were not met at the end of the window."}
	}
	if unmet == nil {
		f.misses = slices.DeleteFunc(f.misses, func(m miss) bool { return !m.certain() })
	}
	for _, reason := range unmet {
		f.misses = append(f.misses, miss{rule: record.RecoveryRule, reason: reason})
	}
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
	var failed int64
	for _, op := range step.Operations {
		if op.Class.InMix() {
			failed += op.Failed
		}
	}
	add(record.FailedOperations, "", record.Count, record.Lower, float64(failed))
	if lost := e.Audits[0].Lost; lost != nil {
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
