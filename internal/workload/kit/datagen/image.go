package datagen

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"image"
	"image/jpeg"
	"sync"
)

// picture is the JPEG with which every image starts: a grey ramp, in a few hundred bytes.
var picture = sync.OnceValue(func() []byte {
	const side = 16
	ramp := image.NewGray(image.Rect(0, 0, side, side))
	for i := range ramp.Pix {
		ramp.Pix[i] = uint8(96 + 4*(i/side+i%side))
	}
	var encoded bytes.Buffer
	if err := jpeg.Encode(&encoded, ramp, nil); err != nil {
		panic(err) // only a huge image or a failing writer can cause it
	}
	return encoded.Bytes()
})

// Image fills a buffer of at least 1 KB with a small valid JPEG and then noise,
// which decoders ignore. It costs what a photograph of that size costs to store and send.
func (s Stream) Image(buffer []byte) {
	s.Noise(buffer[copy(buffer, picture()):])
}

// Noise fills a buffer with incompressible bytes, at gigabytes a second.
func (s Stream) Noise(buffer []byte) {
	block, err := aes.NewCipher(s.Bytes(16))
	if err != nil {
		panic(err) // only a key of the wrong length can cause it
	}
	clear(buffer)
	cipher.NewCTR(block, make([]byte, aes.BlockSize)).XORKeyStream(buffer, buffer)
}
