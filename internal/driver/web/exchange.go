// Package web is the driver's HTTP client. Each user owns its connection, and
// bodies stream through shared buffers, which makes a request several times
// cheaper than with net/http and an idle user several times smaller.
package web

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"sync"

	"github.com/dustin/go-humanize"

	"tilemark/internal/driver"
	"tilemark/internal/record"
)

// Field is a header field. Its name is in lower case.
type Field struct{ Name, Value string }

// Exchange is one request and its reply.
type Exchange struct {
	Method string
	// Target is the path and query, already escaped.
	Target string
	// Authority, if not empty, replaces the origin's.
	Authority string
	Header    []Field
	Body      []byte

	// Sink receives the reply's body, or is nil to drop it. An error from it ends the exchange.
	Sink io.Writer
	// Largest, if not zero, bounds the reply's body.
	Largest int64
	// Keep names the reply's header fields that are wanted.
	Keep []string
	// KeepAll keeps every one.
	KeepAll bool

	// Status and Reply are set once the reply's header has come, before any of its body.
	Status int
	Reply  []Field

	// unprocessed is why the request went unanswered, if it is certain that the server acted on none of it.
	unprocessed error
}

// The fields that name a body's codings. Keeping the first keeps the second too, for each coding but "chunked".
const (
	ContentEncoding = "content-encoding"
	TransferCoding  = "transfer-coding"
)

// Field returns the value of the first kept field of a name.
func (e *Exchange) Field(name string) (string, bool) {
	for _, f := range e.Reply {
		if f.Name == name {
			return f.Value, true
		}
	}
	return "", false
}

// deliver passes on part of the body, which brings it to total bytes.
func (e *Exchange) deliver(part []byte, total int64) (err error) {
	if e.Largest > 0 && total > e.Largest {
		return TooLarge(e.Largest)
	}
	if e.Sink != nil {
		_, err = e.Sink.Write(part)
	}
	return err
}

// ErrTooLarge is behind every error of TooLarge.
var ErrTooLarge = errors.New("the reply's body is over the limit")

// TooLarge returns the failure of a reply whose body is over a limit.
func TooLarge(limit int64) error {
	return driver.Failf(record.BadContent, "%w of %s", ErrTooLarge, humanize.IBytes(uint64(limit)))
}

// declaresLength reports whether the request needs a Content-Length, which some servers want even for no body.
func (e *Exchange) declaresLength() bool {
	return len(e.Body) > 0 || e.Method == http.MethodPost || e.Method == http.MethodPut || e.Method == http.MethodPatch
}

// largestHeader bounds a reply's header, so that an endless one cannot fill memory. It is curl's bound.
const largestHeader = 300 << 10

var errHeaderTooLarge = driver.Failf(record.BadContent, "the reply's header is over %d KiB", largestHeader>>10)

// errUnanswered marks a request that provably did not reach the server's application whole.
// It may be sent again if that is harmless, or if the exchange is marked as unprocessed.
var errUnanswered = errors.New("the server closed the connection without answering")

func (e *Exchange) isSafe() bool { return e.Method == http.MethodGet || e.Method == http.MethodHead }

func (e *Exchange) replyHasBody() bool {
	return e.Method != http.MethodHead && e.Status != http.StatusNoContent && e.Status != http.StatusNotModified
}

// Buffer is a Sink that keeps a body, up to a limit.
type Buffer struct {
	Limit int
	body  bytes.Buffer
}

// Write implements io.Writer.
func (b *Buffer) Write(p []byte) (int, error) {
	if b.body.Len()+len(p) > b.Limit {
		return 0, TooLarge(int64(b.Limit))
	}
	return b.body.Write(p)
}

// Bytes returns the body so far.
func (b *Buffer) Bytes() []byte { return b.body.Bytes() }

// chunk is a buffer that a connection borrows only while bytes are arriving.
type chunk [64 << 10]byte

var chunks = sync.Pool{New: func() any { return new(chunk) }}
