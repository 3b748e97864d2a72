package chart

import (
	"image/color"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// painter draws all that lies between a panel's axes, from back to front.
type painter struct {
	chart Chart
	panel Panel
}

// Plot implements plot.Plotter.
func (p painter) Plot(c draw.Canvas, plt *plot.Plot) {
	x, y := plt.Transforms(&c)
	// A logarithmic axis has no zero, so a value below its range is drawn at its lower end.
	place := func(at Point) vg.Point { return vg.Point{X: x(at.X), Y: y(max(at.Y, plt.Y.Min))} }

	for _, band := range p.chart.Bands {
		c.SetColor(band.Colour)
		area := vg.Rectangle{Min: vg.Point{X: x(band.From), Y: c.Min.Y}, Max: vg.Point{X: x(band.To), Y: c.Max.Y}}
		c.Fill(area.Path())
	}
	for _, tick := range plt.Y.Tick.Marker.Ticks(plt.Y.Min, plt.Y.Max) {
		c.StrokeLine2(draw.LineStyle{Color: gridGrey, Width: 1}, c.Min.X, y(tick.Value), c.Max.X, y(tick.Value))
	}
	c.StrokeLine2(plt.X.LineStyle, c.Min.X, c.Min.Y, c.Max.X, c.Min.Y) // the bands covered half of the axis
	labels := labeller{canvas: c}
	if limit := p.panel.Limit; limit != nil {
		c.StrokeLine2(draw.LineStyle{Color: red, Width: 1}, c.Min.X, y(limit.At), c.Max.X, y(limit.At))
		labels.write(limit.Label, red, text.XLeft, vg.Point{X: c.Min.X + 4, Y: y(limit.At) + 3})
	}
	if mark := p.chart.Mark; mark != nil {
		c.StrokeLine2(draw.LineStyle{Color: ink, Width: 0.7}, x(mark.At), c.Min.Y, x(mark.At), c.Max.Y)
		if at := (vg.Point{X: x(mark.At), Y: c.Max.Y - 13}); at.X > c.Center().X {
			labels.write(mark.Label, ink, text.XRight, at.Add(vg.Point{X: -6}))
		} else {
			labels.write(mark.Label, ink, text.XLeft, at.Add(vg.Point{X: 6}))
		}
	}
	for _, line := range p.panel.Lines {
		var stretch []vg.Point
		for _, point := range append(slices.Clip(line.Points), Gap) {
			if point.finite() {
				stretch = append(stretch, place(point))
			} else {
				stroke(&c, line.Pen, stretch)
				stretch = stretch[:0]
			}
		}
	}
	for _, dot := range p.panel.Dots {
		if dot.finite() {
			dot.Symbol.draw(&c, place(dot.Point))
			labels.write(dot.Label, softInk, text.XCenter, place(dot.Point).Add(vg.Point{Y: 7}))
		}
	}
}

func stroke(c *draw.Canvas, pen Pen, points []vg.Point) {
	if len(points) == 1 { // a value between two gaps must still show
		c.DrawGlyphNoClip(draw.GlyphStyle{Color: pen.Color, Radius: pen.Width, Shape: draw.CircleGlyph{}}, points[0])
	} else if len(points) > 1 {
		c.StrokeLines(draw.LineStyle(pen), points)
	}
}

// labeller writes labels, leaving out any that would overlap an earlier one.
type labeller struct {
	canvas draw.Canvas
	taken  []vg.Rectangle
}

func (l *labeller) write(label string, colour color.Color, align text.XAlignment, at vg.Point) {
	if label == "" {
		return
	}
	style := text.Style{Color: colour, Font: face(12), XAlign: align, Handler: plot.DefaultTextHandler}
	box := style.Rectangle(label).Add(at)
	const clearance = 3
	for _, t := range l.taken {
		overlapsX := box.Min.X < t.Max.X+clearance && t.Min.X < box.Max.X+clearance
		overlapsY := box.Min.Y < t.Max.Y && t.Min.Y < box.Max.Y
		if overlapsX && overlapsY {
			return
		}
	}
	l.taken = append(l.taken, box)
	l.canvas.FillText(style, at, label)
}
