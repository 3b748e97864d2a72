package report

import (
	"cmp"
	"slices"
	"strings"

	"tilemark/internal/record"
	"tilemark/internal/report/chart"
	"tilemark/internal/report/phrase"
)

// metricPosition is where a metric lies on a curve: its size in a study that varies that, and otherwise its load.
func metricPosition(m record.Metric) float64 {
	return cmp.Or(float64(m.Of.Size()), m.Of.Load().Amount())
}

// formsCurve reports whether the metrics lie at more than one position.
func formsCurve(points []record.Metric) bool {
	return slices.ContainsFunc(points, func(m record.Metric) bool {
		return metricPosition(m) != metricPosition(points[0])
	})
}

// curveKey is the same for all points of all variants' curves of one figure.
func curveKey(m record.Metric) record.Key {
	m.Of.Variant = ""
	m.Of.Scale = record.Scale{}
	m.Of.Users, m.Of.Rate, m.Of.Tiles = 0, 0, 0
	return m.Key()
}

// metricFigures draws the slowest latencies, and then the rates, against load or size. Each variant has a line.
func metricFigures(s record.Summary) (figures []*figure) {
	const mostLatencies, most = 3, 6
	var points []record.Metric
	for _, step := range withoutCurveSearch(s) {
		for _, m := range step.Metrics {
			if m.Of.Covers != "" || m.Name == record.CPUPerOperation {
				continue
			}
			m.Of.Variant = step.Variant
			onCurve := step.Verdict != record.Invalid && metricPosition(m) > 0 && step.Tenancy == ""
			if onCurve && (m.Headline || step.Purpose != record.Fixed) {
				m.Samples = []float64{m.Value}
				points = append(points, m)
			}
		}
	}
	var latencies, others [][]record.Metric
	for _, curves := range partition(record.Join(points), curveKey) {
		switch {
		case !formsCurve(curves):
		case curves[0].Unit == record.Milliseconds:
			latencies = append(latencies, curves)
		case curves[0].Of.Instance == "":
			others = append(others, curves)
		}
	}
	slices.SortStableFunc(latencies, func(a, b []record.Metric) int {
		return byValue(slices.MaxFunc(b, byValue), slices.MaxFunc(a, byValue))
	})
	all := slices.Concat(latencies[:min(len(latencies), mostLatencies)], others)
	for _, curves := range all[:min(len(all), most)] {
		figures = append(figures, metricFigure(s, curves))
	}
	return figures
}

// pens are used in turn by a chart that can have any number of lines.
var pens = []chart.Pen{
	chart.First, chart.Second, chart.Third, chart.Fourth, chart.Fifth, chart.Tail, chart.Ideal, chart.Minor,
}

// amountAxis is an axis whose ticks are amounts in a unit.
func amountAxis(title string, unit record.Unit) chart.Axis {
	return chart.Axis{Title: title, Format: inUnit(unit)}
}

func metricFigure(s record.Summary, points []record.Metric) *figure {
	first := points[0]
	noun := wordingOf(record.Row{Metric: first.Name}).noun
	x := loadAxis(first.Of.Load())
	against := "load"
	if first.Of.Size() > 0 {
		against = positionUnit(record.Step{Scale: first.Of.Scale})
		x = chart.Axis{Title: against, Scale: chart.Whole, Format: phrase.Number}
	}
	f := &figure{Title: strings.TrimPrefix(phrase.Of(curveKey(first).Of)+": "+noun+" against "+against, ": ")}
	panel := chart.Panel{Height: curveHeight - 60, Y: amountAxis(noun, first.Unit)}
	if first.Unit == record.Milliseconds {
		panel.Y.Scale = chart.Logarithmic
	}
	if repeated(s) {
		f.Caption = "Each point is the mean of its repeats, with a stroke from the lowest to the highest."
	}
	for i, curve := range partition(points, func(m record.Metric) string { return m.Of.Variant }) {
		line := chart.Line{Pen: pens[i%len(pens)]}
		slices.SortFunc(curve, func(a, b record.Metric) int {
			return cmp.Compare(metricPosition(a), metricPosition(b))
		})
		for _, m := range curve {
			mean := chart.Point{X: metricPosition(m), Y: m.Value}
			lowest := chart.Point{X: mean.X, Y: slices.Min(m.Samples)}
			highest := chart.Point{X: mean.X, Y: slices.Max(m.Samples)}
			line.Points = append(line.Points, mean)
			thin, thick := chart.Pen{Color: line.Pen.Color, Width: 1}, chart.Pen{Color: line.Pen.Color, Width: 3}
			panel.Lines = append(panel.Lines,
				chart.Line{Pen: thin, Points: []chart.Point{lowest, highest}},
				chart.Line{Pen: thick, Points: []chart.Point{mean}})
		}
		panel.Lines = append(panel.Lines, line)
		if curve[0].Of.Variant != "" {
			f.Legend = append(f.Legend, legendEntry{line.Pen, phrase.Line(curve[0].Of.Variant)})
		}
	}
	for _, m := range s.Metrics {
		if m.Name == record.LineRateShare && first.Name == record.Bandwidth && m.Of == first.Of && m.Value > 0 {
			panel.Limit = &chart.Rule{At: first.Value / m.Value, Label: "line rate"}
		}
	}
	f.Chart = chart.Chart{Width: halfWidth, X: x, Panels: []chart.Panel{panel}}
	return f
}
