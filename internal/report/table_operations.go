package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"tilemark/internal/record"
	"tilemark/internal/report/phrase"
)

// operationsTable has a row for each of a step's operations, and one more for
// each further limit. Latencies are in milliseconds. Of more than most
// operations, it keeps those in the most trouble.
func operationsTable(step record.Step, most int) table {
	t := table{Columns: []column{
		words("operation"), numbers("due"), numbers("failed"), numbers("share"), numbers("aim"),
		numbers("p50"), numbers("p90"), numbers("p99"), numbers("max"), words("limit"), words("verdict"),
	}}
	operations, name := step.Operations, phrase.Names(step.Operations)
	if len(operations) > most {
		operations = slices.Clone(operations)
		slices.SortStableFunc(operations, func(a, b record.Operation) int { return cmp.Compare(trouble(b), trouble(a)) })
		t.Footnote = fmt.Sprintf("These are the %d of %d operations nearest their limits; summary.json has them all.", most, len(operations))
		operations = operations[:most]
	}
	for _, op := range operations {
		aim, limit := plain(""), plain("")
		if op.IntendedShare > 0 {
			aim = plain(share(op.IntendedShare))
		}
		if len(op.Limits) > 0 {
			limit = limitCell(op.Limits[0])
		}
		t.add(plain(name(op.Instance, op.Name)), count(op.Due), count(op.Failed).alarm(op.Failed > 0),
			optional(op.Share, share), aim,
			optional(op.P50, millis), optional(op.P90, millis), optional(op.P99, millis), optional(op.Max, millis),
			limit, verdictCell(op.Verdict))
		for i := 1; i < len(op.Limits); i++ {
			row := make([]cell, len(t.Columns))
			row[len(row)-2] = limitCell(op.Limits[i])
			t.add(row...)
		}
	}
	t.dropEmpty("aim")
	return t
}

// limitCell reads like "p99 2 s". It adds the measured value for a percentile that has no column.
func limitCell(l record.LimitResult) cell {
	text := fmt.Sprintf("%v %v", l.Percentile, l.Limit)
	if l.Measured != nil && !slices.Contains([]record.Percentile{50, 90, 99, 100}, l.Percentile) {
		text = fmt.Sprintf("%v %v of %v", l.Percentile, *l.Measured, l.Limit)
	}
	return plain(text).alarm(l.Verdict == record.Fail)
}

// trouble ranks operations: those that failed, and then by how near they are to a limit.
func trouble(op record.Operation) float64 {
	if op.Verdict == record.Fail {
		return math.Inf(1)
	}
	_, limit, _ := record.Nearest([]record.Operation{op})
	pressure, _ := limit.Pressure()
	return pressure
}

func millis(m record.Millis) string {
	switch {
	case m < 0.95:
		return fmt.Sprintf("%.2g", float64(m))
	case m < 9.95:
		return fmt.Sprintf("%.1f", float64(m))
	}
	return phrase.Number(math.Round(float64(m)))
}

func share(fraction float64) string {
	if fraction > 0 && fraction < 0.0005 {
		return "<0.1%"
	}
	return fmt.Sprintf("%.1f%%", fraction*100)
}
