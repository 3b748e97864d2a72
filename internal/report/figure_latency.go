package report

import (
	"slices"

	"tilemark/internal/record"
	"tilemark/internal/report/chart"
	"tilemark/internal/report/phrase"
)

// mostTrends is how many operations a chart or a grid follows.
const mostTrends = 24

// latencyFigure shows latency against load. Dividing by each limit puts all
// operations on one scale; a workload without limits shows its p99 as it is.
// It is nil with fewer than two loads, or no samples.
func latencyFigure(s record.Summary) *figure {
	steps := curve(s)
	if len(steps) < 2 {
		return nil
	}
	f := figure{
		Title: "Latency against load",
		Caption: "Each line is one operation's percentile as a share of its own limit. " +
			"Each step's mark sits on the operation nearest its limit.",
	}
	panel := pressurePanel()
	miss, _ := lowestMiss(s)
	read := pressures
	trends := trendsOf(steps, miss.Number, read)
	if len(trends) == 0 {
		read = tailLatency
		trends = trendsOf(steps, miss.Number, read)
		f.Caption = "Each line is one operation's p99. Each step's mark sits on the slowest operation."
		panel = chart.Panel{Y: latencyAxis("latency")}
	}
	if len(trends) == 0 {
		return nil
	}

	pens := []chart.Pen{chart.First, chart.Second, chart.Third}
	for i, t := range trends[:min(len(trends), mostTrends)] {
		line := chart.Line{Pen: chart.Background}
		if i < len(pens) {
			line.Pen = pens[i]
			f.Legend = append(f.Legend, legendEntry{line.Pen, t.name})
		} else if i == len(pens) {
			f.Legend = append(f.Legend, legendEntry{line.Pen, "others"})
		}
		for at, value := range t.values {
			line.Points = append(line.Points, pointAt(steps[at], value))
		}
		panel.Lines = append(panel.Lines, line)
	}
	slices.Reverse(panel.Lines) // the named ones are drawn last, on top
	for _, step := range s.Steps {
		if highest := trendsOf([]record.Step{step}, step.Number, read); len(highest) > 0 {
			at := chart.Point{X: step.Amount(), Y: highest[0].peak}
			panel.Dots = append(panel.Dots, chart.Dot{Point: at, Symbol: lookOf(step.Verdict).symbol})
		}
	}
	f.Chart = loadChart(s, majorWidth, panel)
	f.explainDots()
	return &f
}

func pressurePanel() chart.Panel {
	return chart.Panel{
		Y:     chart.Axis{Title: "latency, share of limit", Scale: chart.Logarithmic, Format: percentTick},
		Limit: &chart.Rule{At: 1, Label: "limit"},
	}
}

func tailLatency(op record.Operation) []reading {
	if op.P99 == nil || !isResponseTime(op.Class) {
		return nil
	}
	return []reading{{99, float64(*op.P99)}}
}

func latencyAxis(title string) chart.Axis {
	format := func(ms float64) string { return record.Millis(ms).String() }
	return chart.Axis{Title: title, Scale: chart.Logarithmic, Format: format}
}

func percentTick(fraction float64) string { return phrase.Number(100*fraction) + "%" }
