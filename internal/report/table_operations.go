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
	var footnote string
	operations, name := step.Operations, phrase.Names(step.Operations)
	if len(operations) > most {
		operations = slices.Clone(operations)
		slices.SortStableFunc(operations, func(a, b record.Operation) int {
			return cmp.Compare(severity(b), severity(a))
		})
		footnote = fmt.Sprintf("These are the %d of %d operations nearest their limits; summary.json has them all.",
			most, len(operations))
		operations = operations[:most]
	}
	t := tabulate(operations, name, nil)
	t.Footnote = footnote
	return t
}

// worstColumn names the instance that fared worst, where a row stands for several.
const worstColumn = "worst"

// tabulate lays out operations. The map worst gives the text of worstColumn by operation.
// If it is empty, the table has no such column.
func tabulate(
	operations []record.Operation, name func(instance, operation string) string, worst map[string]string,
) (t table) {
	percentiles := percentilesOf(operations)
	t.Columns = []column{
		words("operation"), numbers("due"), numbers("failed"), numbers("share"), numbers("aim"), numbers(worstColumn),
	}
	for _, p := range percentiles {
		t.Columns = append(t.Columns, numbers(p.String()))
	}
	t.Columns[len(t.Columns)-1].Title = "max"
	t.Columns = append(t.Columns, words("limit"), numbers(pressureColumn), words("verdict"))

	for _, op := range operations {
		aim, limit, pressure := plain(""), plain(""), plain("")
		if op.IntendedShare > 0 {
			aim = plain(share(op.IntendedShare))
		}
		if len(op.Limits) > 0 {
			limit, pressure = limitCell(op.Limits[0]), pressureCell(op.Limits[0])
		}
		row := []cell{
			plain(name(op.Instance, op.Name)), count(op.Due), count(op.Failed).alarm(op.Failed > 0),
			optional(op.Share, share), aim, plain(""),
		}
		if op.Max != nil || op.Verdict == record.Fail {
			row[len(row)-1] = plain(worst[op.Name])
		}
		for _, p := range percentiles {
			row = append(row, optional(latencyAt(op, p), millis))
		}
		t.add(append(row, limit, pressure, verdictCell(op.Verdict))...)
		for i := 1; i < len(op.Limits); i++ {
			blank := make([]cell, len(row))
			t.add(append(blank, limitCell(op.Limits[i]), pressureCell(op.Limits[i]), cell{})...)
		}
	}
	t.dropEmpty("aim", worstColumn)
	return t
}

// percentilesOf lists the usual percentiles and any other that has a limit, ending with the maximum.
func percentilesOf(operations []record.Operation) []record.Percentile {
	percentiles := []record.Percentile{50, 90, 99, 100}
	for _, op := range operations {
		for _, limit := range op.Limits {
			percentiles = append(percentiles, min(limit.Percentile, 100))
		}
	}
	slices.Sort(percentiles)
	return slices.Compact(percentiles)
}

func latencyAt(op record.Operation, p record.Percentile) *record.Millis {
	for _, limit := range op.Limits {
		if limit.Percentile == p && limit.Measured != nil {
			return limit.Measured
		}
	}
	return map[record.Percentile]*record.Millis{50: op.P50, 90: op.P90, 99: op.P99, 100: op.Max}[p]
}

// pressureColumn holds a percentile as a share of its limit.
const pressureColumn = "of limit"

func pressureCell(l record.LimitResult) cell {
	pressure, ok := l.Pressure()
	if !ok {
		return plain("")
	}
	c := plain(phrase.Percent(pressure)).alarm(pressure > 1)
	c.Bar = int(min(max(100*pressure, 1), 100))
	return c
}

// limitCell reads like "p99 2 s".
func limitCell(l record.LimitResult) cell {
	return plain(fmt.Sprintf("%v %v", l.Percentile, l.Limit)).alarm(l.Verdict == record.Fail)
}

// severity ranks operations: those that failed, and then by how near they are to a limit.
func severity(op record.Operation) float64 {
	if op.Verdict == record.Fail {
		return math.Inf(1)
	}
	pressure, _ := highestPressure(op)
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
