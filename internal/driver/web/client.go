package web

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"tilemark/internal/driver"
)

// Client is one user's connection, opened when it is needed. Its methods may be
// called concurrently; over HTTP/1.1 the callers take turns.
type Client struct {
	origin *Origin
	// busy is a lock, held while a connection is opened and through an HTTP/1.1 exchange. It guards h1 and h2.
	busy chan struct{}
	h1   *h1conn
	h2   *h2conn
}

// NewClient returns a client that is not yet connected.
func NewClient(origin *Origin) *Client { return &Client{origin: origin, busy: make(chan struct{}, 1)} }

// Connect opens the connection ahead of the first request.
func (c *Client) Connect(ctx context.Context, deadline time.Time) error {
	if err := c.lock(ctx, deadline); err != nil {
		return err
	}
	defer c.unlock()
	return c.open(ctx, deadline, nil)
}

// mostResends is how often in a row a request that the server did not process is sent again, as in curl.
const mostResends = 5

// Do sends the requests, together where the protocol allows, and waits for all their replies or for the first error.
// What the server provably did not process is sent again within the same deadline, and so is, once, a GET or a HEAD
// that it did not get whole. Nothing else is sent twice.
func (c *Client) Do(ctx context.Context, deadline time.Time, exchanges ...*Exchange) error {
	for resends := 0; len(exchanges) > 0; resends++ {
		unanswered, err := c.try(ctx, deadline, exchanges, resends)
		if err != nil {
			return err
		}
		if len(unanswered) < len(exchanges) {
			resends = 0
		}
		for _, e := range unanswered {
			switch {
			case e.unprocessed == nil && (resends > 0 || !e.isSafe()):
				return errUnanswered
			case resends == mostResends:
				return fmt.Errorf("%w, at each of %d tries", e.unprocessed, resends+1)
			}
		}
		exchanges = unanswered
	}
	return nil
}

// try sends the requests once, and returns those that went unanswered.
func (c *Client) try(ctx context.Context, deadline time.Time, exchanges []*Exchange, resends int) ([]*Exchange, error) {
	err := c.lock(ctx, deadline)
	if err != nil {
		return nil, err
	}
	// Some servers refuse only a connection's first stream, and others all streams of a connection that they drain.
	if resends == (mostResends+1)/2 && c.h2 != nil {
		c.h2.retire()
		c.h2.closeIfDrained()
	}
	if err = c.open(ctx, deadline, exchanges[0]); err == nil && c.h2 != nil {
		conn := c.h2
		c.unlock()
		return conn.do(ctx, deadline, exchanges)
	}
	defer c.unlock()
	for i := 0; err == nil && i < len(exchanges); i++ {
		if i > 0 {
			if err = c.open(ctx, deadline, exchanges[i]); err != nil || c.h1 == nil {
				return slices.Clone(exchanges[i:]), err
			}
		}
		err = c.h1.do(ctx, exchanges[i])
		if errors.Is(err, errUnanswered) {
			return slices.Clone(exchanges[i:]), nil
		}
	}
	return nil, err
}

func (c *Client) lock(ctx context.Context, deadline time.Time) error {
	select {
	case c.busy <- struct{}{}:
		return nil
	default:
	}
	select {
	case c.busy <- struct{}{}:
		return nil
	case <-time.After(time.Until(deadline)):
		return driver.ErrTimeout
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *Client) unlock() { <-c.busy }

// open leaves either h1 or h2 ready for a request.
func (c *Client) open(ctx context.Context, deadline time.Time, next *Exchange) error {
	if c.h1 != nil && c.h1.ready(deadline, next) || c.h2 != nil && c.h2.usable() {
		return nil
	}
	c.h1, c.h2 = nil, nil
	socket, h2, err := c.origin.connect(ctx, deadline)
	switch {
	case err != nil:
		return err
	case h2:
		c.h2 = newH2conn(socket, c.origin)
		return nil
	default:
		c.h1 = newH1conn(socket, c.origin)
		return socket.SetDeadline(deadline)
	}
}

// Close ends the connection. The next Do opens another.
func (c *Client) Close() {
	c.busy <- struct{}{}
	defer c.unlock()
	if c.h1 != nil {
		c.h1.close()
	}
	if c.h2 != nil {
		c.h2.fail(net.ErrClosed)
	}
	c.h1, c.h2 = nil, nil
}
