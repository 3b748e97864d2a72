// Package chart draws the reports' charts as inline SVG, in one style.
// It is the only user of gonum/plot, and knows nothing of runs.
package chart

import (
	"bytes"
	"html/template"
	"image/color"
	"math"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

// Chart is one or more panels, stacked over a shared horizontal axis. Sizes are in CSS pixels.
type Chart struct {
	Width  float64
	X      Axis
	Panels []Panel
	// Bands run through every panel.
	Bands []Band
	// Mark is a vertical line through every panel.
	Mark *Rule
}

// Panel is one plot. Its axis is fitted to what it holds.
type Panel struct {
	Height float64
	Y      Axis
	Lines  []Line
	Dots   []Dot
	// Limit is a horizontal line.
	Limit *Rule
}

// Point is a position in the units of the axes.
type Point struct{ X, Y float64 }

// Gap stands in a line where nothing was measured.
var Gap = Point{math.NaN(), math.NaN()}

func (p Point) finite() bool { return !math.IsNaN(p.X+p.Y) && !math.IsInf(p.X+p.Y, 0) }

// Line joins points, except across a Gap.
type Line struct {
	Points []Point
	Pen    Pen
}

// Dot marks a point. Its label goes above it, unless that would hide another label.
type Dot struct {
	Point
	Symbol Symbol
	Label  string
}

// Band shades a span of the horizontal axis.
type Band struct {
	From, To float64
	Colour   color.RGBA
}

// Rule is a labelled line at one value of an axis.
type Rule struct {
	At    float64
	Label string
}

// SVG draws the chart. All of its text stays text, and is escaped.
func (c Chart) SVG() (template.HTML, error) {
	const margin, titleMargin, rightMargin = 8, 22, 24
	height := vg.Length(0)
	for _, panel := range c.Panels {
		height += vg.Length(panel.Height)
	}
	svg := vgsvg.New(vg.Length(c.Width), height)

	plots := c.plots()
	areas := make([]draw.Canvas, len(c.Panels))
	var left vg.Length // where every panel's data begins
	top := height
	for i, panel := range c.Panels {
		bottom := top - vg.Length(panel.Height)
		areas[i] = draw.Crop(draw.New(svg), titleMargin, -rightMargin, bottom+margin/2, top-height-margin)
		left = max(left, plots[i].DataCanvas(areas[i]).Min.X)
		top = bottom
	}
	for i, p := range plots {
		data := p.DataCanvas(areas[i])
		p.Draw(draw.Crop(areas[i], left-data.Min.X, 0, 0, 0))
		// gonum makes room for an upright title at the middle of the values,
		// which squeezes a logarithmic panel, so the title is drawn here.
		title := p.Y.Label.TextStyle
		title.Rotation, title.XAlign, title.YAlign = math.Pi/2, draw.XCenter, draw.YTop
		areas[i].FillText(title, vg.Point{X: 2, Y: data.Center().Y}, c.Panels[i].Y.Title)
	}
	return inline(svg)
}

func (c Chart) plots() []*plot.Plot {
	var xExtent extent
	yExtents := make([]extent, len(c.Panels))
	for i, panel := range c.Panels {
		for _, p := range panel.points() {
			xExtent.cover(p.X)
			yExtents[i].cover(p.Y)
		}
		if panel.Limit != nil {
			yExtents[i].cover(panel.Limit.At)
		}
	}
	for _, band := range c.Bands {
		xExtent.cover(band.To)
	}
	plots := make([]*plot.Plot, len(c.Panels))
	for i, panel := range c.Panels {
		p := plot.New()
		p.BackgroundColor = nil
		c.X.apply(&p.X, xExtent, c.Width/90, 1.02)
		panel.Y.apply(&p.Y, yExtents[i], panel.Height/48, 1+30/panel.Height)
		p.Y.Label.Text = ""
		p.Y.Width, p.Y.Tick.Color = 0, color.Transparent // the grid does their job
		p.X.Tick.Label.YAlign = draw.YTop - 0.2
		if i < len(c.Panels)-1 {
			p.X.Label.Text, p.X.Tick.Marker = "", plot.ConstantTicks{}
		}
		p.Add(painter{c, panel})
		plots[i] = p
	}
	return plots
}

func (p Panel) points() (points []Point) {
	for _, line := range p.Lines {
		points = append(points, line.Points...)
	}
	for _, dot := range p.Dots {
		points = append(points, dot.Point)
	}
	return points
}

// inline drops the XML prologue, which has no place inside HTML.
func inline(svg *vgsvg.Canvas) (template.HTML, error) {
	var out bytes.Buffer
	if _, err := svg.WriteTo(&out); err != nil {
		return "", err
	}
	_, element, _ := bytes.Cut(out.Bytes(), []byte("<svg"))
	return template.HTML("<svg" + string(element)), nil
}
