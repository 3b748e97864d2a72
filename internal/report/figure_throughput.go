package report

import (
	"tilemark/internal/record"
	"tilemark/internal/report/chart"
	"tilemark/internal/report/phrase"
)

// throughputFigure shows throughput against load. It is nil with fewer than two loads, or no figures.
func throughputFigure(s record.Summary) *figure {
	steps, p := curve(s), runRateUnit(s)
	panel := chart.Panel{Y: p.axis("throughput")}
	point := func(step record.Step) (chart.Point, bool) {
		if perSecond, ok := phrase.StepThroughput(step); ok {
			return chart.Point{X: step.Amount(), Y: p.amount(perSecond)}, true
		}
		return chart.Gap, false
	}
	for _, step := range s.Steps {
		if at, ok := point(step); ok {
			panel.Dots = append(panel.Dots, chart.Dot{Point: at, Symbol: lookOf(step.Verdict).symbol})
		}
	}
	if len(steps) < 2 || len(panel.Dots) == 0 {
		return nil
	}
	line := chart.Line{Pen: chart.First}
	for _, step := range steps {
		at, _ := point(step)
		line.Points = append(line.Points, at)
	}
	panel.Lines = []chart.Line{line}
	f := figure{
		Title:   "Throughput against load",
		Caption: "Successful operations that were due in each step's window, however late they finished.",
		Chart:   loadChart(s, minorWidth, panel),
	}
	f.explainDots()
	return &f
}
