package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"tilemark/internal/record"
	"tilemark/internal/report/phrase"
)

const gridCaption = "Each cell is the workload's operation nearest its limit, as a share of that limit. " +
	"A workload can fail below 100%, by another rule. " +
	"One tile can pass above it on few samples, if all tiles together are within it."

// tileGridsSection shows how near each workload of each tile came to its limits, in the steps that decided the result.
func tileGridsSection(in *input) section {
	var grids cardList
	for _, step := range tiledKeySteps(in.summary) {
		title := stepTitle(step)
		if in.form == short {
			title = "Tiles at " + title
		}
		grids = append(grids, card{title, verdictCell(step.Verdict), gridTable(step, in.form.limits().tiles)})
	}
	switch {
	case grids.empty():
		return section{}
	case in.form == short:
		return newSection("", heatMap, grids, paragraph(gridCaption))
	}
	return newSection("How near each tile came to its limits", heatMap, grids, caption(gridCaption))
}

// tiledKeySteps returns the steps of tiles that decided the result.
func tiledKeySteps(s record.Summary) []record.Step {
	if byMetrics(s) {
		return nil
	}
	return slices.DeleteFunc(keySteps(s), func(step record.Step) bool { return !tiled(step) })
}

// gridTable has a row for each tile or, if those are too many, for each run of neighbours.
func gridTable(step record.Step, mostRows int) table {
	tiles, fraction := 1, 0.0 // the fraction is the last tile's
	for _, in := range step.Instances {
		if in.Tile > tiles {
			tiles, fraction = in.Tile, 0
		}
		if in.Tile == tiles {
			fraction = max(fraction, in.Fraction)
		}
	}
	each := tilesInRow(tiles, mostRows)
	t := table{Columns: []column{words("tile")}}
	for first := 1; first <= tiles; first += each {
		name := strconv.Itoa(first)
		if last := min(first+each-1, tiles); last > first {
			name += "-" + strconv.Itoa(last)
		} else if first == tiles && fraction > 0 && fraction < 1 {
			name += " (" + phrase.Number(fraction) + " of one)"
		}
		t.add(plain(name))
	}
	for _, g := range groupsOf(step) {
		t.Columns = append(t.Columns, numbers(g.workload))
		rows := make([][]member, len(t.Rows))
		for _, m := range g.members {
			row := max(m.Tile-1, 0) / each
			rows[row] = append(rows[row], m)
		}
		for i, members := range rows {
			t.Rows[i] = append(t.Rows[i], worstOf(members).cell(each > 1))
		}
	}
	if each > 1 {
		t.Footnote = "Each row shows the worst of its tiles, and how many failed." + failedInstances(step)
	}
	return t
}

// tilesInRow returns the least round number that fits the tiles into the rows.
func tilesInRow(tiles, rows int) int {
	for power := 1; ; power *= 10 {
		for _, factor := range []int{1, 2, 5} {
			if (tiles-1)/(factor*power) < rows {
				return factor * power
			}
		}
	}
}

// cell reads like "42%", "fail 162%" or, if it is to be counted, "3 fail 162%".
func (s worstResult) cell(counted bool) cell {
	c := optional(s.pressure, phrase.Percent)
	mark := func(n int, verdict record.Verdict, class string) {
		if s.pressure == nil {
			c.Text = ""
		}
		c.Text = strings.TrimSpace(string(verdict) + " " + c.Text)
		c.Class = class
		if counted {
			c.Text = strconv.Itoa(n) + " " + c.Text
		}
	}
	switch {
	case s.failed > 0:
		mark(s.failed, record.Fail, "heat5")
	case s.invalid > 0:
		mark(s.invalid, record.Invalid, "invalid")
	case s.pressure != nil: // the last grade is kept for failures
		c.Class = "heat" + strconv.Itoa(heat(min(*s.pressure, 1)))
	}
	return c
}

// failedInstances names the first few that failed, in a sentence that follows another.
func failedInstances(step record.Step) string {
	const most = 6
	var names []string
	for _, in := range step.Instances {
		if in.Verdict == record.Fail {
			names = append(names, phrase.Line(in.Name))
		}
	}
	if len(names) == 0 {
		return ""
	}
	if len(names) > most {
		names = append(names[:most], fmt.Sprintf("and %d more", len(names)-most))
	}
	return " Failed: " + strings.Join(names, ", ") + "."
}
