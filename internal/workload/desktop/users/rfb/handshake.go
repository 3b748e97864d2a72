package rfb

import (
	"bufio"
	"crypto/des"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"net"
	"slices"
)

var be = binary.BigEndian

const (
	version     = "RFB 003.008\n"
	vncSecurity = 2
	// largestSide bounds the frame buffer that a server can ask of us.
	largestSide = 8192
)

// The encodings. With that of the cursor, the server keeps the pointer out of the picture.
const (
	rawEncoding    = 0
	copyEncoding   = 1
	zrleEncoding   = 16
	cursorEncoding = -239
)

// The messages to a server.
const (
	setPixelFormat = 0
	setEncodings   = 2
	requestUpdate  = 3
	keyEvent       = 4
	pointerEvent   = 5
)

// Connect takes over a connection, whose deadline bounds the handshake. The caller then lifts that.
func Connect(conn net.Conn, password string) (*Client, error) {
	c := &Client{conn: conn, ended: make(chan struct{})}
	c.in.Reader = bufio.NewReaderSize(counted{conn, &c.received}, 32<<10)
	if err := c.authenticate(password); err != nil {
		return nil, err
	}
	if err := c.send([]byte{1}); err != nil { // others may stay connected
		return nil, err
	}
	width, height := c.in.short(), c.in.short()
	c.in.skip(16)
	c.in.skip(c.in.long()) // the desktop's name
	if c.in.err != nil {
		return nil, c.in.err
	} else if min(width, height) == 0 || max(width, height) > largestSide {
		return nil, fmt.Errorf("the screen is %d by %d", width, height)
	}
	c.screen = Screen{width, height, make([]uint32, width*height)}
	// A pixel is 32 bits, little-endian, with 8 each for red, green and blue.
	format := []byte{setPixelFormat, 0, 0, 0, 32, 24, 0, 1, 0, 255, 0, 255, 0, 255, 16, 8, 0, 0, 0, 0}
	encodings := []byte{setEncodings, 0, 0, 4}
	for _, encoding := range []int32{copyEncoding, zrleEncoding, rawEncoding, cursorEncoding} {
		encodings = be.AppendUint32(encodings, uint32(encoding))
	}
	if err := c.send(slices.Concat(format, encodings, c.request(false))); err != nil {
		return nil, err
	}
	go c.receive()
	return c, nil
}

// authenticate refuses a server that asks for no password, since that cannot be one of ours.
func (c *Client) authenticate(password string) error {
	if greeting := c.in.bytes(len(version)); c.in.err == nil && string(greeting) != version {
		return fmt.Errorf("the server greets with %q, and not as RFB 3.8 does", greeting)
	}
	if err := errors.Join(c.in.err, c.send([]byte(version))); err != nil {
		return err
	}
	if offered := c.in.bytes(c.in.byte()); c.in.err == nil && !slices.Contains(offered, vncSecurity) {
		return errors.New("the server takes no password")
	}
	if err := errors.Join(c.in.err, c.send([]byte{vncSecurity})); err != nil {
		return err
	}
	key := make([]byte, des.BlockSize)
	for i := range copy(key, password) {
		key[i] = bits.Reverse8(key[i])
	}
	cipher, _ := des.NewCipher(key) // which is a valid length
	challenge := c.in.bytes(2 * des.BlockSize)
	cipher.Encrypt(challenge, challenge)
	cipher.Encrypt(challenge[des.BlockSize:], challenge[des.BlockSize:])
	if err := errors.Join(c.in.err, c.send(challenge)); err != nil {
		return err
	}
	if c.in.long() != 0 {
		return errors.New("the server refused the password")
	}
	return c.in.err
}

// input remembers its first error, after which it gives zeroes.
type input struct {
	*bufio.Reader
	err error
}

func (in *input) fill(p []byte) {
	if in.err == nil {
		_, in.err = io.ReadFull(in.Reader, p)
	}
}

func (in *input) bytes(n int) []byte {
	p := make([]byte, n)
	in.fill(p)
	return p
}

func (in *input) byte() int {
	if in.err != nil {
		return 0
	}
	b, err := in.ReadByte()
	in.err = err
	return int(b)
}

func (in *input) short() int { return in.byte()<<8 | in.byte() }
func (in *input) long() int  { return in.short()<<16 | in.short() }

func (in *input) skip(n int) {
	if in.err == nil {
		_, in.err = in.Discard(n)
	}
}

func (in *input) fail(problem string) {
	if in.err == nil {
		in.err = errors.New(problem)
	}
}
