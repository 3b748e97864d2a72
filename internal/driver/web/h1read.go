package web

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"math"
	"net/http"
	"net/http/httputil"
	"runtime"
	"sync"

	"github.com/valyala/fasthttp"
)

// h1reader is the buffers of one HTTP/1.1 exchange, and reads its reply with fasthttp's parser.
type h1reader struct {
	socket io.Reader
	// received counts the socket's bytes, and err is its error, which the parser would hide.
	received int64
	err      error

	// in is usually small, and is replaced for a header that does not fit.
	in, small *bufio.Reader
	header    fasthttp.ResponseHeader
	scratch   []byte
}

var h1readers = sync.Pool{New: func() any {
	r := new(h1reader)
	r.small = bufio.NewReaderSize(r, 4<<10)
	return r
}}

func borrowReader(socket io.Reader) *h1reader {
	r := h1readers.Get().(*h1reader)
	r.socket, r.received, r.err, r.in = socket, 0, nil, r.small
	r.small.Reset(r)
	r.header.SetNoDefaultContentType(true)
	return r
}

func (r *h1reader) giveBack() {
	r.socket, r.in = nil, nil
	h1readers.Put(r)
}

func (r *h1reader) Read(p []byte) (n int, err error) {
	n, r.err = r.socket.Read(p)
	r.received += int64(n)
	return n, r.err
}

// read reads a reply, and reports whether the connection can be used again.
func (r *h1reader) read(e *Exchange) (reusable bool, err error) {
	if err := r.readHeader(); err != nil {
		return false, err
	}
	e.Status = r.header.StatusCode()
	for _, name := range e.Keep {
		for _, value := range r.header.PeekAll(name) {
			e.Reply = append(e.Reply, Field{name, string(value)})
		}
	}
	const chunked, untilClosed = -1, -2
	switch length := r.header.ContentLength(); {
	case !e.replyHasBody() || e.Status == http.StatusSwitchingProtocols:
	case length == chunked:
		if err = r.stream(e, httputil.NewChunkedReader(r.in), math.MaxInt64); errors.Is(err, io.EOF) {
			err = r.skipTrailer()
		}
	case length == untilClosed:
		if err = r.stream(e, r.in, math.MaxInt64); errors.Is(err, io.EOF) {
			return false, nil
		}
	case length <= r.in.Buffered():
		body, _ := r.in.Peek(length)
		err = e.deliver(body, int64(length))
		_, _ = r.in.Discard(length)
	default:
		err = r.stream(e, r.in, int64(length))
	}
	// Bytes beyond the reply would be taken for the next one.
	return !r.header.ConnectionClose() && r.in.Buffered() == 0 && e.Status != http.StatusSwitchingProtocols, err
}

// errNotHTTP stands in for the parser's errors, which quote the reply and so perhaps a credential.
var errNotHTTP = errors.New("the reply does not start with a valid HTTP/1.1 header")

// readHeader passes over interim replies, within the bound of one header.
func (r *h1reader) readHeader() error {
	for r.received <= 2*largestHeader {
		err := r.header.Read(r.in)
		if err == nil {
			if status := r.header.StatusCode(); status >= http.StatusOK || status == http.StatusSwitchingProtocols {
				return nil
			}
			continue
		}
		if _, small := errors.AsType[*fasthttp.ErrSmallBuffer](err); !small {
			return cmp.Or(r.err, errNotHTTP)
		}
		if r.in != r.small {
			break
		}
		r.in = bufio.NewReaderSize(r.small, largestHeader) // the parser has only peeked, so nothing is lost
	}
	return errHeaderTooLarge
}

// stream delivers a body of up to length bytes. It returns io.EOF if the body ends sooner.
func (r *h1reader) stream(e *Exchange, body io.Reader, length int64) error {
	buffer := chunks.Get().(*chunk)
	defer chunks.Put(buffer)
	for total, reads := int64(0), 1; total < length; reads++ {
		n, err := body.Read(buffer[:min(length-total, int64(len(buffer)))])
		total += int64(n)
		if failed := e.deliver(buffer[:n], total); failed != nil {
			return failed
		}
		if err != nil && total < length {
			return err
		}
		if reads%16 == 0 {
			runtime.Gosched() // a server that never lets the socket run dry must not make other users late
		}
	}
	return nil
}

func (r *h1reader) skipTrailer() error {
	for size := 0; size <= largestHeader; {
		line, err := r.in.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
		if size += len(line); string(line) == "\r\n" || string(line) == "\n" {
			return nil
		}
	}
	return errHeaderTooLarge
}
