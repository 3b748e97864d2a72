package report

import (
	"fmt"
	"slices"

	"tilemark/internal/record"
	"tilemark/internal/report/phrase"
)

// legsTable has a row for each leg of a path that was judged leg by leg. Of very many, it keeps those that failed.
func legsTable(step record.Step) table {
	const most = 50
	t := table{Columns: []column{
		numbers("leg"), numbers("load"), numbers("for"), numbers("ops/s"), numbers("failed"),
		words("nearest its limit"), numbers(pressureColumn), words("verdict"),
	}}
	for i, leg := range step.Legs {
		if len(step.Legs) > most && leg.Verdict != record.Fail || len(t.Rows) == most {
			t.Footnote = fmt.Sprintf("These are the first legs that failed, of %d; summary.json has them all.",
				len(step.Legs))
			continue
		}
		var failed int64
		for _, op := range leg.Operations {
			failed += op.Failed
		}
		var nearest string
		op, limit, limited := record.Nearest(leg.Operations)
		if limited {
			nearest = fmt.Sprintf("%s %v", phrase.Line(op.Name), limit.Percentile)
		}
		t.add(count(int64(i+1)), plain(leg.String()), plain(phrase.Duration(leg.For)),
			optional(leg.Throughput, phrase.Number),
			count(failed).alarm(failed > 0), plain(nearest), pressureCell(limit), verdictCell(leg.Verdict))
	}
	return t
}

// judgedOperations returns a step's operations, and those of each of its legs.
func judgedOperations(step record.Step) []record.Operation {
	operations := slices.Clone(step.Operations)
	for _, leg := range step.Legs {
		operations = append(operations, leg.Operations...)
	}
	return operations
}
