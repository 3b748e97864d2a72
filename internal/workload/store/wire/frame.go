package wire

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"
)

// Frame is a call or a reply on the Direct service. It is sent as the code in 16 bits, the
// message's length in 32, both big-endian, and the message.
type Frame struct {
	// Code is a call's Procedure, or a reply's status.
	Code    uint16
	Message []byte
}

const (
	frameHeader = 6
	// LargestMessage is above any call or reply.
	LargestMessage = 256 << 10
)

// ErrTooLarge is returned for a frame that claims more than LargestMessage. Nothing after it can be read.
var ErrTooLarge = errors.New("a frame is too large")

// Append adds the frame to what is to be sent.
func (f Frame) Append(out []byte) []byte {
	out = binary.BigEndian.AppendUint16(out, f.Code)
	out = binary.BigEndian.AppendUint32(out, uint32(len(f.Message)))
	return append(out, f.Message...)
}

// Read replaces the frame with the next one, reusing its memory.
func (f *Frame) Read(r io.Reader) error {
	header := slices.Grow(f.Message[:0], frameHeader)[:frameHeader]
	if _, err := io.ReadFull(r, header); err != nil {
		return err
	}
	length := binary.BigEndian.Uint32(header[2:])
	if length > LargestMessage {
		return ErrTooLarge
	}
	f.Code = binary.BigEndian.Uint16(header)
	f.Message = slices.Grow(header[:0], int(length))[:length]
	_, err := io.ReadFull(r, f.Message)
	return err
}
