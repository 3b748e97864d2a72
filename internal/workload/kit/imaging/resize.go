// Package imaging resizes the photographs that people upload.
package imaging

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/jpeg"
	"io"
	"runtime"

	"tilemark/internal/workload/kit/serve"

	"golang.org/x/image/draw"
)

// maxPixels bounds the memory of decoding, which can take 25 bytes for each pixel.
const maxPixels = 4_000_000

var (
	errNotJPEG       = serve.BadRequest("the photo is not a whole JPEG")
	errTooManyPixels = serve.BadRequest(fmt.Sprintf("the photo has more than %d megapixels", maxPixels/1_000_000))
)

// Resizer is a semaphore that lets each CPU resize one photograph at a time. More at once would
// finish no sooner, and in overload would take all of the node's memory.
type Resizer chan struct{}

// NewResizer returns an idle Resizer.
func NewResizer() Resizer { return make(Resizer, runtime.GOMAXPROCS(0)) }

// Bounds holds the width and the height that a thumbnail, and then a picture for display, must fit in.
type Bounds [2]image.Point

const thumbnail, display = 0, 1

// Resize decodes a photograph, and returns it as a JPEG for each of the bounds.
func (r Resizer) Resize(ctx context.Context, photo io.ReadSeeker, bounds Bounds) (images [2][]byte, err error) {
	config, err := jpeg.DecodeConfig(photo)
	if err != nil || config.Width < 1 || config.Height < 1 {
		return images, errNotJPEG
	}
	if int64(config.Width)*int64(config.Height) > maxPixels {
		return images, errTooManyPixels
	}
	if _, err := photo.Seek(0, io.SeekStart); err != nil {
		return images, err
	}
	select {
	case r <- struct{}{}:
		defer func() { <-r }()
	case <-ctx.Done():
		return images, ctx.Err()
	}
	original, err := jpeg.Decode(photo)
	if err != nil {
		return images, errNotJPEG
	}
	// A true filter needs 32 bytes for each pixel of a strip as tall as its source.
	// So only the thumbnail, whose source is the smaller, is made with one.
	var scaled [2]image.Image
	scaled[display] = shrink(original, bounds[display], draw.ApproxBiLinear)
	scaled[thumbnail] = shrink(scaled[display], bounds[thumbnail], draw.BiLinear)
	for z, picture := range scaled {
		var encoded bytes.Buffer
		if err := jpeg.Encode(&encoded, picture, nil); err != nil {
			return images, err
		}
		images[z] = encoded.Bytes()
	}
	return images, nil
}

// shrink fits a picture into a width and a height. It keeps the proportions, and never enlarges.
func shrink(picture image.Image, bound image.Point, scaler draw.Scaler) image.Image {
	from := picture.Bounds().Size()
	to := from
	if to.X > bound.X {
		to = image.Pt(bound.X, max(1, from.Y*bound.X/from.X))
	}
	if to.Y > bound.Y {
		to = image.Pt(max(1, from.X*bound.Y/from.Y), bound.Y)
	}
	smaller := image.NewRGBA(image.Rectangle{Max: to})
	scaler.Scale(smaller, smaller.Bounds(), picture, picture.Bounds(), draw.Src, nil)
	return smaller
}
