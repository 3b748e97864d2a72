package web

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"tilemark/internal/driver"
)

const (
	// frameSize is the protocol's default, which browsers keep too.
	frameSize = 16 << 10
	// receiveWindow is so large that the client never holds a server back.
	receiveWindow = 1 << 30
	defaultWindow = 65535
	lastStreamID  = 1<<31 - 1024
)

// h2conn is an HTTP/2 connection, built on x/net's frame and header codecs.
// Callers write their own requests, and one goroutine reads all replies.
type h2conn struct {
	socket net.Conn
	origin *Origin
	in     io.Reader
	framer *http2.Framer

	// writing guards the fields of this group and the framer's writing half. It is taken before mu.
	writing sync.Mutex
	out     bytes.Buffer
	block   bytes.Buffer
	encoder *hpack.Encoder
	nextID  uint32

	mu      sync.Mutex
	streams []*stream
	// retired connections take no new requests. err is set once the connection is closed.
	retired bool
	err     error
	// window is how much request body the server will take, and streamWindow how much on a new stream.
	window, streamWindow int64
	// widened, if not nil, is closed when either grows.
	widened chan struct{}
}

// stream is an exchange under way.
type stream struct {
	id       uint32
	exchange *Exchange
	call     *call
	// unsent is the rest of the request's body, and window how much of it the server will take.
	unsent []byte
	window int64
	// received counts the body's bytes, of which credited were given back to the
	// server's window. declared is the Content-Length, or -1.
	received, credited, declared int64
}

// call is the streams that one caller waits for. h2conn.mu guards it.
type call struct {
	open       int
	err        error
	unanswered []*Exchange
	done       chan struct{}
}

func newH2conn(socket net.Conn, origin *Origin) *h2conn {
	c := &h2conn{socket: socket, origin: origin, nextID: 1, window: defaultWindow, streamWindow: defaultWindow}
	c.in = socket
	if origin.TLS == nil {
		c.in = bufio.NewReader(socket) // TLS has a buffer of its own
	}
	c.framer = http2.NewFramer(&c.out, c.in)
	c.framer.SetMaxReadFrameSize(frameSize)
	c.encoder = hpack.NewEncoder(&c.block)
	// The preface leaves with the first request. Frames written to a buffer cannot fail.
	c.out.WriteString(http2.ClientPreface)
	_ = c.framer.WriteSettings(
		http2.Setting{ID: http2.SettingEnablePush, Val: 0},
		http2.Setting{ID: http2.SettingInitialWindowSize, Val: receiveWindow},
	)
	_ = c.framer.WriteWindowUpdate(0, receiveWindow-defaultWindow)
	go newH2reader(c).run()
	return c
}

func (c *h2conn) usable() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.retired
}

// do runs exchanges to their end, and returns those that the server left unanswered.
func (c *h2conn) do(ctx context.Context, deadline time.Time, exchanges []*Exchange) ([]*Exchange, error) {
	k := &call{done: make(chan struct{})}
	widened := c.send(k, exchanges, deadline)
	timeout := time.NewTimer(time.Until(deadline))
	defer timeout.Stop()
	for {
		var err error
		select {
		case <-widened:
			widened = c.send(k, nil, deadline)
			continue
		case <-k.done:
			if k.err == nil {
				return k.unanswered, nil
			}
			err = k.err
		case <-timeout.C:
			err = driver.ErrTimeout
		case <-ctx.Done():
			err = ctx.Err()
		}
		c.cancel(k)
		return nil, err
	}
}

// cancel resets what is left of a call. Its sinks are not written to afterwards.
func (c *h2conn) cancel(k *call) {
	var ids []uint32
	c.mu.Lock()
	c.streams = slices.DeleteFunc(c.streams, func(s *stream) bool {
		if s.call == k {
			ids = append(ids, s.id)
		}
		return s.call == k
	})
	c.mu.Unlock()
	c.reset(ids...)
	c.closeIfDrained()
}

// finish ends a stream, with or without an error. It needs c.mu held.
func (c *h2conn) finish(s *stream, err error) {
	c.streams = slices.DeleteFunc(c.streams, func(other *stream) bool { return other == s })
	k := s.call
	if k.err != nil {
		return
	}
	if errors.Is(err, errUnanswered) {
		k.unanswered = append(k.unanswered, s.exchange)
	} else {
		k.err = err
	}
	k.open--
	if k.open == 0 || k.err != nil {
		close(k.done)
	}
}

// markUnprocessed ends a stream that the server did not process, so that it is sent again. It needs c.mu held.
func (c *h2conn) markUnprocessed(s *stream, why error) {
	if s.exchange.Status != 0 { // the server had begun to answer, whatever it says now
		c.finish(s, why)
		return
	}
	s.exchange.unprocessed = why
	c.finish(s, errUnanswered)
}

// retire keeps new requests off the connection.
func (c *h2conn) retire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.retired = true
}

// find returns a stream that is under way, or nil. It needs c.mu held.
func (c *h2conn) find(id uint32) *stream {
	for _, s := range c.streams {
		if s.id == id {
			return s
		}
	}
	return nil
}

// fail closes the connection, and ends every stream with the error.
func (c *h2conn) fail(err error) {
	if isEOF(err) {
		err = errClosedEarly
	}
	c.mu.Lock()
	first := c.err == nil
	if first {
		c.retired, c.err = true, err
	}
	for len(c.streams) > 0 {
		c.finish(c.streams[0], c.err)
	}
	c.mu.Unlock()
	if first {
		closeSocket(c.socket)
	}
}

// closeIfDrained closes a retired connection once its last stream has ended.
func (c *h2conn) closeIfDrained() {
	c.mu.Lock()
	spent := c.retired && len(c.streams) == 0
	c.mu.Unlock()
	if spent {
		c.fail(net.ErrClosed)
	}
}

var errClosedEarly = errors.New("the server closed the connection before the reply was complete")

func isEOF(err error) bool { return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) }

// closeSocket closes without TLS's parting message, which could block on a server that has stopped reading.
func closeSocket(socket net.Conn) {
	if secure, ok := socket.(*tls.Conn); ok {
		socket = secure.NetConn()
	}
	socket.Close()
}
