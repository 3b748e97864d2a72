package web

import (
	"bytes"
	"cmp"
	"errors"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"tilemark/internal/driver"
)

// Frames and header fields are written to buffers, which cannot fail. Errors come from flush.

// controlTimeout bounds the writing of a frame that belongs to no request.
const controlTimeout = time.Second

// send opens streams for new exchanges, and writes as much of the call's bodies
// as the server will take. If some is left, it returns a channel to wait on.
func (c *h2conn) send(k *call, exchanges []*Exchange, deadline time.Time) (widened <-chan struct{}) {
	c.writing.Lock()
	defer c.writing.Unlock()
	c.mu.Lock()
	k.open += len(exchanges)
	for _, e := range exchanges {
		e.Status, e.Reply, e.unprocessed = 0, e.Reply[:0], nil
		s := &stream{id: c.nextID, exchange: e, call: k, unsent: e.Body, window: c.streamWindow, declared: -1}
		if c.retired {
			c.markUnprocessed(s, errUnanswered)
			continue
		}
		c.streams = append(c.streams, s)
		c.nextID += 2
		c.writeHeader(s)
	}
	c.retired = c.retired || c.nextID > lastStreamID
	for _, s := range c.streams {
		if s.call == k && !c.writeBody(s) {
			if c.widened == nil {
				c.widened = make(chan struct{})
			}
			widened = c.widened
		}
	}
	c.mu.Unlock()
	c.flush(deadline)
	return widened
}

func (c *h2conn) writeHeader(s *stream) {
	e := s.exchange
	c.block.Reset()
	put := func(name, value string) { _ = c.encoder.WriteField(hpack.HeaderField{Name: name, Value: value}) }
	put(":method", e.Method)
	put(":scheme", c.origin.Scheme())
	put(":authority", cmp.Or(e.Authority, c.origin.Authority))
	// Paths seldom repeat, so they are kept out of the compression tables at both ends.
	_ = c.encoder.WriteField(hpack.HeaderField{Name: ":path", Value: e.Target, Sensitive: true})
	for _, f := range e.Header {
		if f.Name != "connection" && f.Name != "keep-alive" && f.Name != "proxy-connection" { // which HTTP/2 forbids
			put(f.Name, f.Value)
		}
	}
	if e.declaresLength() {
		put("content-length", strconv.Itoa(len(e.Body)))
	}
	first := c.block.Next(frameSize)
	_ = c.framer.WriteHeaders(http2.HeadersFrameParam{
		StreamID: s.id, BlockFragment: first, EndStream: len(e.Body) == 0, EndHeaders: c.block.Len() == 0,
	})
	for c.block.Len() > 0 {
		more := c.block.Next(frameSize)
		_ = c.framer.WriteContinuation(s.id, c.block.Len() == 0, more)
	}
}

// writeBody reports whether the whole body has now been written.
func (c *h2conn) writeBody(s *stream) bool {
	for len(s.unsent) > 0 {
		n := min(int64(len(s.unsent)), frameSize, s.window, c.window)
		if n <= 0 {
			return false
		}
		_ = c.framer.WriteData(s.id, n == int64(len(s.unsent)), s.unsent[:n])
		s.unsent = s.unsent[n:]
		s.window -= n
		c.window -= n
	}
	return true
}

// flush needs c.writing held, and c.mu not.
func (c *h2conn) flush(deadline time.Time) {
	if c.out.Len() == 0 {
		return
	}
	err := driver.SetStallDeadline(c.socket, deadline)
	if err == nil {
		_, err = c.socket.Write(c.out.Bytes())
	}
	c.out.Reset()
	if c.out.Cap() > frameSize {
		c.out = bytes.Buffer{}
	}
	switch {
	case errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET):
		// The server has gone. The reader ends the streams, after any replies or GOAWAY that came first.
		c.retire()
	case err != nil:
		c.fail(err)
	}
}

// control writes frames of the connection's own.
func (c *h2conn) control(write func()) {
	c.writing.Lock()
	defer c.writing.Unlock()
	write()
	c.flush(time.Now().Add(controlTimeout))
}

// reset tells the server that streams are no longer wanted.
func (c *h2conn) reset(ids ...uint32) {
	if len(ids) > 0 {
		c.control(func() {
			for _, id := range ids {
				_ = c.framer.WriteRSTStream(id, http2.ErrCodeCancel)
			}
		})
	}
}
