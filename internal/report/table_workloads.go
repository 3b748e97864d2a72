package report

import (
	"fmt"

	"github.com/dustin/go-humanize/english"

	"tilemark/internal/record"
	"tilemark/internal/report/phrase"
)

// workloadsTable has a row for each workload of a step of tiles.
func workloadsTable(s record.Summary, step record.Step) table {
	if !tiled(step) {
		return table{}
	}
	t := table{
		Columns: []column{
			words("workload"), numbers("tiles"), numbers("failed"), numbers("users"),
			numbers("lowest ratio"), words("throughput"),
		},
		Footnote: "Users and throughput are sums over the tiles. " +
			"A ratio is one tile's throughput over what its users would achieve with instant replies.",
	}
	for _, g := range groupsOf(step) {
		var (
			users              int64
			throughput, lowest *float64
		)
		for _, m := range g.members {
			users += int64(m.Load.Users)
			if m.Throughput != nil {
				if throughput == nil {
					throughput = new(0.0)
				}
				*throughput += *m.Throughput
			}
			if m.Ratio != nil && (lowest == nil || *m.Ratio < *lowest) {
				lowest = m.Ratio
			}
		}
		usersCell, failed := plain(""), worstOf(g.members).failed
		if users > 0 {
			usersCell = count(users)
		}
		t.add(plain(g.workload), count(int64(len(g.members))), count(int64(failed)).alarm(failed > 0), usersCell,
			optional(lowest, func(ratio float64) string { return fmt.Sprintf("%.3f", ratio) }),
			optional(throughput, workloadRateUnit(s, g.workload).words))
	}
	return t
}

// operationTables is a step's operations: one table without a title, or one for each workload.
type operationTables struct {
	// Caption says how instances were put together, if any were.
	Caption string
	Tables  []titled
}

func operationsOf(step record.Step, most int) (out operationTables) {
	if !grouped(step) {
		return operationTables{Tables: []titled{{Table: operationsTable(step, most)}}}
	}
	word := memberWord(step)
	for _, g := range groupsOf(step) {
		operations, worst := g.operations(), map[string]string{}
		if len(g.members) > 1 {
			for _, op := range operations {
				worst[op.Name] = g.shortName(op.Instance)
			}
			out.Caption = fmt.Sprintf("Counts are sums over the %[1]ss. "+
				"Each row's latencies and verdict are those of the worst %[1]s "+
				"for that operation, which the row names. summary.json has every %[1]s.", word)
		}
		title := word
		if pooled := g.pooledIn(step); pooled != nil {
			for i, op := range operations {
				if pressure, ok := highestPressure(op); ok {
					worst[op.Name] += ": " + phrase.Percent(pressure)
				}
				if op.Verdict == record.Fail {
					pooled[i].Verdict = record.Fail
				}
			}
			operations = pooled
			title = "worst " + word
			out.Caption = fmt.Sprintf("Each row is of all the %[1]ss together, "+
				"and names the worst with its share of the limit. "+
				"It fails if they miss together, or if one surely does. summary.json has every %[1]s.", word)
		}
		t := tabulate(operations, func(_, operation string) string { return phrase.Line(operation) }, worst)
		if i := t.column(worstColumn); i >= 0 {
			t.Columns[i].Title = title
		}
		out.Tables = append(out.Tables, titled{g.workload + ", " + english.Plural(len(g.members), word, ""), t})
	}
	return out
}
