// Package rfb is a VNC client without a window: it sends keys and clicks, and keeps the screen in a frame buffer of
// its own.
package rfb

import (
	"context"
	"fmt"
	"image"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// Client is one connection. As any viewer does, it asks for the next update as soon as one begins to arrive.
type Client struct {
	conn     net.Conn
	in       input
	zrle     zrle
	received atomic.Int64
	sending  sync.Mutex

	// mu is held while an update is drawn.
	mu      sync.Mutex
	screen  Screen
	watcher *watcher
	// ended is closed once err says why.
	ended chan struct{}
	err   error
}

type watcher struct {
	satisfied func(*Screen) bool
	at        chan time.Time
}

type counted struct {
	io.Reader
	bytes *atomic.Int64
}

func (c counted) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.bytes.Add(int64(n))
	return n, err
}

// Received returns the bytes that the server has sent.
func (c *Client) Received() int64 { return c.received.Load() }

// Close ends the connection.
func (c *Client) Close() {
	_ = c.conn.Close()
	<-c.ended
}

// Err is nil while the connection lasts.
func (c *Client) Err() error {
	select {
	case <-c.ended:
		return c.err
	default:
		return nil
	}
}

func (c *Client) send(message []byte) error {
	c.sending.Lock()
	defer c.sending.Unlock()
	_, err := c.conn.Write(message)
	return err
}

func (c *Client) request(changesOnly bool) []byte {
	var incremental byte
	if changesOnly {
		incremental = 1
	}
	message := []byte{requestUpdate, incremental, 0, 0, 0, 0}
	return be.AppendUint16(be.AppendUint16(message, uint16(c.screen.Width)), uint16(c.screen.Height))
}

// Look calls a function with the screen, which it must not keep.
func (c *Client) Look(at func(*Screen)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	at(&c.screen)
}

// Await sends some input, and returns when the screen, as it is now or after an update, satisfies a function.
// It returns the time at which that update ended.
func (c *Client) Await(ctx context.Context, input Input, satisfied func(*Screen) bool) (time.Time, error) {
	w := &watcher{satisfied, make(chan time.Time, 1)}
	// A server that hangs within an update, or takes no input, can be left only by hanging up.
	stopHangUp := context.AfterFunc(ctx, func() { _ = c.conn.Close() })
	err := c.send(input)
	c.Look(func(*Screen) {
		c.watcher = w
		c.notifyWatcher()
	})
	stopHangUp()
	if err != nil {
		return time.Time{}, err
	}
	select {
	case at := <-w.at:
		return at, nil
	case <-c.ended:
		return time.Time{}, c.err
	case <-ctx.Done():
	}
	if !c.mu.TryLock() {
		defer time.AfterFunc(time.Second, func() { _ = c.conn.Close() }).Stop()
		c.mu.Lock()
	}
	defer c.mu.Unlock()
	c.watcher = nil
	return time.Time{}, ctx.Err()
}

func (c *Client) notifyWatcher() {
	if w := c.watcher; w != nil && w.satisfied(&c.screen) {
		c.watcher = nil
		w.at <- time.Now()
	}
}

func (c *Client) receive() {
	const update, bell, clipboard = 0, 2, 3
	for in := &c.in; in.err == nil; {
		switch kind := in.byte(); {
		case in.err != nil, kind == bell:
		case kind == update:
			in.skip(1)
			if err := c.send(c.request(true)); err != nil {
				in.err = err
			}
			c.draw(in.short())
		case kind == clipboard:
			in.skip(3)
			in.skip(in.long())
		default:
			in.fail(fmt.Sprint("the server sent a message of the unknown type ", kind))
		}
	}
	c.err = fmt.Errorf("the display's connection ended: %w", c.in.err)
	_ = c.conn.Close()
	close(c.ended)
}

func (c *Client) draw(rectangles int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	in, s := &c.in, &c.screen
	for ; rectangles > 0 && in.err == nil; rectangles-- {
		x, y, width, height, encoding := in.short(), in.short(), in.short(), in.short(), int32(in.long())
		r := image.Rect(x, y, x+width, y+height)
		switch {
		case encoding == cursorEncoding:
			in.skip(4*width*height + (width+7)/8*height)
		case !s.holds(r):
			in.fail("the server drew outside the screen")
		case encoding == zrleEncoding:
			c.zrle.draw(in, s, r)
		case encoding == rawEncoding:
			s.drawRaw(in, r)
		case encoding == copyEncoding:
			if from := image.Pt(in.short(), in.short()); s.holds(image.Rectangle{from, from.Add(r.Size())}) {
				s.move(from, r)
			} else {
				in.fail("the server copied from outside the screen")
			}
		default:
			in.fail(fmt.Sprint("the server used the encoding ", encoding))
		}
	}
	if in.err == nil {
		c.notifyWatcher()
	}
}
