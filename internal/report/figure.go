package report

import (
	"html/template"
	"image/color"
	"slices"

	"tilemark/internal/record"
	"tilemark/internal/report/chart"
)

// The widths of charts: the whole page, a wide and a narrow one side by side, and two equal ones side by side.
const (
	fullWidth  = 1000
	majorWidth = 580
	minorWidth = 396
	halfWidth  = 488
)

// curveHeight is that of every chart against load or size.
const curveHeight = 360

// curvesSection has the charts against load or size.
func curvesSection(in *input) section {
	s := in.summary
	var figures figureList
	if byMetrics(s) {
		if counts := scaleOutOf(s); len(counts) > 1 {
			figures = append(figures, counts.figure())
		}
		figures = append(figures, sweepFigures(s)...)
		figures = append(figures, metricFigures(s)...)
	} else {
		figures = curveFigures(s)
	}
	if len(figures) > 2 {
		return newSection("", gallery, figures)
	}
	return newSection("", sideBySide, figures)
}

// curveFigures returns the charts that suit a run whose result is one of its steps.
func curveFigures(s record.Summary) (figures []*figure) {
	hasTenancy := func(step record.Step) bool { return step.Tenancy != "" }
	switch sizes := scalingOf(s); {
	case slices.ContainsFunc(s.Steps, hasTenancy):
		// The steps of tenants are not a series of loads, so they have no curve.
	case len(byDesktops(s)) > 0:
		figures = append([]*figure{latencyFigure(s)}, desktopFigures(s)...)
	case len(sizes) > 0:
		figures = sizes.figures(runRateUnit(s))
	case slices.ContainsFunc(s.Steps, tiled):
		figures = []*figure{scoreFigure(s), workloadLatencyFigure(s)}
	default:
		figures = []*figure{latencyFigure(s), throughputFigure(s)}
	}
	return slices.DeleteFunc(figures, func(f *figure) bool { return f == nil })
}

// figure is a chart with its title, legend and caption.
type figure struct {
	Title, Caption string
	Chart          chart.Chart
	Legend         []legendEntry
}

type legendEntry struct {
	Look interface {
		Swatch() (template.HTML, error)
	}
	Text string
}

// verdictLook is how every chart shows a verdict.
type verdictLook struct {
	verdict record.Verdict
	symbol  chart.Symbol
	shade   color.RGBA
}

var verdictLooks = []verdictLook{
	{record.Pass, chart.Disc, chart.GoodShade},
	{record.Fail, chart.Cross, chart.BadShade},
	{record.Invalid, chart.Diamond, chart.DoubtShade},
	{unfinished, chart.Ring, chart.NeutralShade},
}

func lookOf(verdict record.Verdict) verdictLook {
	for _, look := range verdictLooks {
		if look.verdict == verdict {
			return look
		}
	}
	return verdictLooks[len(verdictLooks)-1]
}

// explainDots adds the verdicts that the chart shows to the legend.
func (f *figure) explainDots() {
	for _, look := range verdictLooks {
		shown := slices.ContainsFunc(f.Chart.Panels, func(panel chart.Panel) bool {
			return slices.ContainsFunc(panel.Dots, func(dot chart.Dot) bool { return dot.Symbol == look.symbol })
		})
		if shown {
			f.Legend = append(f.Legend, legendEntry{look.symbol, string(look.verdict)})
		}
	}
}
