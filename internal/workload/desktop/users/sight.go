package users

import (
	"image"
	"image/color"

	"tilemark/internal/workload/desktop/users/rfb"
	"tilemark/internal/workload/desktop/wire"
)

const (
	// A mark is seen where three by three points of this grid have its colour.
	// That always finds a mark of 48 pixels, and never a thumbnail's mark of 32.
	grid = 16
	// tolerance allows for colour management, and for a video's compression.
	tolerance = 12
)

func near(a, b color.RGBA) bool {
	within := func(a, b uint8) bool { return max(a, b)-min(a, b) <= tolerance }
	return within(a.R, b.R) && within(a.G, b.G) && within(a.B, b.B)
}

// find returns a point well within a mark.
func find(s *rfb.Screen, mark wire.Mark) (image.Point, bool) {
	colour := mark.Colour()
	for y := grid; y < s.Height-grid; y += grid {
		for x := grid; x < s.Width-grid; x += grid {
			if near(s.RGBAAt(x, y), colour) && surrounded(s, x, y, colour) {
				return image.Pt(x, y), true
			}
		}
	}
	return image.Point{}, false
}

func surrounded(s *rfb.Screen, x, y int, colour color.RGBA) bool {
	for i := range 9 {
		if !near(s.RGBAAt(x+(i%3-1)*grid, y+(i/3-1)*grid), colour) {
			return false
		}
	}
	return true
}

// frames counts the different frames of a video that reach a screen.
type frames struct {
	seen int
	// brightest is the grey below the mark, which rises with each frame.
	brightest uint8
}

func (f *frames) look(s *rfb.Screen) {
	at, playing := find(s, wire.Playing)
	if !playing {
		return
	}
	for near(s.RGBAAt(at.X, at.Y), wire.Playing.Colour()) {
		at.Y++
	}
	grey := s.RGBAAt(at.X, at.Y+2*grid)
	if grey.G > f.brightest+1 && near(grey, color.RGBA{R: grey.G, G: grey.G, B: grey.G}) {
		f.seen++
		f.brightest = grey.G
	}
}
