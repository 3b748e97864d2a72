package qos

import (
	"slices"

	"tilemark/internal/record"
)

// Operations returns the figures of every instance's operations so far, and their verdicts against their limits.
func (e *Evidence) Operations() (all []record.Operation) {
	for _, c := range e.checks(&findings{}) {
		all = append(all, c.operations...)
	}
	return all
}

// operationsOf returns each operation's figures, and its verdict against its limits.
func operationsOf(rules record.Rules, w record.Window, strict strictness) []record.Operation {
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
			result := against(limit, limited(rules, tally), independent(rule, w), strict.of(rule))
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

// of returns the strictness of an operation's limits. A group's are a desktop's only ones,
// and its samples are always few: with the allowance, a quarter of them could be late.
func (s strictness) of(rule record.OperationRule) strictness {
	if rule.Class == record.Group {
		return literal
	}
	return s
}

// independent returns how many of an operation's samples are independent of each other.
func independent(rule record.OperationRule, w record.Window) int64 {
	samples := w.Tallies.Of(rule.Name).Due()
	if rule.Follows == "" {
		return samples
	}
	return min(samples, max(1, w.Tallies.Of(rule.Follows).Due()))
}

// against judges an operation's samples against one limit.
func against(limit record.Limit, tally record.Tally, independent int64, strict strictness) record.LimitResult {
	result := record.LimitResult{
		Percentile: limit.Percentile, Limit: record.ToMillis(limit.Within), Missed: missed(limit, tally),
	}
	switch {
	case tally.Due() == 0:
		result.Verdict = record.NotJudged
	case !literal.tooMany(result.Missed, tally.Due(), limit.Percentile):
		result.Verdict = record.Pass
	case strict == lenient && few(independent, limit.Percentile) &&
		!lenient.tooMany(result.Missed*independent/tally.Due(), independent, limit.Percentile):
		result.Verdict = record.Pass
	default:
		result.Verdict = record.Fail
	}
	return result
}

// limited returns the samples that are held to an operation's limits. Where the study gives errors a budget of their
// own, the only failures among them are those that were waited for in vain.
func limited(rules record.Rules, tally record.Tally) record.Tally {
	if rules.ErrorBudget != nil {
		tally.Failures = slices.DeleteFunc(slices.Clone(tally.Failures), func(f record.Failure) bool {
			return f.Class != record.TimedOut && f.Class != record.Unstarted
		})
	}
	return tally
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
