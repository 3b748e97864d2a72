package qos

import (
	"fmt"
	"slices"

	"tilemark/internal/record"
)

// byLegs reports whether each leg of a step's path must pass by itself. Where servers come
// or go, the step is judged by how it recovers instead.
func byLegs(plan record.StepPlan) bool { return len(plan.Path) > 1 && plan.Change == nil }

// legs holds the operations that were due in each leg to the limits, and to the rules on errors
// and backlog. Over the whole window, the long quiet legs would hide a peak that missed.
func (c *check) legs(records []record.Window) (results []record.LegResult) {
	peakMeasured := false
	for i, leg := range c.plan.Path {
		one := check{findings: c.findings, plan: c.plan, rules: c.rules, window: leg.For}
		one.subject = fmt.Sprintf("In leg %d, at %v", i+1, leg.Load)
		if i < len(records) {
			one.records = records[i]
		}
		one.operations = operationsOf(c.rules, one.records, literal)
		before := len(c.misses)
		one.limits()
		one.errors()
		if c.window >= c.plan.Timing.Measure {
			one.legBacklog()
		}
		for n, op := range one.operations {
			if op.Verdict == record.Fail {
				c.operations[n].Verdict = record.Fail
			}
		}
		result := record.LegResult{Leg: leg, Verdict: record.Pass, Operations: one.operations}
		result.Throughput = throughput(one.operations, leg.For)
		switch {
		case len(c.misses) > before:
			result.Verdict = record.Fail
		case !slices.ContainsFunc(one.operations, func(op record.Operation) bool { return op.Due > 0 }):
			result.Verdict = record.NotJudged
		}
		peakMeasured = peakMeasured || leg.Load == c.plan.Path.Peak() && result.Verdict != record.NotJudged
		results = append(results, result)
	}
	hasTallies := func(w record.Window) bool { return len(w.Tallies) > 0 }
	switch {
	case hasTallies(c.records) && !slices.ContainsFunc(records, hasTallies):
		c.gaps = append(c.gaps, "The records do not say in which leg each operation was due. Run the study again.")
	case !peakMeasured:
		c.gaps = append(c.gaps,
			c.sentence("No operation was due in a leg at the peak of %v. Make that leg longer.", c.plan.Path.Peak()))
	}
	return results
}
