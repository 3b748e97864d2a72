package rfb

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"image"
	"io"
	"math/bits"
)

const tileSide = 64

// zrle decodes the lossless encoding that all servers have. One zlib stream runs through the whole connection.
type zrle struct {
	packed  bytes.Buffer
	plain   input
	palette [128]uint32
	tile    [tileSide * tileSide]uint32
	raw     [3 * tileSide * tileSide]byte
}

func (z *zrle) draw(in *input, s *Screen, r image.Rectangle) {
	length := in.long()
	if length+z.packed.Len() > 4*len(s.Pixels)+1<<16 {
		in.fail("the server sent more for a rectangle than the whole screen holds")
	}
	if in.err == nil {
		_, in.err = io.CopyN(&z.packed, in, int64(length))
	}
	if in.err == nil && z.plain.Reader == nil {
		var stream io.Reader
		stream, in.err = zlib.NewReader(&z.packed)
		z.plain.Reader = bufio.NewReaderSize(stream, 16<<10)
	}
	for y := r.Min.Y; y < r.Max.Y && in.err == nil; y += tileSide {
		for x := r.Min.X; x < r.Max.X && in.err == nil; x += tileSide {
			place := image.Rect(x, y, x+tileSide, y+tileSide).Intersect(r)
			z.decode(z.tile[:place.Dx()*place.Dy()], place.Dx())
			for row := range place.Dy() {
				copy(s.row(place, row), z.tile[row*place.Dx():])
			}
			in.err = z.plain.err
		}
	}
}

func (z *zrle) decode(tile []uint32, width int) {
	const runs = 128
	kind := z.plain.byte()
	colours := kind &^ runs
	z.pixels(z.palette[:colours])
	switch {
	case kind == 0:
		z.pixels(tile)
	case kind == 1:
		paint(tile, z.palette[0])
	case kind <= 16:
		z.unpack(tile, width, 1<<bits.Len(uint(bits.Len(uint(colours-1))-1)))
	case kind < runs || colours == 1:
		z.plain.fail("the server sent a tile of an unknown kind")
	default:
		z.unroll(tile, colours > 0)
	}
}

func (z *zrle) pixels(into []uint32) {
	raw := z.raw[:3*len(into)]
	z.plain.fill(raw)
	for i := range into {
		into[i] = uint32(raw[3*i]) | uint32(raw[3*i+1])<<8 | uint32(raw[3*i+2])<<16
	}
}

// unpack reads indices of 1, 2 or 4 bits. Each row starts on a byte.
func (z *zrle) unpack(tile []uint32, width, size int) {
	for row := z.raw[:(width*size+7)/8]; len(tile) > 0; tile = tile[width:] {
		z.plain.fill(row)
		for x := range width {
			tile[x] = z.palette[row[x*size/8]>>(8-size-x*size%8)&(1<<size-1)]
		}
	}
}

func (z *zrle) unroll(tile []uint32, indexed bool) {
	for in := &z.plain; len(tile) > 0 && in.err == nil; {
		var colour uint32
		length, more := 1, true
		if indexed {
			index := in.byte()
			colour, more = z.palette[index&127], index >= 128
		} else {
			colour = uint32(in.byte() | in.byte()<<8 | in.byte()<<16)
		}
		for more && length <= len(tile) {
			part := in.byte()
			length += part
			more = part == 255
		}
		if length > len(tile) {
			in.fail("the server sent a run beyond its tile")
			return
		}
		paint(tile[:length], colour)
		tile = tile[length:]
	}
}

func paint(pixels []uint32, colour uint32) {
	for i := range pixels {
		pixels[i] = colour
	}
}
