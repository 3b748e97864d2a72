package qos

import (
	"github.com/dustin/go-humanize"

	"tilemark/internal/record"
)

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
			tally := limited(c.rules, c.records.Tallies.Of(op.Name))
			own := against(rule.Limits[n], tally, samples, c.strictness.of(rule))
			if own.Verdict == record.Fail {
				c.missedLimit(op, limit)
			}
		}
	}
}

func (c *check) missedLimit(op record.Operation, limit record.LimitResult) {
	m := miss{rule: record.LimitRule, operation: op.Name}
	m.rejected = c.rules.ErrorBudget == nil &&
		c.strictness.tooMany(failuresOf(op.Failures, rejections...), op.Due, limit.Percentile)
	if pressure, ok := limit.Pressure(); ok && pressure > 1 {
		m.excess, m.narrow = pressure, pressure <= narrowFactor
		c.miss(m, "%s took %v at %v, over its limit of %v.", op.Name, *limit.Measured, limit.Percentile, limit.Limit)
		return
	}
	m.narrow = float64(limit.Missed) <= 2*limit.Percentile.Tail()*float64(op.Due)
	c.miss(m, "%s missed its limit of %v at %v: %s of %s failed or were late.",
		op.Name, limit.Limit, limit.Percentile, humanize.Comma(limit.Missed), humanize.Comma(op.Due))
}
