package report

import (
	"fmt"
	"strconv"
	"strings"

	"tilemark/internal/record"
	"tilemark/internal/report/phrase"
)

func pressureSection(in *input) section {
	if byMetrics(in.summary) {
		return section{}
	}
	t := pressureTable(in.summary)
	if t.empty() {
		return section{}
	}
	return newSection("How near each operation came to its limit", heatMap, t, caption(
		"Each percentile as a share of its limit. "+
			"Where a load ran more than once, this is the step that decided the result, or else the last."))
}

// pressureTable is a grid of operations by loads, which shows how near each was to its limit.
// It has no rows with fewer than two loads, or no limits.
func pressureTable(s record.Summary) table {
	steps := curve(s)
	for i, step := range steps {
		steps[i] = byWorkload(step)
	}
	miss, _ := lowestMiss(s)
	trends := trendsOf(steps, miss.Number, pressures)
	if len(steps) < 2 || len(trends) == 0 {
		return table{}
	}
	t := table{Columns: []column{words(positionUnit(steps[0]))}}
	verdicts := []cell{plain("verdict")}
	for _, step := range steps {
		t.Columns = append(t.Columns, numbers(positionTitle(step)))
		verdict := verdictCell(step.Verdict)
		verdict.Link = stepID(step.Number)
		verdicts = append(verdicts, verdict)
	}
	t.add(verdicts...)
	if len(trends) > mostTrends {
		t.Footnote = fmt.Sprintf("These are the %d of %d limits that were nearest; summary.json has them all.",
			mostTrends, len(trends))
		trends = trends[:mostTrends]
	}
	if grouped(steps[0]) {
		t.Footnote = strings.TrimSpace("Each figure is the worst " + memberWord(steps[0]) + "'s. " + t.Footnote)
	}
	for _, trend := range trends {
		row := []cell{plain(trend.name)}
		for _, pressure := range trend.values {
			c := optional(pressure, phrase.Percent)
			if pressure != nil {
				c.Class = "heat" + strconv.Itoa(heat(*pressure))
			}
			row = append(row, c)
		}
		t.add(row...)
	}
	return t
}

// positionTitle keeps the fifths of a tile, which three digits would lose above 100.
func positionTitle(step record.Step) string {
	if step.Tiles > 0 {
		number, _, _ := strings.Cut(fmt.Sprint(step.Load), " ")
		return number
	}
	return phrase.Number(position(step))
}

// heat grades a share of a limit from 0, far from it, to 5, beyond it.
func heat(pressure float64) (grade int) {
	for _, bound := range []float64{0.1, 0.25, 0.5, 0.75, 1} {
		if pressure > bound {
			grade++
		}
	}
	return grade
}
