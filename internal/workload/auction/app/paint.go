package app

import (
	"bytes"
	"image"
	"image/jpeg"
	"math"

	"tilemark/internal/workload/kit/datagen"
)

// paint overwrites the start of an image with a picture of a vase. All of an item's images show the same
// vase, in a different light. The bytes after the picture stay, so the image keeps its size. Decoders ignore them.
func paint(into []byte, seed uint64, id int64) {
	slot := int(id % imagesPerItem)
	side := 144
	switch slot {
	case thumbnailSlot:
		side = 128
	case fullImageSlot:
		side = 416
	}
	light := -0.5 + 0.3*float64(max(0, slot-fullImageSlot))
	picture := vesselOf(seed, id/imagesPerItem).draw(side, light)
	for quality := 85; quality > 0; quality -= 10 {
		var encoded bytes.Buffer
		if jpeg.Encode(&encoded, picture, &jpeg.Options{Quality: quality}) == nil && encoded.Len() <= len(into) {
			copy(into, encoded.Bytes())
			return
		}
	}
}

type vessel struct{ hue, belly, waves, phase, bands float64 }

func vesselOf(seed uint64, item int64) vessel {
	s := datagen.New(seed, "vessel", int(item))
	return vessel{
		hue:   s.Float64(),
		belly: 0.13 + 0.1*s.Float64(),
		waves: 4 + 4*s.Float64(),
		phase: 2 * math.Pi * s.Float64(),
		bands: float64(s.Between(2, 9)),
	}
}

// draw lights the vessel from an angle, in radians from the front. Lengths are parts of the picture's side.
func (v vessel) draw(side int, light float64) *image.RGBA {
	const top, foot = 0.14, 0.86
	picture := image.NewRGBA(image.Rect(0, 0, side, side))
	pixel := 1 / float64(side)
	wall := tint(v.hue+0.5, 0.04)
	sine, cosine := math.Sincos(light)
	shadows := make([]float64, side)
	for column := range shadows {
		shadows[column] = 0.4 * bell((float64(column)*pixel-0.5+light/8)/0.25)
	}
	for row := range side {
		y := float64(row) * pixel
		radius := v.belly + 0.08*math.Sin(v.waves*y+v.phase) + 0.02*math.Sin(3*v.waves*y)
		glaze := tint(v.hue+0.06*math.Floor(math.Sin(v.bands*2*math.Pi*y)+0.4), 0.3)
		shaded := bell((y - foot) / 0.035)
		within := min(y-top, foot-y)
		for column, shadow := range shadows {
			x := float64(column)*pixel - 0.5
			behind := 0.94 - 0.2*y - shaded*shadow
			lit := 0.0
			// The edge is a pixel wide, so that it is smooth.
			if cover := min(1, min(radius-math.Abs(x), within)*float64(side)); cover > 0 {
				across := x / radius
				facing := max(0, math.Sqrt(1-across*across)*cosine+across*sine)
				behind *= 1 - cover
				lit = cover * (0.14 + 0.42*facing + 0.3/(1+150*(1-facing)))
			}
			rgba := picture.Pix[picture.PixOffset(column, row):]
			for i := range wall {
				rgba[i] = uint8(min(255, int(255*(behind*wall[i]+lit*glaze[i]))))
			}
			rgba[3] = 0xff
		}
	}
	return picture
}

func bell(x float64) float64 { return math.Exp(-x * x) }

// tint returns the weights of red, green and blue, whose mean is 1.
func tint(hue, strength float64) (rgb [3]float64) {
	for i := range rgb {
		rgb[i] = 1 + strength*math.Cos(2*math.Pi*(hue-float64(i)/3))
	}
	return rgb
}
