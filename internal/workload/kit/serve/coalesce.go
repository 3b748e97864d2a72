package serve

import (
	"errors"
	"net"
	"sync"
	"time"
)

// coalescingConn is a connection that sends a burst of writes as one piece, as production servers do.
// net/http would send a reply's header, its body and each half of an HTTP/2 frame apart, at three times
// the system calls. No timer is involved: a goroutine that is scheduled after the writer does the send.
type coalescingConn struct {
	net.Conn
	mu sync.Mutex
	// pending is a buffer from the pool, held only while it has data. err is the first failure to send.
	pending *[]byte
	err     error
}

// largestBurst is four TLS records.
const largestBurst = 66 << 10

var bursts = sync.Pool{New: func() any { return new([]byte) }}

func (g *coalescingConn) Write(p []byte) (int, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.pending != nil && len(*g.pending)+len(p) > largestBurst {
		g.send()
	}
	if g.err != nil {
		return 0, g.err
	}
	if g.pending == nil {
		g.pending = bursts.Get().(*[]byte)
		go g.flush() // the next Write or Close returns its error
	}
	*g.pending = append(*g.pending, p...)
	return len(p), nil
}

// send writes out what is pending. The caller must hold g.mu.
func (g *coalescingConn) send() {
	if g.pending == nil {
		return
	}
	_, g.err = g.Conn.Write(*g.pending)
	*g.pending = (*g.pending)[:0]
	bursts.Put(g.pending)
	g.pending = nil
}

func (g *coalescingConn) flush() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.send()
	return g.err
}

// SetWriteDeadline first sends what is pending if the deadline has passed, which is how TLS stops further writes.
func (g *coalescingConn) SetWriteDeadline(t time.Time) error {
	if !t.IsZero() && time.Until(t) <= 0 {
		return errors.Join(g.flush(), g.Conn.SetWriteDeadline(t))
	}
	return g.Conn.SetWriteDeadline(t)
}

// Close gives what is pending a second to leave.
func (g *coalescingConn) Close() error {
	return errors.Join(g.Conn.SetWriteDeadline(time.Now().Add(time.Second)), g.flush(), g.Conn.Close())
}
