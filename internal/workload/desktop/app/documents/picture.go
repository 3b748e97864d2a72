package documents

import (
	"bytes"
	"image"
	"image/color"
	"image/draw"
	"image/jpeg"
	"math"

	"tilemark/internal/workload/desktop/wire"
	"tilemark/internal/workload/kit/datagen"
)

// scenery is soft waves with some grain. Its colours are too dull to be taken for a mark.
func scenery(stream datagen.Stream, width, height int) *image.RGBA {
	picture := image.NewRGBA(image.Rect(0, 0, width, height))
	stream.Noise(picture.Pix)
	across, down, phase := 20+40*stream.Float64(), 20+40*stream.Float64(), 6*stream.Float64()
	for y := range height {
		bend := 2 * math.Sin(float64(y)/down)
		for x := range width {
			wave, pixel := math.Sin(float64(x)/across+bend+phase), picture.Pix[4*(y*width+x):]
			light := 125 + 70*wave + float64(pixel[0]%16)
			pixel[0], pixel[1], pixel[2], pixel[3] = uint8(light+10*bend), uint8(light), uint8(light-20*wave), 0xff
		}
	}
	return picture
}

func encode(picture image.Image) []byte {
	var out bytes.Buffer
	_ = jpeg.Encode(&out, picture, &jpeg.Options{Quality: 85}) // which fails only for a huge one
	return out.Bytes()
}

const photographWidth, photographHeight = 640, 480

func photograph(stream datagen.Stream) []byte {
	return encode(scenery(stream, photographWidth, photographHeight))
}

// Video returns a pan over some scenery, as Motion JPEG.
func Video(seed uint64) (video []byte) {
	const width, height, mark, pace = 480, 272, 80, 4
	whole := scenery(datagen.New(seed, "video"), width+pace*wire.Frames, height)
	frame := image.NewRGBA(image.Rect(0, 0, width, height))
	for n := range wire.Frames + 1 {
		shown := wire.Playing
		if n == wire.Frames {
			shown = wire.Played
		}
		draw.Draw(frame, frame.Rect, whole, image.Pt(pace*n, 0), draw.Src)
		draw.Draw(frame, image.Rect(0, 0, mark, mark), image.NewUniform(shown.Colour()), image.Point{}, draw.Src)
		grey := image.NewUniform(color.Gray{Y: uint8(8 + 4*n)})
		draw.Draw(frame, image.Rect(0, mark, mark, 2*mark), grey, image.Point{}, draw.Src)
		video = append(video, encode(frame)...)
	}
	return video
}
