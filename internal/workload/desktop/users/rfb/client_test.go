package rfb

import (
	"bytes"
	"compress/zlib"
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// opening is a server's part in the handshake, for a screen of 70 by 2.
var opening = slices.Concat([]byte(version), []byte{1, vncSecurity}, make([]byte, 16+4), []byte{0, 70, 0, 2}, make([]byte, 16+4))

// serve plays what a server says, and then hangs up or says no more.
func serve(t *testing.T, says []byte, hangUp bool) (*Client, error) {
	near, far := net.Pipe()
	go func() { _, _ = io.Copy(io.Discard, far) }()
	go func() {
		if _, _ = far.Write(says); hangUp {
			far.Close()
		}
	}()
	t.Cleanup(func() { near.Close() })
	return Connect(near, "password")
}

func update(x, y, width, height, encoding byte, data ...byte) []byte {
	return append([]byte{0, 0, 0, 1, 0, x, 0, y, 0, width, 0, height, 0, 0, 0, encoding}, data...)
}

// packer makes the updates of one zlib stream.
func packer() func(x, y, width, height byte, tiles ...byte) []byte {
	var packed bytes.Buffer
	stream := zlib.NewWriter(&packed)
	return func(x, y, width, height byte, tiles ...byte) []byte {
		packed.Reset()
		_, _ = stream.Write(tiles)
		_ = stream.Flush()
		return update(x, y, width, height, zrleEncoding, append(be.AppendUint32(nil, uint32(packed.Len())), packed.Bytes()...)...)
	}
}

func everyEncoding() []byte {
	zrle := packer()
	return slices.Concat(opening,
		zrle(0, 0, 70, 2, 1, 9, 0, 0 /* and in the second tile, runs */, 128, 8, 0, 0, 9, 7, 0, 0, 1),
		zrle(0, 0, 2, 1, 0, 1, 2, 3, 4, 5, 6),
		zrle(2, 0, 3, 2, 3, 10, 0, 0, 11, 0, 0, 12, 0, 0, 0b10_01_00_00, 0b00_00_10_00),
		zrle(5, 0, 4, 1, 130, 20, 0, 0, 21, 0, 0, 1, 128, 2),
		[]byte{2, 3, 0, 0, 0, 0, 0, 0, 2, 'h', 'i'},
		update(3, 1, 3, 1, copyEncoding, 0, 2, 0, 1),
		update(0, 1, 1, 1, rawEncoding, 1, 1, 1, 0xff))
}

func TestEveryEncodingIsDrawn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		says := everyEncoding()
		c, err := serve(t, says, false)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := c.Await(t.Context(), nil, func(s *Screen) bool { return s.Pixels[70] == 0x010101 }); err != nil {
			t.Fatal(err)
		}
		c.Look(func(s *Screen) {
			got := slices.Concat(s.Pixels[:10], s.Pixels[70:77], s.Pixels[136:])
			if want := []uint32{0x030201, 0x060504, 12, 11, 10, 21, 20, 20, 20, 9, 0x010101, 9, 10, 10, 10, 12, 9, 8, 8, 7, 7}; !slices.Equal(got, want) {
				t.Errorf("got %x, want %x", got, want)
			}
		})
		if c.Received() != int64(len(says)) {
			t.Errorf("counted %d of %d bytes", c.Received(), len(says))
		}
	})
}

func TestAServerThatMisbehavesGivesAnError(t *testing.T) {
	for want, says := range map[string][]byte{
		"not as RFB 3.8":       []byte("SSH-2.0-OpenSSH\n"),
		"takes no password":    append([]byte(version), 1, 1),
		"refused the password": slices.Concat(opening[:30], []byte{0, 0, 0, 1}),
		"outside the screen":   slices.Concat(opening, update(69, 0, 2, 1, rawEncoding)),
		"from outside":         slices.Concat(opening, update(0, 0, 2, 1, copyEncoding, 0, 69, 0, 0)),
		"beyond its tile":      slices.Concat(opening, packer()(0, 0, 2, 1, 128, 0, 0, 0, 2)),
		"unknown kind":         slices.Concat(opening, packer()(0, 0, 2, 1, append([]byte{17}, make([]byte, 60)...)...)),
	} {
		synctest.Test(t, func(t *testing.T) {
			c, err := serve(t, says, false)
			if err == nil {
				_, err = c.Await(t.Context(), nil, func(*Screen) bool { return false })
			}
			if err == nil || !strings.Contains(err.Error(), want) && !errors.Is(err, io.ErrClosedPipe) || c != nil && !strings.Contains(c.awaitEnd(), want) {
				t.Errorf("want %q, got %v", want, err)
			}
		})
	}
}

func (c *Client) awaitEnd() string { <-c.ended; return c.err.Error() }

func TestAServerThatHangsWithinAnUpdateIsLeft(t *testing.T) {
	c, err := serve(t, slices.Concat(opening, update(0, 0, 2, 1, rawEncoding, 1)), false)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := c.Await(ctx, nil, func(*Screen) bool { return false }); err == nil {
		t.Error("nothing came, and there is no error")
	}
}

func FuzzUpdates(f *testing.F) {
	f.Add(everyEncoding()[len(opening):])
	f.Fuzz(func(t *testing.T, updates []byte) {
		if c, err := serve(t, slices.Concat(opening, updates), true); err == nil && c.awaitEnd() == "" {
			t.Error("the connection ended without a reason")
		}
	})
}
