package web

import (
	"encoding/binary"
	"net"

	"tilemark/internal/driver"
)

// recordHeader is the length of a TLS record's header: its type, a version, and the length of the rest.
const recordHeader = 5

func recordLength(header []byte) int { return recordHeader + int(binary.BigEndian.Uint16(header[3:])) }

// tlsInput buffers the TLS records that a socket receives. It borrows a buffer only while they are arriving.
type tlsInput struct {
	net.Conn
	// unread lies in borrowed, or in own if that is nil.
	unread   []byte
	borrowed *chunk
	// own is a small buffer, made only for a socket that cannot wait without one.
	own []byte
	// left is how much of the present record Read has yet to pass on.
	left int
}

// Lend implements driver.Lender.
func (in *tlsInput) Lend() []byte {
	if in.borrowed == nil {
		in.borrowed = chunks.Get().(*chunk)
	}
	return in.borrowed[:]
}

// Reclaim implements driver.Lender.
func (in *tlsInput) Reclaim() {
	if in.borrowed != nil {
		chunks.Put(in.borrowed)
		in.borrowed = nil
	}
}

// fill reads until so many bytes are unread, which must fit in a chunk. It may overwrite those that were read before.
func (in *tlsInput) fill(wanted int) (err error) {
	for len(in.unread) < wanted && err == nil {
		if len(in.unread) == 0 {
			err = in.await()
			continue
		}
		buffer := in.Lend()
		kept := copy(buffer, in.unread)
		var n int
		n, err = in.Conn.Read(buffer[kept:])
		in.unread = buffer[:kept+n]
	}
	if len(in.unread) < wanted {
		return err
	}
	return nil
}

// await reads when nothing is unread, and so may wait for long.
func (in *tlsInput) await() error {
	in.unread = nil
	if socket, ok := in.Conn.(driver.BorrowingReader); ok {
		n, err := socket.ReadBorrowing(in)
		if n > 0 {
			in.unread = in.borrowed[:n]
		}
		return err
	}
	in.Reclaim()
	if in.own == nil {
		in.own = make([]byte, 2<<10)
	}
	n, err := in.Conn.Read(in.own)
	in.unread = in.own[:n]
	return err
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
