package users

import (
	"bytes"
	"image"
	"image/jpeg"
	"math"

	"tilemark/internal/workload/kit/datagen"
)

// photograph is a JPEG.
type photograph []byte

// album is the photographs that users upload.
// It is made once, since encoding one costs as much as a hundred operations.
type album []photograph

const (
	albumSize    = 4
	photoWidth   = 800
	photoHeight  = 600
	photoQuality = 85
)

func newAlbum(seed uint64) album {
	a := make(album, albumSize)
	for i := range a {
		a[i] = newPhotograph(datagen.New(seed, "photograph", i))
	}
	return a
}

// newPhotograph makes a picture with detail at every scale, and grain.
// Only the phases come from the seed, so all photographs cost the same to resize.
func newPhotograph(s datagen.Stream) photograph {
	picture := image.NewYCbCr(image.Rect(0, 0, photoWidth, photoHeight), image.YCbCrSubsampleRatio420)
	paint(s, picture.Y, picture.YStride, 9, 15)
	paint(s, picture.Cb, picture.CStride, 4, 1)
	paint(s, picture.Cr, picture.CStride, 4, 1)
	var encoded bytes.Buffer
	if err := jpeg.Encode(&encoded, picture, &jpeg.Options{Quality: photoQuality}); err != nil {
		panic(err) // only a huge image or a failing writer can cause it
	}
	return encoded.Bytes()
}

// paint fills a plane with waves that run in four directions.
func paint(s datagen.Stream, plane []byte, width int, contrast float64, grain int) {
	height := len(plane) / width
	var waves [4][]int
	for i := range waves {
		waves[i] = wave(s, width+height, contrast)
	}
	s.Noise(plane)
	for y := range height {
		row := plane[y*width:][:width]
		for x, noise := range row {
			level := 128 + waves[0][x] + waves[1][y] + waves[2][x+y] + waves[3][x-y+height] + int(int8(noise))*grain/256
			row[x] = byte(min(max(level, 0), 255))
		}
	}
}

// wave returns a sum of sines, of which the shorter are the weaker.
func wave(s datagen.Stream, length int, amplitude float64) []int {
	levels := make([]int, length)
	for period := 700.0; period > 8; period, amplitude = period/2.3, amplitude*0.8 {
		phase := s.Float64()
		for i := range levels {
			levels[i] += int(math.Round(amplitude * math.Sin(2*math.Pi*(phase+float64(i)/period))))
		}
	}
	return levels
}

// retouch makes a copy of a photograph unlike any other, without encoding it. It nudges the coarsest steps of
// both quantization tables, which changes the pixels themselves, so what the site stores is unique as well.
func (p photograph) retouch(s datagen.Stream) {
	const (
		// The marker and the length come first. Then each table has a byte for its number, and its steps.
		segmentHeader = 4
		tableBytes    = 1 + 64
		nudged        = 16
	)
	tables := p[bytes.Index(p, []byte{0xff, 0xdb})+segmentHeader:]
	for table := range 2 {
		steps := tables[table*tableBytes+1:][:nudged]
		for i := range steps {
			steps[i] = byte(int(steps[i]) + s.Between(-1, 1))
		}
	}
}
