package qos

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"tilemark/internal/record"
)

// check applies the rules to some records: those of one instance, of a pool of instances, or of one leg of a path.
type check struct {
	*findings
	plan       record.StepPlan
	rules      record.Rules
	records    record.Window
	operations []record.Operation
	window     time.Duration
	drivers    driverLoad
	strictness strictness
	// poolSize is the number of instances in its pool, or 0 if it is in none.
	poolSize int
	// subject opens its sentences. It is empty where the records are the whole step's.
	subject string
	// pooledMisses are those of its pool in which the instance had the largest part.
	pooledMisses []miss
	// sharesMiss is true if the instance is literally over a limit that its pool missed.
	sharesMiss bool
}

// checks returns one for each instance, with its operations drawn up.
func (e *Evidence) checks(found *findings) []*check {
	checks := make([]*check, len(e.Plan.Rules))
	drivers := driverLoadOf(e.Usage)
	for i, rules := range e.Plan.Rules {
		checks[i] = &check{findings: found, plan: e.Plan, rules: rules, records: e.Instances[i].Records, window: e.Window, drivers: drivers}
		if len(checks) > 1 {
			checks[i].subject = rules.Instance
		}
	}
	for _, members := range pools(e.Plan) {
		for _, i := range members {
			checks[i].strictness, checks[i].poolSize = lenient, len(members)
		}
	}
	for _, c := range checks {
		c.operations = operationsOf(c.rules, c.records, c.strictness)
	}
	return checks
}

// instance applies every rule to an instance. It returns the verdict that the instance would have alone,
// and those of its legs if it is judged by them.
func (c *check) instance(legs []record.Window, audit record.Audit) (_ record.Verdict, legResults []record.LegResult) {
	before, doubts, gaps := len(c.misses), len(c.doubts)+len(c.lagDoubts), len(c.gaps)
	c.samples()
	if byLegs(c.plan) {
		legResults = c.legs(legs)
	}
	if len(c.misses) == before { // a leg that missed says all that the whole window could
		c.limits()
		c.errors()
	}
	c.mix()
	c.apart()
	// The slices are those of the whole window. On a path, what is under way rightly grows
	// with the load. Users in passes wait for each reply.
	if c.window >= c.plan.Timing.Measure && len(c.plan.Path) <= 1 && c.plan.Timing.Passes == 0 {
		c.backlog()
	}
	c.queue(audit.Queued)
	missedItsOwn := len(c.misses) > before || c.sharesMiss
	if c.rules.Overloaded {
		c.misses = append(c.misses[:before], slices.DeleteFunc(c.misses[before:], func(m miss) bool { return !m.corrupt })...)
		c.gaps = c.gaps[:gaps]
	}
	c.misses = append(c.misses, c.pooledMisses...)
	c.shortage()
	c.unready()
	if len(c.certain()) == 0 && len(audit.Findings) == 0 {
		c.lateness(c.misses[before:])
		c.connections(len(c.misses) > before)
	}
	for _, finding := range audit.Findings {
		c.miss(miss{rule: record.AuditRule, corrupt: true}, "The audit failed: %s", finding)
	}
	switch own := c.misses[before:]; {
	case slices.ContainsFunc(own, func(m miss) bool { return m.rejected }):
		return record.Fail, legResults
	case len(c.doubts)+len(c.lagDoubts) > doubts, len(c.gaps) > gaps && !explained(own):
		return record.Invalid, legResults
	case len(own) > 0, missedItsOwn:
		return record.Fail, legResults
	default:
		return record.Pass, legResults
	}
}

// sentence says whose records it is about, unless they are the whole step's.
func (c *check) sentence(format string, args ...any) string {
	if c.subject != "" {
		return c.subject + ": " + fmt.Sprintf(format, args...)
	}
	return fmt.Sprintf(format, args...)
}

func (c *check) miss(m miss, format string, args ...any) {
	m.instance, m.reason = c.rules.Instance, c.sentence(format, args...)
	c.misses = append(c.misses, m)
}

// fewestExpected is the number of expected samples from which having none is no accident.
const fewestExpected = 20

// narrowly is the multiple of a limit up to which missing it is narrow.
const narrowly = 1.5

// samples notes the operations that have none, though they should.
func (c *check) samples() {
	var samples int64
	for i, op := range c.operations {
		rule := c.rules.Operations[i]
		samples += op.Due
		if expected := rule.Expected * c.window.Seconds(); op.Due == 0 && expected >= fewestExpected {
			c.gaps = append(c.gaps, c.sentence("%s has no samples, though about %.0f were expected.", op.Name, expected))
		} else if op.Due == 0 && rule.Required {
			c.gaps = append(c.gaps, c.sentence("%s has no samples, and needs some. Measure for longer.", op.Name))
		}
	}
	// A tile's idle node has no figure to give, and a short window can fall between its heartbeats.
	if idle := c.rules.Tile > 0 && c.rules.Fraction == 0; samples == 0 && len(c.gaps) == 0 && !idle {
		c.gaps = append(c.gaps, c.sentence("No operation was due in the window. Measure for longer, or add load."))
	}
}

