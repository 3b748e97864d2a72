package chart

import (
	"html/template"
	"image/color"

	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

func rgb(hex uint32) color.RGBA {
	return color.RGBA{R: uint8(hex >> 16), G: uint8(hex >> 8), B: uint8(hex), A: 0xff}
}

var (
	ink      = rgb(0x1c2430)
	softInk  = rgb(0x5b6675)
	axisGrey = rgb(0x9aa4b2)
	gridGrey = color.NRGBA{A: 0x16}
	red      = rgb(0xc0271d)
)

// The colours of bands.
var (
	GoodShade    = rgb(0xe3f3e8)
	BadShade     = rgb(0xfbe6e3)
	DoubtShade   = rgb(0xfcf1d4)
	NeutralShade = rgb(0xebeef2)
)

// face has Arial's metrics, so text lies as it was laid out whichever of the two a browser has.
func face(size vg.Length) font.Font {
	return font.Font{Typeface: "Liberation", Variant: "Sans", Size: size}
}

// Pen is the look of a line.
type Pen draw.LineStyle

// The pens. Those that share a chart differ in dash or width as well as colour.
var (
	First      = Pen{Color: rgb(0x1660b8), Width: 2}
	Second     = Pen{Color: rgb(0xc46a00), Width: 2, Dashes: []vg.Length{7, 3}}
	Third      = Pen{Color: rgb(0x8a4bb5), Width: 2, Dashes: []vg.Length{2, 2.5}}
	Fourth     = Pen{Color: rgb(0x00857c), Width: 2, Dashes: []vg.Length{9, 2.5, 2, 2.5}}
	Fifth      = Pen{Color: rgb(0x6b7686), Width: 1.2}
	Ideal      = Pen{Color: rgb(0x6b7686), Width: 1.2, Dashes: []vg.Length{5, 4}}
	Dense      = Pen{Color: rgb(0x1660b8), Width: 1.5}
	Minor      = Pen{Color: rgb(0x6b7686), Width: 0.8}
	Trouble    = Pen{Color: red, Width: 1.5, Dashes: []vg.Length{3, 2}}
	Background = Pen{Color: rgb(0xc3cad4), Width: 1}
	Tail       = Pen{Color: rgb(0x8a4bb5), Width: 1.8}
)

// Symbol is the look of a dot. Symbols differ in shape as well as colour.
type Symbol int

// The symbols.
const (
	Disc    Symbol = iota // good
	Cross                 // bad
	Diamond               // doubtful
	Ring                  // undecided
)

func (s Symbol) draw(c *draw.Canvas, at vg.Point) {
	const r = 4.5
	near := func(dx, dy vg.Length) vg.Point { return at.Add(vg.Point{X: dx, Y: dy}) }
	disc := func(fill color.Color, radius vg.Length) {
		c.DrawGlyphNoClip(draw.GlyphStyle{Color: fill, Radius: radius, Shape: draw.CircleGlyph{}}, at)
	}
	switch s {
	case Disc:
		disc(color.White, r+1)
		disc(rgb(0x17753a), r)
	case Cross:
		c.StrokeLines(draw.LineStyle{Color: red, Width: 2.4},
			[]vg.Point{near(-r, -r), near(r, r)}, []vg.Point{near(-r, r), near(r, -r)})
	case Diamond:
		const d = r + 1.5
		c.FillPolygon(rgb(0x9a6700), []vg.Point{near(-d, 0), near(0, d), near(d, 0), near(0, -d)})
	case Ring:
		disc(softInk, r)
		disc(color.White, r-1.5)
	}
}

const swatchHeight = 14

// Swatch draws a sample of the pen, for a legend.
func (p Pen) Swatch() (template.HTML, error) {
	const width = 26
	svg := vgsvg.New(width, swatchHeight)
	c := draw.New(svg)
	c.StrokeLine2(draw.LineStyle(p), 0, swatchHeight/2, width, swatchHeight/2)
	return inline(svg)
}

// Swatch draws the symbol, for a legend.
func (s Symbol) Swatch() (template.HTML, error) {
	svg := vgsvg.New(swatchHeight, swatchHeight)
	c := draw.New(svg)
	s.draw(&c, c.Center())
	return inline(svg)
}
