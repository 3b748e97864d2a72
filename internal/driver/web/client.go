package web

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"slices"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/record"
)

// Origin is a server, and how to reach it. Many clients share one.
type Origin struct {
	// Address is HOST:PORT, and Authority the name that requests carry.
	Address, Authority string
	TLS                *tls.Config
	Dial               driver.Dial
}

// connect opens a connection and completes its TLS handshake.
func (o *Origin) connect(ctx context.Context, deadline time.Time) (net.Conn, error) {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	conn, err := o.Dial(ctx, o.Address)
	if err != nil {
		return nil, err
	}
	secure := tls.Client(conn, o.TLS)
	// A handshake needs a deep stack. On a goroutine of its own, the user does not keep it.
	done := make(chan error, 1)
	go func() { done <- secure.HandshakeContext(ctx) }()
	if err = <-done; err != nil {
		conn.Close()
		if ctx.Err() == nil && !brokenConnection(err) {
			err = driver.Failf(record.BadTLS, "%w", err)
		}
		return nil, err
	}
	if secure.ConnectionState().NegotiatedProtocol != "h2" {
		conn.Close()
		return nil, driver.Failf(record.BadTLS, "the server does not offer HTTP/2")
	}
	return secure, nil
}

// Client is one user's HTTP/2 connection, opened when it is needed. Its methods
// may be called concurrently.
type Client struct {
	origin *Origin
	// conn holds the connection, or nil. It is empty while one is being opened.
	conn chan *h2conn
}

// NewClient returns a client that is not yet connected.
func NewClient(origin *Origin) *Client {
	c := &Client{origin: origin, conn: make(chan *h2conn, 1)}
	c.conn <- nil
	return c
}

// Do sends the requests together and waits for all their replies, or for the first error.
func (c *Client) Do(ctx context.Context, deadline time.Time, exchanges ...*Exchange) error {
	for again := false; len(exchanges) > 0; again = true {
		conn, err := c.open(ctx, deadline)
		if err != nil {
			return err
		}
		unanswered, err := conn.do(ctx, deadline, exchanges)
		if err != nil {
			return err
		}
		if len(unanswered) > 0 && (again || slices.ContainsFunc(unanswered, func(e *Exchange) bool { return !e.repeatable() })) {
			return errUnanswered
		}
		exchanges = unanswered
	}
	return nil
}

func (c *Client) open(ctx context.Context, deadline time.Time) (conn *h2conn, err error) {
	select {
	case conn = <-c.conn:
	default:
		select {
		case conn = <-c.conn:
		case <-time.After(time.Until(deadline)):
			return nil, driver.ErrTimeout
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	defer func() { c.conn <- conn }()
	if conn != nil && conn.usable() {
		return conn, nil
	}
	socket, err := c.origin.connect(ctx, deadline)
	if err != nil {
		return nil, err
	}
	return newH2conn(socket, c.origin.Authority), nil
}

// Close ends the connection. The next Do opens another.
func (c *Client) Close() {
	if conn := <-c.conn; conn != nil {
		conn.fail(net.ErrClosed)
	}
	c.conn <- nil
}

// brokenConnection reports whether a handshake failed in the network rather than in TLS.
func brokenConnection(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && (op.Op == "read" || op.Op == "write") || isEOF(err)
}
