package report

import (
	"fmt"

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
			t.Footnote = fmt.Sprintf("These are the first legs that failed, of %d; summary.json has them all.", len(step.Legs))
			continue
		}
		var failed int64
		for _, op := range leg.Operations {
			failed += op.Failed
		}
		nearest, limit, _ := record.Nearest(leg.Operations)
		t.add(count(int64(i+1)), plain(leg.String()), plain(phrase.Duration(leg.For)), optional(leg.Throughput, phrase.Number),
			count(failed).alarm(failed > 0), plain(phrase.Line(nearest.Name)), pressureCell(limit), verdictCell(leg.Verdict))
	}
	return t
}

// othersTable says what other programs did on each host, where they did anything to speak of.
func othersTable(step record.Step) table {
	t := table{
		Columns:  []column{words("host"), numbers("CPUs of other programs"), numbers("taken from the run"), words("the busiest")},
		Footnote: "What they took is a share of the CPU time that the nodes or drivers which they held up most had wanted.",
	}
	for _, others := range step.Others {
		if others.CPUs >= 0.005 {
			t.add(plain(others.Host), plain(fmt.Sprintf("%.2f", others.CPUs)), plain(phrase.Percent(others.Share)), plain(phrase.Line(others.Names())))
		}
	}
	return t
}
