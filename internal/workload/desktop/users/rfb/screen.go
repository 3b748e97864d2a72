package rfb

import (
	"encoding/binary"
	"image"
	"image/color"
)

// Screen is a frame buffer, and an image.
type Screen struct {
	Width, Height int
	// Pixels holds 0xRRGGBB, row by row.
	Pixels []uint32
}

// ColorModel implements image.Image.
func (*Screen) ColorModel() color.Model { return color.RGBAModel }

// Bounds implements image.Image.
func (s *Screen) Bounds() image.Rectangle { return image.Rect(0, 0, s.Width, s.Height) }

// At implements image.Image.
func (s *Screen) At(x, y int) color.Color { return s.RGBAAt(x, y) }

// Opaque returns true, which spares an image encoder from checking every pixel.
func (*Screen) Opaque() bool { return true }

// RGBAAt returns a pixel's colour, or black outside the screen.
func (s *Screen) RGBAAt(x, y int) color.RGBA {
	if x < 0 || y < 0 || x >= s.Width || y >= s.Height {
		return color.RGBA{}
	}
	p := s.Pixels[y*s.Width+x]
	return color.RGBA{R: uint8(p >> 16), G: uint8(p >> 8), B: uint8(p), A: 0xff}
}

func (s *Screen) holds(r image.Rectangle) bool { return r.Max.X <= s.Width && r.Max.Y <= s.Height }

func (s *Screen) row(r image.Rectangle, y int) []uint32 {
	return s.Pixels[(r.Min.Y+y)*s.Width+r.Min.X:][:r.Dx()]
}

func (s *Screen) drawRaw(in *input, r image.Rectangle) {
	line := make([]byte, 4*r.Dx())
	for y := range r.Dy() {
		in.fill(line)
		for x, row := 0, s.row(r, y); x < len(row); x++ {
			row[x] = binary.LittleEndian.Uint32(line[4*x:]) & 0xffffff
		}
	}
}

// move copies a rectangle that may overlap its source.
func (s *Screen) move(from image.Point, to image.Rectangle) {
	source := image.Rectangle{from, from.Add(to.Size())}
	for y := range to.Dy() {
		if from.Y < to.Min.Y {
			y = to.Dy() - 1 - y
		}
		copy(s.row(to, y), s.row(source, y))
	}
}
