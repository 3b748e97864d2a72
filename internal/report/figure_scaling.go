package report

import (
	"tilemark/internal/record"
	"tilemark/internal/report/chart"
	"tilemark/internal/report/phrase"
)

// figures shows throughput and scaling efficiency against the size.
func (sizes scaling) figures(p rateUnit) []*figure {
	throughput := func(perSecond *float64) *float64 {
		if perSecond == nil {
			return nil
		}
		return new(p.amount(*perSecond))
	}
	readThroughput := func(z size) (measured, ideal *float64) {
		return throughput(z.throughput), throughput(sizes.ideal(z))
	}
	readEfficiency := func(z size) (measured, ideal *float64) { return z.efficiency, new(1.0) }
	return []*figure{
		sizes.plot(figure{
			Title:   "Throughput against " + positionUnit(sizes[0].step),
			Caption: "The line joins the sizes that passed. The ideal grows in proportion from the smallest.",
		}, majorWidth, p.axis("throughput"), readThroughput),
		sizes.plot(figure{
			Title:   "Scaling efficiency",
			Caption: "Throughput as a share of the ideal. A size that did not pass has none.",
		}, minorWidth, chart.Axis{Title: "scaling efficiency", Format: percentTick}, readEfficiency),
	}
}

// plot gives a figure its chart. It is nil with fewer than two sizes, or nothing measured.
func (sizes scaling) plot(f figure, width float64, y chart.Axis, read func(size) (measured, ideal *float64)) *figure {
	panel := chart.Panel{Height: curveHeight, Y: y}
	line, idealLine := chart.Line{Pen: chart.First}, chart.Line{Pen: chart.Ideal}
	for _, z := range sizes {
		measured, ideal := read(z)
		at := pointAt(z.step, measured)
		if measured != nil {
			panel.Dots = append(panel.Dots, chart.Dot{Point: at, Symbol: lookOf(z.step.Verdict).symbol})
		}
		if z.step.Verdict != record.Pass {
			at = chart.Gap
		}
		line.Points = append(line.Points, at)
		if ideal != nil {
			idealLine.Points = append(idealLine.Points, pointAt(z.step, ideal))
		}
	}
	if len(sizes) < 2 || len(panel.Dots) == 0 {
		return nil
	}
	if len(idealLine.Points) > 0 {
		f.Legend = []legendEntry{{chart.Ideal, "ideal"}}
	}
	panel.Lines = []chart.Line{idealLine, line}
	x := chart.Axis{Title: positionUnit(sizes[0].step), Scale: chart.Whole, Format: phrase.Number}
	f.Chart = chart.Chart{Width: width, X: x, Panels: []chart.Panel{panel}}
	f.explainDots()
	return &f
}
