package app

import (
	"bytes"
	"image"
	"image/color"
	"image/jpeg"
	"math"

	"tilemark/internal/workload/datagen"
)

// paint starts an image with a picture of a turned vessel, which is the same for all of an item's images but for the light.
func paint(into []byte, seed uint64, id int64) {
	slot, side := int(id%imagesPerItem), 280
	switch slot {
	case thumbnailSlot:
		side = 112
	case fullImageSlot:
		side = 560
	}
	s := datagen.New(seed, "vessel", int(id/imagesPerItem))
	hue, belly, waves, phase, bands := s.Float64(), 0.12+0.1*s.Float64(), 4+4*s.Float64(), 2*math.Pi*s.Float64(), float64(s.Between(2, 9))
	light := -0.4 + 0.25*float64(max(0, slot-firstPreviewSlot))

	picture := image.NewRGBA(image.Rect(0, 0, side, side))
	for row := range side {
		y := float64(row) / float64(side)
		radius := belly + 0.08*math.Sin(waves*y+phase) + 0.02*math.Sin(3*waves*y)
		for column := range side {
			x := float64(column)/float64(side) - 0.5
			shadow := math.Exp(-math.Pow((x+light/8)/0.3, 2) - math.Pow((y-0.86)/0.035, 2))
			wall := tint(hue+0.5, 0.06, 0.92-0.25*y-0.4*shadow)
			// The edge is a pixel wide, so that it is smooth.
			cover := min(1, max(0, min(radius-math.Abs(x), y-0.14, 0.86-y)*float64(side)))
			facing := math.Cos(math.Asin(max(-1, min(1, x/radius))) - light)
			glaze := tint(hue+0.06*math.Floor(math.Sin(bands*2*math.Pi*y)+0.4), 0.42, 0.12+0.42*max(0, facing)+0.35*math.Pow(max(0, facing), 60))
			mix := func(i int) uint8 { return uint8(255 * max(0, min(1, wall[i]+cover*(glaze[i]-wall[i])))) }
			picture.SetRGBA(column, row, color.RGBA{R: mix(0), G: mix(1), B: mix(2), A: 0xff})
		}
	}
	var encoded bytes.Buffer
	if jpeg.Encode(&encoded, picture, nil) == nil && encoded.Len() <= len(into) {
		copy(into, encoded.Bytes())
	}
}

// tint returns red, green and blue.
func tint(hue, strength, brightness float64) (rgb [3]float64) {
	for i := range rgb {
		rgb[i] = brightness * (1 + strength*math.Cos(2*math.Pi*(hue-float64(i)/3)))
	}
	return rgb
}
