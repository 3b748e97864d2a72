package qos

import (
	"cmp"
	"slices"

	"github.com/dustin/go-humanize"

	"tilemark/internal/record"
)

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
			due += op.Due
			failed += op.Failed
		}
	}
	return due, failed
}

// errors is the second rule: at most 0.5% of the operations fail, or as many as their budget allows.
func (c *check) errors() {
	due, failed := mixCounts(c.operations)
	success := c.rules.Success()
	if due > 0 && !c.rules.Literal && few(due, success) {
		c.fewSamples = true
	}
	if !c.strictness.tooMany(failed, due, success) {
		c.errorsOfEach()
		return
	}
	var rejected, wrong int64
	var worst record.Operation
	var commonest record.Failure
	for _, op := range c.operations {
		if !op.Class.InMix() {
			continue
		}
		rejected += failuresOf(op.Failures, rejections...)
		wrong += failuresOf(op.Failures, record.BadContent)
		for _, f := range op.Failures {
			if f.Count > commonest.Count {
				worst, commonest = op, f
			}
		}
	}
	share := float64(failed) / float64(due)
	m := miss{rule: record.ErrorsRule, operation: worst.Name, narrow: share <= 2*success.Tail()}
	m.rejected = c.strictness.tooMany(rejected, due, success)
	m.corrupt = c.strictness.tooMany(wrong, due, success)
	c.miss(m, "%s of %s operations failed (%s; the most allowed is %.4g%%), chiefly %s by %s: %s.",
		humanize.Comma(failed), humanize.Comma(due), percent(share), 100*success.Tail(),
		worst.Name, commonest.Class, commonest.Example)
}

// errorsOfEach holds each operation to a budget too. Its limits do not count its errors then, so a rare one could
// otherwise always fail.
func (c *check) errorsOfEach() {
	if c.rules.ErrorBudget == nil {
		return
	}
	success := c.rules.Success()
	for i, op := range c.operations {
		if op.Failed == 0 || op.OK > 0 && !lenient.tooMany(op.Failed, op.Due, success) {
			continue
		}
		c.operations[i].Verdict = record.Fail
		m := miss{rule: record.ErrorsRule, operation: op.Name}
		m.rejected = 2*failuresOf(op.Failures, rejections...) > op.Failed
		commonest := slices.MaxFunc(op.Failures, func(a, b record.Failure) int { return cmp.Compare(a.Count, b.Count) })
		c.miss(m, "%s failed %s times in %s (the most allowed is %.4g%%), chiefly by %s: %s.", op.Name,
			humanize.Comma(op.Failed), humanize.Comma(op.Due), 100*success.Tail(), commonest.Class, commonest.Example)
	}
}
