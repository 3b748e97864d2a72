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
	Header []Field
	Body   []byte

	// Sink receives the reply's body, or is nil to drop it. An error from it ends the exchange.
	Sink io.Writer
	// Status is the reply's status, once its header has come.
	Status int
}

// largestHeader bounds a reply's header, so that an endless one cannot fill memory.
const largestHeader = 64 << 10

var errHeaderTooLarge = driver.Failf(record.BadContent, "the reply's header is over %d KiB", largestHeader>>10)

// errUnanswered marks a request that the server had not begun to answer when it
// closed a connection in good order. It may be sent again if that is harmless.
var errUnanswered = errors.New("the server closed the connection without answering")

func (e *Exchange) repeatable() bool {
	return e.Method == http.MethodGet || e.Method == http.MethodHead
}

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
		return 0, driver.Failf(record.BadContent, "the reply's body is over %d KiB", b.Limit>>10)
	}
	return b.body.Write(p)
}

// Bytes returns the body so far.
func (b *Buffer) Bytes() []byte { return b.body.Bytes() }

// chunk is a buffer that a connection borrows only while bytes are arriving.
type chunk [16 << 10]byte

var chunks = sync.Pool{New: func() any { return new(chunk) }}
