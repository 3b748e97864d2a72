package qos

import (
	"slices"

	"github.com/dustin/go-humanize"

	"tilemark/internal/record"
)

// successPercentile is the percentile of a workload's operations that must succeed.
const successPercentile record.Percentile = 99.5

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

// errors is the second rule: at most 0.5% of the operations fail.
func (c *check) errors() {
	due, failed := mixCounts(c.operations)
	if due > 0 && !c.rules.Literal && few(due, successPercentile) {
		c.fewSamples = true
	}
	if !c.strictness.tooMany(failed, due, successPercentile) {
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
	m := miss{rule: record.ErrorsRule, operation: worst.Name, narrow: share <= 2*successPercentile.Tail()}
	m.rejected = c.strictness.tooMany(rejected, due, successPercentile)
	m.corrupt = c.strictness.tooMany(wrong, due, successPercentile)
	c.miss(m, "%s of %s operations failed (%s; the most allowed is 0.5%%), chiefly %s by %s: %s.",
		humanize.Comma(failed), humanize.Comma(due), percent(share), worst.Name, commonest.Class, commonest.Example)
}