// limits is the first rule: every operation meets each of its limits.
func (c *check) limits() {
	for i, op := range c.operations {
		rule := c.rules.Operations[i]
		samples := independent(rule, c.records)
		for n, limit := range op.Limits {
			if op.Due > 0 && limit.Percentile.Tail() > 0 && few(samples, limit.Percentile) {
				c.fewSamples = true
			}
			// An instance that only shares its pool's miss needs no sentence of its own.
			own := against(rule.Limits[n], c.records.Tallies.Of(op.Name), samples, c.strictness.of(rule))
			if own.Verdict == record.Fail {
				c.missedLimit(op, limit)
			}
		}
	}
}

func (c *check) missedLimit(op record.Operation, limit record.LimitResult) {
	m := miss{rule: record.LimitRule, operation: op.Name}
	m.rejected = c.strictness.tooMany(failuresOf(op.Failures, rejections...), op.Due, limit.Percentile)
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

// rejections are the failures that the target itself chose, and that no lateness of a driver can cause.
var rejections = []record.FailureClass{record.BadStatus, record.BadContent, record.Refused, record.BadTLS}

// failuresOf counts the failures of some classes.
func failuresOf(failures []record.Failure, classes ...record.FailureClass) (count int64) {
	for _, f := range failures {
		if slices.Contains(classes, f.Class) {
			count += f.Count
		}
	}
	return count
}

// mixCounts sums the operations that the rule on errors is about.
func mixCounts(operations []record.Operation) (due, failed int64) {
	for _, op := range operations {
		if op.Class.InMix() {
			due, failed = due+op.Due, failed+op.Failed
		}
	}
	return due, failed
}

// errors is the second rule: at most 0.5% of the operations fail.
func (c *check) errors() {
	due, failed := mixCounts(c.operations)
	if due > 0 && !c.rules.Literal && few(due, succeeding) {
		c.fewSamples = true
	}
	if !c.strictness.tooMany(failed, due, succeeding) {
		return
	}
	var rejected, wrong int64
	var worst record.Operation
	var commonest record.Failure
	for _, op := range c.operations {
		if !op.Class.InMix() {
			continue
		}
		rejected, wrong = rejected+failuresOf(op.Failures, rejections...), wrong+failuresOf(op.Failures, record.BadContent)
		for _, f := range op.Failures {
			if f.Count > commonest.Count {
				worst, commonest = op, f
			}
		}
	}
	share := float64(failed) / float64(due)
	m := miss{rule: record.ErrorsRule, operation: worst.Name, narrow: share <= 2*succeeding.Tail()}
	m.rejected = c.strictness.tooMany(rejected, due, succeeding)
	m.corrupt = c.strictness.tooMany(wrong, due, succeeding)
	c.miss(m, "%s of %s operations failed (%s; the most allowed is 0.5%%), chiefly %s by %s: %s.",
		humanize.Comma(failed), humanize.Comma(due), percent(share), worst.Name, commonest.Class, commonest.Example)
}

// sure reports whether a share with this chance is surely wrong. The instances of a pool divide
// the doubt among them, so that a step is not the likelier to fail for having more.
func (c *check) sure(chance float64) bool { return chance < doubt/float64(max(1, c.poolSize)) }

// mix is the third rule: no share is outside its tolerance with 99.9% confidence.
// Shares are taken among the foreground operations, so bursts of the others don't move them.
func (c *check) mix() {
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
		if c.sure(min(chanceAbove(count, due, share*(1+op.Tolerance)), chanceBelow(count, due, share*(1-op.Tolerance)))) {
			got := float64(count) / float64(due)
			c.miss(miss{rule: record.MixRule, operation: op.Name, excess: math.Abs(got/share-1) / op.Tolerance, narrow: true},
				"The mix is wrong: %s was %s of the users' own operations, and should be %s, give or take %s of that.",
				op.Name, percent(got), percent(share), percent(op.Tolerance))
		}
	}
}

// apart is the part of the third rule that keeps outcomes which count for nothing rare.
func (c *check) apart() {
	var turns int64
	for _, op := range c.rules.Operations {
		if op.Class == record.Foreground || op.Class == record.Apart {
			turns += c.records.Tallies.Of(op.Name).Due()
		}
	}
	for _, op := range c.rules.Operations {
		count := c.records.Tallies.Of(op.Name).Due()
		if op.Class == record.Apart && c.sure(chanceAbove(count, turns, op.Share)) {
			got := float64(count) / float64(turns)
			c.miss(miss{rule: record.MixRule, operation: op.Name, excess: got / op.Share, narrow: true},
				"The mix is wrong: %s was %s of the users' own operations, and must stay under %s.", op.Name, percent(got), percent(op.Share))
		}
	}
}

func percent(fraction float64) string { return fmt.Sprintf("%.3g%%", 100*fraction) }
