package web

import (
	"bufio"
	"errors"
	"io"
	"math"
	"net/http"
	"runtime"
	"sync"
)

// h1reader is the buffers of one HTTP/1.1 exchange, and reads its reply.
type h1reader struct {
	socket io.Reader
	in     *bufio.Reader
	// received counts the socket's bytes, reads the calls that got them, and delivered the body's bytes.
	received, delivered int64
	reads               int
	// room is how many more bytes the header, a chunk's line or the trailer may have.
	room int
	// long holds a line that does not lie whole in the read buffer, and scratch the request.
	long, scratch []byte
}

var h1readers = sync.Pool{New: func() any {
	r := new(h1reader)
	r.in = bufio.NewReaderSize(r, 4<<10)
	return r
}}

func borrowReader(socket io.Reader) *h1reader {
	r := h1readers.Get().(*h1reader)
	r.socket, r.received, r.delivered, r.reads = socket, 0, 0, 0
	r.in.Reset(r)
	return r
}

func (r *h1reader) release() {
	r.socket = nil
	h1readers.Put(r)
}

func (r *h1reader) Read(p []byte) (int, error) {
	r.reads++
	if r.reads%16 == 0 {
		runtime.Gosched() // a server that never lets the socket run dry must not make other users late
	}
	n, err := r.socket.Read(p)
	r.received += int64(n)
	return n, err
}

// read reads a reply, and reports whether the connection can be used again.
func (r *h1reader) read(e *Exchange) (reusable bool, err error) {
	h, err := r.readHeader(e)
	switch {
	case err != nil || e.Status == http.StatusSwitchingProtocols:
		return false, err
	case !e.replyHasBody():
	case h.chunked:
		err = r.readChunks(e)
	case h.badLength && !h.coded:
		return false, errBadLength
	case h.length < 0 || h.coded:
		err = r.stream(e, math.MaxInt64)
		if errors.Is(err, io.EOF) {
			err = nil
		}
		return false, err
	default:
		err = r.stream(e, h.length)
	}
	// Bytes beyond the reply would be taken for the next one.
	return !h.closes() && r.in.Buffered() == 0, err
}

// stream delivers so many more bytes of the body. It returns io.EOF if the body ends sooner.
func (r *h1reader) stream(e *Exchange, length int64) error {
	if length <= int64(r.in.Buffered()) {
		part, _ := r.in.Peek(int(length))
		_, _ = r.in.Discard(len(part))
		r.delivered += length
		return e.deliver(part, r.delivered)
	}
	buffer := chunks.Get().(*chunk)
	defer chunks.Put(buffer)
	for length > 0 {
		n, err := r.in.Read(buffer[:min(length, int64(len(buffer)))])
		length -= int64(n)
		r.delivered += int64(n)
		if failed := e.deliver(buffer[:n], r.delivered); failed != nil {
			return failed
		}
		if err != nil && length > 0 {
			return err
		}
	}
	return nil
}

var errBadChunk = errors.New("the reply's body is not in valid chunks")

// readChunks delivers a chunked body, whose lines may end in a bare LF too.
func (r *h1reader) readChunks(e *Exchange) error {
	for {
		r.room = largestHeader
		line, err := r.readLine()
		if err != nil {
			return err
		}
		size, digits := leadingNumber(trim(line), 16)
		if digits == 0 {
			return errBadChunk
		}
		if size == 0 {
			return r.skipTrailer()
		}
		if err := r.stream(e, size); err != nil {
			return err
		}
		line, err = r.readLine()
		if err != nil {
			return err
		}
		if len(trim(line)) > 0 {
			return errBadChunk
		}
	}
}

func (r *h1reader) skipTrailer() error {
	for {
		line, err := r.readLine()
		if err != nil || len(line) == 0 {
			return err
		}
	}
}
