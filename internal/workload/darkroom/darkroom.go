// Package darkroom resizes the photographs that people upload.
package darkroom

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/jpeg"
	"io"
	"runtime"

	"tilemark/internal/workload/serve"

	"golang.org/x/image/draw"
)

// mostPixels bounds the memory of decoding, which can take 25 bytes for each.
const mostPixels = 4_000_000

var (
	errNotJPEG       = serve.BadRequest("the photo is not a whole JPEG")
	errTooManyPixels = serve.BadRequest(fmt.Sprintf("the photo has more than %d megapixels", mostPixels/1_000_000))
)

// Darkroom has a place for each CPU. More photographs at once would
// finish no sooner, and in overload would take all of the node's memory.
type Darkroom chan struct{}

// New returns an empty one.
func New() Darkroom { return make(Darkroom, runtime.GOMAXPROCS(0)) }

// Frames holds the width and the height that a thumbnail, and then a picture for display, must fit in.
type Frames [2]image.Point

const thumbnail, display = 0, 1

// Develop decodes a photograph, and encodes it anew for both frames.
func (d Darkroom) Develop(ctx context.Context, photo io.ReadSeeker, frames Frames) (images [2][]byte, err error) {
	config, err := jpeg.DecodeConfig(photo)
	if err != nil || config.Width < 1 || config.Height < 1 {
		return images, errNotJPEG
	}
	if int64(config.Width)*int64(config.Height) > mostPixels {
		return images, errTooManyPixels
	}
	if _, err := photo.Seek(0, io.SeekStart); err != nil {
		return images, err
	}
	select {
	case d <- struct{}{}:
		defer func() { <-d }()
	case <-ctx.Done():
		return images, ctx.Err()
	}
	original, err := jpeg.Decode(photo)
	if err != nil {
		return images, errNotJPEG
	}
	// A true filter needs 32 bytes for each pixel of a strip as tall as its source, so only the smaller source gets one.
	var scaled [2]image.Image
	scaled[display] = shrink(original, frames[display], draw.ApproxBiLinear)
	scaled[thumbnail] = shrink(scaled[display], frames[thumbnail], draw.BiLinear)
	for z, picture := range scaled {
		var encoded bytes.Buffer
		if err := jpeg.Encode(&encoded, picture, nil); err != nil {
			return images, err
		}
		images[z] = encoded.Bytes()
	}
	return images, nil
}

// shrink fits a picture into a frame. It keeps the proportions, and never enlarges.
func shrink(picture image.Image, frame image.Point, scaler draw.Scaler) image.Image {
	from := picture.Bounds().Size()
	to := from
	if to.X > frame.X {
		to = image.Pt(frame.X, max(1, from.Y*frame.X/from.X))
	}
	if to.Y > frame.Y {
		to = image.Pt(max(1, from.X*frame.Y/from.Y), frame.Y)
	}
	smaller := image.NewRGBA(image.Rectangle{Max: to})
	scaler.Scale(smaller, smaller.Bounds(), picture, picture.Bounds(), draw.Src, nil)
	return smaller
}
