package web

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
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

// For this long after a reply, a connection is reused without a check that it is still open. A GET gets longer:
// it can be sent again if it meets an orderly close, and no server's idle timeout is shorter than freshForGet.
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
	c.closed = true
	if c.unwatch != nil {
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
	e.Status, e.Reply, e.unprocessed = 0, e.Reply[:0], nil
	r := borrowReader(c.socket)
	defer r.release()
	rest, reusable := c.format(e, &r.scratch)
	var kept bool
	written, err := c.socket.Write(r.scratch)
	switch {
	case err != nil:
		_, err = r.read(e) // a server may have answered before it closed
	case len(rest) == 0:
		kept, err = r.read(e)
	default:
		var uploaded int
		uploaded, kept, err = c.upload(r, e, rest)
		written += uploaded
	}
	switch {
	case err == nil:
	case ctx.Err() != nil:
		err = ctx.Err()
	case errors.Is(err, os.ErrDeadlineExceeded):
		err = driver.ErrTimeout
	case isEOF(err) && r.received == 0:
		err = c.explainClose(e, written)
	case isEOF(err):
		err = errClosedEarly
	}
	c.used = time.Now()
	if err != nil || !reusable || !kept {
		c.close()
	}
	return err
}

// explainClose returns the outcome of a request to which the server's only answer was an orderly close.
func (c *h1conn) explainClose(e *Exchange, written int) error {
	switch unacknowledged := driver.Unacknowledged(c.socket); {
	case unacknowledged == 0 && written > 0:
		return errClosedEarly
	case unacknowledged >= written:
		e.unprocessed = errUnanswered // it had closed before the first byte came
	}
	return errUnanswered
}

// upload sends a large body while it reads the reply, since a server may answer without taking it all. As in curl,
// the rest is sent only after a success that leaves the connection open.
func (c *h1conn) upload(r *h1reader, e *Exchange, body []byte) (written int, reusable bool, err error) {
	type outcome struct {
		written int
		err     error
	}
	done := make(chan outcome, 1)
	go func() {
		written, err := c.socket.Write(body)
		done <- outcome{written, err}
	}()
	reusable, err = r.read(e)
	wanted := err == nil && reusable && e.Status < http.StatusMultipleChoices
	if !wanted {
		_ = c.socket.SetWriteDeadline(time.Now()) // if this fails, the socket is closed, which also ends the write
	}
	sent := <-done
	if wanted && errors.Is(sent.err, os.ErrDeadlineExceeded) {
		err = sent.err
	}
	return sent.written, reusable && sent.err == nil, err
}

// inlineBody is the largest body that is copied, so as to leave with its header. Any socket takes that much at once.
const inlineBody = 8 << 10

// format puts the request in scratch, but for a large body, which it returns.
// It also reports whether the request lets the connection be used again.
func (c *h1conn) format(e *Exchange, scratch *[]byte) (rest []byte, reusable bool) {
	out := append(append((*scratch)[:0], e.Method...), ' ')
	forwarded := c.origin.Proxy != nil && !c.origin.tunnels()
	if forwarded {
		out = append(append(out, "http://"...), c.origin.Authority...)
	}
	out = append(append(out, e.Target...), " HTTP/1.1\r\nHost: "...)
	out = append(append(out, cmp.Or(e.Authority, c.origin.Authority)...), "\r\n"...)
	if forwarded {
		out = c.origin.Proxy.appendAuthorization(out)
	}
	reusable = true
	for _, f := range e.Header {
		out = append(append(append(appendCapitalised(out, f.Name), ": "...), f.Value...), "\r\n"...)
		reusable = reusable && (f.Name != "connection" || !strings.EqualFold(f.Value, "close"))
	}
	if e.declaresLength() {
		out = append(strconv.AppendInt(append(out, "Content-Length: "...), int64(len(e.Body)), 10), "\r\n"...)
	}
	out = append(out, "\r\n"...)
	rest = e.Body
	if len(rest) <= inlineBody {
		out, rest = append(out, rest...), nil
	}
	*scratch = out
	return rest, reusable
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
