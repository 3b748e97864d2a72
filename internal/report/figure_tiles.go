package report

import (
	"slices"

	"tilemark/internal/record"
	"tilemark/internal/report/chart"
	"tilemark/internal/report/phrase"
)

// scoreFigure shows the app score against tiles. It is nil with fewer than two loads, or no score.
func scoreFigure(s record.Summary) *figure {
	steps := curve(s)
	panel := chart.Panel{Y: chart.Axis{Title: "app score", Format: phrase.Number}}
	for _, step := range s.Steps {
		if score := scoreOf(step); score != nil {
			panel.Dots = append(panel.Dots, chart.Dot{Point: pointAt(step, score), Symbol: lookOf(step.Verdict).symbol})
		}
	}
	if len(steps) < 2 || len(panel.Dots) == 0 {
		return nil
	}
	line := chart.Line{Pen: chart.First}
	most := steps[len(steps)-1].Tiles
	for _, step := range steps {
		line.Points = append(line.Points, pointAt(step, scoreOf(step)))
	}
	panel.Lines = []chart.Line{{Points: []chart.Point{{}, {X: most, Y: most}}, Pen: chart.Ideal}, line}
	f := figure{
		Title:   "App score against tiles",
		Caption: "The ideal is a platform that takes no time at all. A step that did not pass has no score.",
		Chart:   loadChart(s, minorWidth, panel),
		Legend:  []legendEntry{{chart.Ideal, "ideal"}},
	}
	f.explainDots()
	return &f
}

// workloadLatencyFigure shows how near each workload came to a limit, against tiles.
// It is nil with fewer than two loads, or no samples.
func workloadLatencyFigure(s record.Summary) *figure {
	steps, panel := curve(s), pressurePanel()
	for _, step := range s.Steps {
		if pressure, ok := highestPressure(step.Operations...); ok {
			dot := chart.Dot{Point: pointAt(step, &pressure), Symbol: lookOf(step.Verdict).symbol}
			panel.Dots = append(panel.Dots, dot)
		}
	}
	if len(steps) < 2 || len(panel.Dots) == 0 {
		return nil
	}
	f := figure{
		Title: "Latency against tiles",
		Caption: "Each line is a workload's operation nearest its limit, in its worst tile, " +
			"as a share of that limit. " +
			"Each step's mark sits on the nearest of all.",
	}
	var workloads []string
	for at, step := range steps {
		for _, g := range groupsOf(step) {
			i := slices.Index(workloads, g.workload)
			if i < 0 {
				i = len(workloads)
				workloads = append(workloads, g.workload)
				gaps := slices.Repeat([]chart.Point{chart.Gap}, len(steps))
				panel.Lines = append(panel.Lines, chart.Line{Points: gaps, Pen: workloadPen(i)})
				f.Legend = append(f.Legend, legendEntry{workloadPen(i), g.workload})
			}
			panel.Lines[i].Points[at] = pointAt(step, worstOf(g.members).pressure)
		}
	}
	f.Chart = loadChart(s, majorWidth, panel)
	f.explainDots()
	return &f
}

// workloadPen goes by a workload's place in its tile, so that it looks the same in every chart.
func workloadPen(place int) chart.Pen {
	pens := []chart.Pen{chart.First, chart.Second, chart.Third, chart.Fourth, chart.Fifth}
	if place >= len(pens) {
		return chart.Background
	}
	return pens[place]
}
