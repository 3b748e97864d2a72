package web

import (
	"encoding/binary"
	"net"
)

// recordHeader is the length of a TLS record's header: its type, a version, and the length of the rest.
const recordHeader = 5

func recordLength(header []byte) int { return recordHeader + int(binary.BigEndian.Uint16(header[3:])) }

// tlsInput buffers the TLS records that a socket receives. It waits with a small buffer of its own, which takes most
// replies, and borrows a large one only while more is arriving.
type tlsInput struct {
	net.Conn
	// unread lies in borrowed, or in own if that is nil.
	unread   []byte
	borrowed *chunk
	own      []byte
	// left is how much of the present record Read has yet to pass on.
	left int
}

func newTLSInput(socket net.Conn) *tlsInput { return &tlsInput{Conn: socket, own: make([]byte, 2<<10)} }

// fill reads until so many bytes are unread, which must fit in a chunk. It may overwrite those that were read before.
func (in *tlsInput) fill(wanted int) error {
	for len(in.unread) < wanted {
		buffer, spent := in.own, in.borrowed
		if wanted > len(in.own) || in.borrowed != nil && len(in.unread) > 0 {
			if in.borrowed == nil {
				in.borrowed = chunks.Get().(*chunk)
			}
			buffer = in.borrowed[:]
		} else if spent != nil {
			in.borrowed = nil
			chunks.Put(spent)
		}
		in.unread = buffer[:copy(buffer, in.unread)]
		n, err := in.Conn.Read(buffer[len(in.unread):])
		in.unread = buffer[:len(in.unread)+n]
		if err != nil && len(in.unread) < wanted {
			return err
		}
	}
	return nil
}

// Read is for crypto/tls. It stops at the end of each record, so that what follows the handshake stays here.
func (in *tlsInput) Read(p []byte) (int, error) {
	if in.left == 0 {
		if err := in.fill(recordHeader); err != nil {
			return 0, err
		}
		in.left = recordLength(in.unread)
	}
	if err := in.fill(1); err != nil {
		return 0, err
	}
	n := copy(p, in.unread[:min(in.left, len(in.unread))])
	in.unread = in.unread[n:]
	in.left -= n
	return n, nil
}
