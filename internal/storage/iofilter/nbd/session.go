package nbd

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

// What one connection can have under way. Each request counts for at least its share of the bytes.
const (
	mostRequests = 1024
	mostBytes    = 2 * Largest
)

// session is one client's connection. One goroutine reads requests, and workers, started as they are needed, do them.
type session struct {
	conn   net.Conn
	in     *bufio.Reader
	log    *slog.Logger
	export *export
	ended  chan struct{}

	room    *semaphore.Weighted
	idle    chan task
	workers sync.WaitGroup
	// working counts the requests that workers have yet to do.
	working atomic.Int64
	// lone counts the requests that came in a row while there was no other.
	lone int

	// Whoever finds nobody sending sends all that is queued, so that replies share system calls.
	mu             sync.Mutex
	sending        bool
	queued, unused []task
	// headers and vector belong to the sender.
	headers []byte
	vector  net.Buffers
}

// task is a request with its data, and later its outcome.
type task struct {
	request
	data *[]byte
	code errorCode
}

func (t task) weight() int64 { return max(mostBytes/mostRequests, min(int64(t.length), Largest)) }

func newSession(conn net.Conn, log *slog.Logger) *session {
	return &session{
		conn:  conn,
		in:    bufio.NewReaderSize(conn, 64<<10),
		log:   log,
		ended: make(chan struct{}),
		room:  semaphore.NewWeighted(mostBytes),
		idle:  make(chan task),
	}
}

// transmit returns when the client has gone, and all its requests are done.
func (c *session) transmit() error {
	defer c.workers.Wait()
	defer close(c.idle)
	for {
		t, err := c.receive()
		if err != nil {
			_ = c.conn.Close() // so that no worker waits for the client to read
			return err
		} else if t.command == commandDisconnect {
			return nil
		}
		if c.doInline(t) {
			continue
		}
		c.working.Add(1)
		select {
		case c.idle <- t:
		default:
			c.workers.Go(func() {
				for t, more := t, true; more; t, more = <-c.idle {
					t.code = c.do(&t)
					c.working.Add(-1)
					c.reply(t)
				}
			})
		}
	}
}

// doInline does a request in the reader's own goroutine, if the client has long been sending small, quick ones one
// at a time: waking a worker would add a third to their cost. Every so often one still goes to a worker, to show
// whether another comes meanwhile.
func (c *session) doInline(t task) bool {
	const trusted, probe, quick, small = 64, 16, time.Millisecond, 64 << 10
	c.lone++
	if c.working.Load() > 0 || c.in.Buffered() > 0 {
		c.lone = 0
	}
	if c.lone < trusted || c.lone%probe == 0 || t.command == commandFlush || t.flags != 0 || t.length > small {
		return false
	}
	began := time.Now()
	t.code = c.do(&t)
	if time.Since(began) > quick {
		c.lone = 0
	}
	c.reply(t)
	return true
}

func (c *session) receive() (t task, err error) {
	header, err := c.in.Peek(requestSize)
	if err != nil {
		return t, err
	}
	var wellFormed bool
	t.request, wellFormed = decodeRequest(header)
	if !wellFormed {
		return t, protocolError("a request has the wrong magic number")
	} else if t.command == commandWrite && t.length > Largest {
		return t, protocolError(fmt.Sprintf("a write of %d bytes is too large", t.length))
	}
	_, _ = c.in.Discard(requestSize)                     // it has been peeked at
	_ = c.room.Acquire(context.Background(), t.weight()) // which fails only with its context
	if t.command == commandWrite {
		t.data = Buffer(int(t.length))
		_, err = io.ReadFull(c.in, *t.data)
	}
	return t, err
}

func (c *session) do(t *task) (code errorCode) {
	e := c.export
	outside := t.offset > uint64(e.size) || uint64(t.length) > uint64(e.size)-t.offset
	switch {
	case t.command > commandFlush || t.flags&^forceUnitAccess != 0 ||
		t.command == commandRead && (outside || t.length > Largest):
		return codeInvalid
	case t.command == commandWrite && outside:
		return codeNoSpace
	case e.broken.Load():
		return codeIO
	case t.command != commandFlush && t.length == 0:
		return 0
	}
	defer func() {
		if fault := recover(); fault != nil {
			code = c.breakExport(fmt.Errorf("%w: %v\n%s", ErrPanic, fault, debug.Stack()))
		}
	}()
	var err error
	switch t.command {
	case commandRead:
		t.data = Buffer(int(t.length))
		err = e.Read(*t.data, int64(t.offset))
	case commandWrite:
		if err = e.Write(*t.data, int64(t.offset)); err == nil && t.flags&forceUnitAccess != 0 {
			err = e.Flush()
		}
	default:
		err = e.Flush()
	}
	if errors.Is(err, ErrPanic) {
		return c.breakExport(err)
	} else if err != nil && e.lastLogged.Swap(time.Now().Unix()) != time.Now().Unix() {
		c.log.Warn("a request failed", "error", err)
	}
	return codeOf(err)
}

func (c *session) breakExport(err error) errorCode {
	c.export.broken.Store(true)
	c.log.Error("the disk now fails every request", "error", err)
	return codeIO
}

func (c *session) reply(t task) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.queued = append(c.queued, t)
	if c.sending {
		return
	}
	c.sending = true
	for len(c.queued) > 0 {
		batch := c.queued
		c.queued = c.unused[:0]
		c.mu.Unlock()
		c.send(batch)
		c.mu.Lock()
		c.unused = batch
	}
	c.sending = false
}

func (c *session) send(batch []task) {
	c.headers, c.vector = c.headers[:0], c.vector[:0]
	for _, t := range batch {
		c.headers = be.AppendUint64(be.AppendUint32(be.AppendUint32(c.headers, replyMagic), uint32(t.code)), t.cookie)
	}
	for i, t := range batch {
		c.vector = append(c.vector, c.headers[i*replySize:][:replySize])
		if t.command == commandRead && t.code == 0 && t.data != nil {
			c.vector = append(c.vector, *t.data)
		}
	}
	whole := c.vector
	if _, err := c.vector.WriteTo(c.conn); err != nil && !errors.Is(err, net.ErrClosed) {
		_ = c.conn.Close() // which tells the reader
	}
	c.vector = whole
	for _, t := range batch {
		Release(t.data)
		c.room.Release(t.weight())
	}
}
