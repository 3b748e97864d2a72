package report

import (
	"slices"

	"tilemark/internal/record"
	"tilemark/internal/report/chart"
	"tilemark/internal/report/phrase"
)

func desktopsSection(in *input) section {
	return newSection("By the number of desktops", compact, desktopsTable(in.summary))
}

// byDesktops returns one step for each number of desktops, and none in a run of another workload.
func byDesktops(s record.Summary) []record.Step {
	return slices.DeleteFunc(curve(s), func(step record.Step) bool { return step.Passes == 0 || byMetrics(s) })
}

// desktopTrend is one figure at each of those steps.
type desktopTrend struct {
	name, group string
	unit        record.Unit
	values      []*float64
}

func desktopTrends(s record.Summary) (trends []desktopTrend) {
	steps := byDesktops(s)
	set := func(t desktopTrend, at int, value float64) {
		i := slices.IndexFunc(trends, func(other desktopTrend) bool { return other.name == t.name })
		if i < 0 {
			t.values = make([]*float64, len(steps))
			i = len(trends)
			trends = append(trends, t)
		}
		trends[i].values[at] = &value
	}
	for at, step := range steps {
		for _, op := range step.Operations {
			if op.Class != record.Group && op.P50 != nil {
				median := desktopTrend{
					name: phrase.Line(op.Name), group: phrase.Line(op.Group), unit: record.Milliseconds,
				}
				set(median, at, float64(*op.P50))
			}
		}
	}
	// Only the first step at a load starts its desktops.
	for _, step := range slices.Concat(s.Steps, steps) {
		at := slices.IndexFunc(steps, func(other record.Step) bool { return other.Load == step.Load })
		for _, name := range []string{record.DisplayTraffic, record.VideoFrames, record.TimeToUsable} {
			if m, measured := step.Metric(name); measured && at >= 0 {
				set(desktopTrend{name: name, unit: m.Unit}, at, m.Value)
			}
		}
	}
	return trends
}

func desktopsTable(s record.Summary) table {
	t := table{
		Columns:  []column{words("desktops"), words("group")},
		Footnote: "Each operation's time is its median. Display traffic is one user's.",
	}
	for _, step := range byDesktops(s) {
		t.Columns = append(t.Columns, numbers(phrase.Number(step.Amount())))
	}
	for _, trend := range desktopTrends(s) {
		row := []cell{plain(trend.name), plain(trend.group)}
		for _, value := range trend.values {
			row = append(row, optional(value, func(v float64) string {
				if trend.unit == record.Ratio {
					return phrase.Share(v)
				}
				return phrase.Amount(v, trend.unit)
			}))
		}
		t.add(row...)
	}
	return t
}

// desktopFigures draws each group's operations, the traffic and the time to start against the number of desktops.
func desktopFigures(s record.Summary) (figures []*figure) {
	steps := byDesktops(s)
	titles := map[string]string{
		record.DisplayTraffic: "Display traffic of one user",
		record.TimeToUsable:   "From power-on until all are usable",
	}
	charted := slices.DeleteFunc(desktopTrends(s), func(t desktopTrend) bool {
		return len(steps) < 2 || t.group == "" && titles[t.name] == ""
	})
	for _, trends := range partition(charted, func(t desktopTrend) string { return t.group + titles[t.name] }) {
		first := trends[0]
		f := &figure{Title: titles[first.name]}
		panel := chart.Panel{Height: curveHeight - 60, Y: amountAxis("", first.unit)}
		for i, trend := range trends {
			line := chart.Line{Pen: pens[i%len(pens)]}
			for at, value := range trend.values {
				line.Points = append(line.Points, pointAt(steps[at], value))
			}
			panel.Lines = append(panel.Lines, line)
			if first.group != "" {
				f.Title = "The median of each operation of " + first.group
				f.Legend = append(f.Legend, legendEntry{line.Pen, trend.name})
			}
		}
		f.Chart = loadChart(s, halfWidth, panel)
		f.Chart.X = chart.Axis{Title: "desktops", Scale: chart.Whole, Format: phrase.Number}
		figures = append(figures, f)
	}
	return figures
}
