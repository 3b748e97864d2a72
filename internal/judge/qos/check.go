package qos

import (
	"fmt"
	"slices"
	"time"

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
	// subject is the prefix of its messages. It is empty where the records are the whole step's.
	subject string
	// pooledMisses are the misses of its pool to which this instance contributed most.
	pooledMisses []miss
	// sharesMiss is true if the instance is literally over a limit that its pool missed.
	sharesMiss bool
}

// checks returns a check for each instance, with the figures of its operations filled in.
func (e *Evidence) checks(found *findings) []*check {
	checks := make([]*check, len(e.Plan.Rules))
	drivers := driverLoadOf(e.Usage)
	for i, rules := range e.Plan.Rules {
		checks[i] = &check{
			findings: found, plan: e.Plan, rules: rules,
			records: e.Instances[i].Records, window: e.Window, drivers: drivers,
		}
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
	before, reasonsBefore, gaps := len(c.misses), c.invalidCount(), len(c.gaps)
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
		corrupt := slices.DeleteFunc(c.misses[before:], func(m miss) bool { return !m.corrupt })
		c.misses = append(c.misses[:before], corrupt...)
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
	case c.invalidCount() > reasonsBefore, len(c.gaps) > gaps && !explained(own):
		return record.Invalid, legResults
	case len(own) > 0, missedItsOwn:
		return record.Fail, legResults
	default:
		return record.Pass, legResults
	}
}

// sentence formats a message, and prefixes it with the check's subject if there is one.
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

// fewestExpected is the number of expected samples from which having none cannot be chance.
const fewestExpected = 20

// narrowFactor is the multiple of a limit up to which a miss counts as narrow.
const narrowFactor = 1.5

// samples records a gap for each operation that has no samples, though it should have some.
func (c *check) samples() {
	var samples int64
	for i, op := range c.operations {
		rule := c.rules.Operations[i]
		samples += op.Due
		if expected := rule.Expected * c.window.Seconds(); op.Due == 0 && expected >= fewestExpected {
			gap := c.sentence("%s has no samples, though about %.0f were expected.", op.Name, expected)
			c.gaps = append(c.gaps, gap)
		} else if op.Due == 0 && rule.Required {
			c.gaps = append(c.gaps, c.sentence("%s has no samples, and needs some. Measure for longer.", op.Name))
		}
	}
	// A tile's idle node has no figure to give, and a short window can fall between its heartbeats.
	if idle := c.rules.Tile > 0 && c.rules.Fraction == 0; samples == 0 && len(c.gaps) == 0 && !idle {
		c.gaps = append(c.gaps, c.sentence("No operation was due in the window. Measure for longer, or add load."))
	}
}

func percent(fraction float64) string { return fmt.Sprintf("%.3g%%", 100*fraction) }
