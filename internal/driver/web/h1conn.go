package web

import (
	"cmp"
	"context"
	"errors"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"tilemark/internal/driver"
)

// h1conn is an HTTP/1.1 connection. It holds no buffer between exchanges.
type h1conn struct {
	socket net.Conn
	origin *Origin
	closed bool
	// used is when the connection last finished an exchange or was opened.
	used time.Time
	// watched is the context whose end closes the socket, until unwatch is called.
	watched context.Context
	unwatch func() bool
}

func newH1conn(socket net.Conn, origin *Origin) *h1conn {
	return &h1conn{socket: socket, origin: origin, used: time.Now()}
}

// For so long after a reply, a connection is trusted without a look. A GET that meets
// an orderly close can be sent again, and no server's idle timeout is shorter than its time.
const (
	freshForAny = 200 * time.Microsecond
	freshForGet = 50 * time.Millisecond
)

// ready sets the deadline of the next exchange, or closes a connection that the server has given up.
func (c *h1conn) ready(deadline time.Time, next *Exchange) bool {
	fresh := freshForAny
	if next != nil && next.isSafe() {
		fresh = freshForGet
	}
	if c.closed || c.socket.SetDeadline(deadline) != nil || time.Since(c.used) > fresh && !driver.StillOpen(c.socket) {
		c.close()
	}
	return !c.closed
}

func (c *h1conn) close() {
	if !c.closed {
		closeSocket(c.socket)
	}
	if c.closed = true; c.unwatch != nil {
		c.unwatch()
	}
}

// watch has the end of ctx close the socket. A step has one context, so this costs an exchange nothing.
func (c *h1conn) watch(ctx context.Context) {
	if ctx == c.watched {
		return
	}
	if c.unwatch != nil {
		c.unwatch()
	}
	socket := c.socket
	c.watched, c.unwatch = ctx, context.AfterFunc(ctx, func() { closeSocket(socket) })
}

// do runs one exchange, within the deadline that the socket already has.
func (c *h1conn) do(ctx context.Context, e *Exchange) error {
	c.watch(ctx)
	e.Status, e.Reply, e.unsent = 0, e.Reply[:0], false
	r := borrowReader(c.socket)
	defer r.giveBack()
	reusable, err := c.write(e, &r.scratch)
	if err == nil {
		var kept bool
		kept, err = r.read(e)
		reusable = reusable && kept
	}
	switch {
	case err == nil:
	case ctx.Err() != nil:
		err = ctx.Err()
	case errors.Is(err, os.ErrDeadlineExceeded):
		err = driver.ErrTimeout
	case isEOF(err) && r.received == 0 && driver.Undelivered(c.socket):
		err = errUnanswered
	case isEOF(err):
		err = errClosedEarly
	}
	if c.used = time.Now(); err != nil || !reusable {
		c.close()
	}
	return err
}

// inlineBody is the largest body that is copied, so as to leave with its header.
const inlineBody = 8 << 10

// write sends the request, and reports whether it lets the connection be used again.
func (c *h1conn) write(e *Exchange, scratch *[]byte) (reusable bool, err error) {
	out := append(append((*scratch)[:0], e.Method...), ' ')
	out = append(append(out, e.Target...), " HTTP/1.1\r\nHost: "...)
	out = append(append(out, cmp.Or(e.Authority, c.origin.Authority)...), "\r\n"...)
	reusable = true
	for _, f := range e.Header {
		out = append(append(append(appendCapitalised(out, f.Name), ": "...), f.Value...), "\r\n"...)
		reusable = reusable && (f.Name != "connection" || !strings.EqualFold(f.Value, "close"))
	}
	if e.declaresLength() {
		out = append(strconv.AppendInt(append(out, "Content-Length: "...), int64(len(e.Body)), 10), "\r\n"...)
	}
	out, rest := append(out, "\r\n"...), e.Body
	if len(rest) <= inlineBody {
		out, rest = append(out, rest...), nil
	}
	*scratch = out
	if _, err = c.socket.Write(out); err == nil && len(rest) > 0 {
		_, err = c.socket.Write(rest)
	}
	return reusable, err
}

// appendCapitalised writes a name as in "Content-Type". Case should not matter, but to some servers it does.
func appendCapitalised(out []byte, name string) []byte {
	for i := range len(name) {
		letter := name[i]
		if (i == 0 || name[i-1] == '-') && 'a' <= letter && letter <= 'z' {
			letter -= 'a' - 'A'
		}
		out = append(out, letter)
	}
	return out
}
