package qos

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"tilemark/internal/record"
)

// check applies the rules to one instance.
type check struct {
	*findings
	plan    record.StepPlan
	rules   record.Rules
	records record.Window
	window  time.Duration
	drivers driverLoad
}

// all returns the instance's operations, and the verdict that it would have alone.
func (c check) all(audit []string, queued time.Duration) ([]record.Operation, record.Verdict) {
	before, doubts, gaps := len(c.misses), len(c.doubts), len(c.gaps)
	operations := Operations(c.rules, c.records)
	c.limits(operations)
	c.errors(operations)
	c.mix()
	c.apart()
	c.backlog(operations)
	c.queue(queued)
	missedItsOwn := len(c.misses) > before
	if c.rules.Overloaded {
		c.misses = append(c.misses[:before], slices.DeleteFunc(c.misses[before:], func(m miss) bool { return !m.corrupt })...)
		c.gaps = c.gaps[:gaps]
	}
	c.shortage()
	c.unready()
	if len(c.certain()) == 0 && len(audit) == 0 {
		c.lateness(c.misses[before:])
		c.connections(len(c.misses) > before)
	}
	for _, finding := range audit {
		c.miss(miss{rule: record.AuditRule, corrupt: true}, "The audit failed: %s", finding)
	}
	switch {
	case len(c.doubts) > doubts, len(c.gaps) > gaps && !explained(c.misses[before:]):
		return operations, record.Invalid
	case len(c.misses) > before, missedItsOwn:
		return operations, record.Fail
	default:
		return operations, record.Pass
	}
}

// sentence names the instance, where a step has more than one.
func (c check) sentence(format string, args ...any) string {
	if len(c.plan.Rules) > 1 {
		return c.rules.Instance + ": " + fmt.Sprintf(format, args...)
	}
	return fmt.Sprintf(format, args...)
}

func (c check) miss(m miss, format string, args ...any) {
	m.instance, m.reason = c.rules.Instance, c.sentence(format, args...)
	c.misses = append(c.misses, m)
}

// fewestExpected is the number of expected samples from which having none is no accident.
const fewestExpected = 20

// narrowly is the multiple of a limit up to which missing it is narrow.
const narrowly = 1.5

// limits is the first rule: every operation meets each of its limits.
func (c check) limits(operations []record.Operation) {
	var samples int64
	for i, op := range operations {
		rule := c.rules.Operations[i]
		samples += op.Due
		if expected := rule.Expected * c.window.Seconds(); op.Due == 0 && expected >= fewestExpected {
			c.gaps = append(c.gaps, c.sentence("%s has no samples, though about %.0f were expected.", op.Name, expected))
		} else if op.Due == 0 && rule.Required {
			c.gaps = append(c.gaps, c.sentence("%s has no samples, and needs some. Measure for longer.", op.Name))
		}
		for _, limit := range op.Limits {
			if op.Due > 0 && !literal(c.rules, rule) && limit.Percentile.Tail() > 0 && few(independent(rule, c.records), limit.Percentile) {
				c.fewSamples = true
			}
			if limit.Verdict == record.Fail {
				c.missedLimit(op, limit)
			}
		}
	}
	// A tile's idle node has no figure to give, and a short window can fall between its heartbeats.
	if idle := c.rules.Tile > 0 && c.rules.Fraction == 0; samples == 0 && len(c.gaps) == 0 && !idle {
		c.gaps = append(c.gaps, c.sentence("No operation was due in the window. Measure for longer, or add load."))
	}
}

func (c check) missedLimit(op record.Operation, limit record.LimitResult) {
	m := miss{rule: record.LimitRule, operation: op.Name}
	if pressure, ok := limit.Pressure(); ok && pressure > 1 {
		m.excess, m.narrow = pressure, pressure <= narrowly
		c.miss(m, "%s took %v at %v, over its limit of %v.", op.Name, *limit.Measured, limit.Percentile, limit.Limit)
		return
	}
	m.narrow = float64(limit.Missed) <= 2*limit.Percentile.Tail()*float64(op.Due)
	c.miss(m, "%s missed its limit of %v at %v: %s of %s failed or were late.",
		op.Name, limit.Limit, limit.Percentile, humanize.Comma(limit.Missed), humanize.Comma(op.Due))
}

// succeeding is the percentile of a workload's operations that must succeed.
const succeeding record.Percentile = 99.5

// errors is the second rule: at most 0.5% of the operations fail.
func (c check) errors(operations []record.Operation) {
	var due, failed int64
	var worst record.Operation
	var commonest record.Failure
	for _, op := range operations {
		if !op.Class.InMix() {
			continue
		}
		due, failed = due+op.Due, failed+op.Failed
		for _, f := range op.Failures {
			if f.Count > commonest.Count {
				worst, commonest = op, f
			}
		}
	}
	if due > 0 && !c.rules.Literal && few(due, succeeding) {
		c.fewSamples = true
	}
	if tooMany(failed, due, succeeding, c.rules.Literal) {
		share := float64(failed) / float64(due)
		c.miss(miss{rule: record.ErrorsRule, operation: worst.Name, corrupt: c.contentFails(operations), narrow: share <= 2*succeeding.Tail()},
			"%s of %s operations failed (%s; the most allowed is 0.5%%), chiefly %s by %s: %s.",
			humanize.Comma(failed), humanize.Comma(due), percent(share), worst.Name, commonest.Class, commonest.Example)
	}
}

// mix is the third rule: no share is outside its tolerance with 99.9% confidence.
// Shares are taken among the foreground operations, so bursts of the others don't move them.
func (c check) mix() {
	var due int64
	var shares float64
	for _, op := range c.rules.Operations {
		if op.Class == record.Foreground {
			due, shares = due+c.records.Tallies.Of(op.Name).Due(), shares+op.Share
		}
	}
	for _, op := range c.rules.Operations {
		if op.Class != record.Foreground || op.Tolerance == 0 || due == 0 {
			continue
		}
		count, share := c.records.Tallies.Of(op.Name).Due(), op.Share/shares
		if surelyAbove(count, due, share*(1+op.Tolerance)) || surelyBelow(count, due, share*(1-op.Tolerance)) {
			got := float64(count) / float64(due)
			c.miss(miss{rule: record.MixRule, operation: op.Name, excess: math.Abs(got/share-1) / op.Tolerance, narrow: true},
				"The mix is wrong: %s was %s of the users' own operations, and should be %s, give or take %s of that.",
				op.Name, percent(got), percent(share), percent(op.Tolerance))
		}
	}
}

// apart is the part of the third rule that keeps outcomes which count for nothing rare.
func (c check) apart() {
	var turns int64
	for _, op := range c.rules.Operations {
		if op.Class == record.Foreground || op.Class == record.Apart {
			turns += c.records.Tallies.Of(op.Name).Due()
		}
	}
	for _, op := range c.rules.Operations {
		if count := c.records.Tallies.Of(op.Name).Due(); op.Class == record.Apart && surelyAbove(count, turns, op.Share) {
			got := float64(count) / float64(turns)
			c.miss(miss{rule: record.MixRule, operation: op.Name, excess: got / op.Share, narrow: true},
				"The mix is wrong: %s was %s of the users' own operations, and must stay under %s.", op.Name, percent(got), percent(op.Share))
		}
	}
}

func percent(fraction float64) string { return fmt.Sprintf("%.3g%%", 100*fraction) }
