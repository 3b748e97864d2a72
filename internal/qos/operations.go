package qos

import (
	"tilemark/internal/record"
)

// Operations returns each operation's figures, and its verdict against its limits.
func Operations(rules record.Rules, w record.Window) []record.Operation {
	var mix int64
	for _, rule := range rules.Operations {
		if rule.Class.InMix() {
			mix += w.Tallies.Of(rule.Name).Due()
		}
	}
	operations := make([]record.Operation, len(rules.Operations))
	for i, rule := range rules.Operations {
		tally := w.Tallies.Of(rule.Name)
		latency := tally.Distribution()
		op := record.Operation{
			Instance: rules.Instance, Name: rule.Name, Class: rule.Class, Group: rule.Group,
			Due: tally.Due(), OK: tally.OK(), Failed: tally.Failed(), Failures: tally.Failures,
			P50: at(latency, 50), P90: at(latency, 90), P99: at(latency, 99), Max: at(latency, 100),
			Verdict: record.NotJudged,
		}
		if rule.Class.InMix() {
			op.IntendedShare = rule.Share
		}
		if rule.Class.InMix() && mix > 0 {
			op.Share = new(float64(op.Due) / float64(mix))
		}
		for _, limit := range rule.Limits {
			result := against(limit, tally, independent(rule, w), literal(rules, rule))
			result.Measured = at(latency, limit.Percentile)
			op.Limits = append(op.Limits, result)
			if op.Verdict != record.Fail {
				op.Verdict = result.Verdict
			}
		}
		operations[i] = op
	}
	return operations
}

// literal reports whether an operation's limits get no allowance for few samples. A group's are a step's
// only ones, and its samples are always few: with the allowance, a quarter of them could be late.
func literal(rules record.Rules, rule record.OperationRule) bool {
	return rules.Literal || rule.Class == record.Group
}

// independent returns how many of an operation's samples are independent of each other.
func independent(rule record.OperationRule, w record.Window) int64 {
	samples := w.Tallies.Of(rule.Name).Due()
	if rule.Follows == "" {
		return samples
	}
	return min(samples, max(1, w.Tallies.Of(rule.Follows).Due()))
}

func against(limit record.Limit, tally record.Tally, independent int64, literal bool) record.LimitResult {
	result := record.LimitResult{Percentile: limit.Percentile, Limit: record.ToMillis(limit.Within), Missed: missed(limit, tally)}
	switch {
	case tally.Due() == 0:
		result.Verdict = record.NotJudged
	case result.Missed > limit.Percentile.Allowed(tally.Due()) && !few(independent, limit.Percentile),
		tooMany(result.Missed*independent/tally.Due(), independent, limit.Percentile, literal):
		result.Verdict = record.Fail
	default:
		result.Verdict = record.Pass
	}
	return result
}

// missed counts the operations outside a limit. A failed one is never within it.
func missed(limit record.Limit, tally record.Tally) int64 {
	return tally.Failed() + tally.Latency.Above(limit.Within)
}

func at(h record.Histogram, p record.Percentile) *record.Millis {
	if d, ok := h.At(p); ok {
		return new(record.ToMillis(d))
	}
	return nil
}
