package libvirt

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

// maxIdle is how many connections are kept for later long calls, so that no login is timed as part of a migration.
const maxIdle = 4

// connections are those to one host. The zero value has none yet.
type connections struct {
	// dial, if a test sets it, takes the place of the URI's transport.
	dial func(context.Context) (stream, error)

	sharing singleflight.Group

	mu     sync.Mutex
	shared *connection
	idle   []*connection
	// life ends when the platform disconnects.
	life context.Context
	end  context.CancelCauseFunc
	// reached is true once the daemon has answered.
	reached bool
	// lostAt is when the daemon was last found to be out of reach.
	// downSince is when that began, and is zero once it is back.
	lostAt, downSince time.Time
}

var errDisconnected = errors.New("the platform has been disconnected")

// lifetime returns the context that ends when the platform disconnects. The caller must hold p.mu.
func (p *connections) lifetime() context.Context {
	if p.life == nil {
		p.life, p.end = context.WithCancelCause(context.Background())
	}
	return p.life
}

func (p *connections) noteLoss() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lostAt = time.Now()
	if p.downSince.IsZero() {
		p.downSince = p.lostAt
	}
}

func (p *connections) noteAnswer() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.downSince = time.Time{}
}

// inOutage reports whether a daemon that was there has gone, so lately that it is worth waiting for.
func (p *connections) inOutage() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.reached && p.lifetime().Err() == nil && time.Since(p.downSince) < node.Outage
}

// connect makes a new connection, which breaks once the host's machine has been silent for so long.
func (h *host) connect(ctx context.Context, silence time.Duration) (*connection, error) {
	p := &h.connections
	e, err := parseURI(h.uri)
	if err != nil {
		return nil, err
	}
	dial := p.dial
	if dial == nil {
		dial = func(ctx context.Context) (stream, error) { return e.dial(ctx, silence) }
	}
	var c *connection
	s, err := dial(ctx)
	if err == nil {
		c, err = open(ctx, s, e.name, p.noteLoss)
	}
	if err != nil && ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		p.noteLoss()
		return nil, unreachableError{err}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.reached, p.downSince = true, time.Time{}
	return c, nil
}

// awaitConnection gets a connection, and waits for a daemon that has gone to come back.
func (h *host) awaitConnection(ctx context.Context, get func() (*connection, error)) (c *connection, err error) {
	gaveUp := platform.Poll(ctx, time.Second, func() (bool, error) {
		c, err = get()
		return err == nil || !h.connections.inOutage(), nil
	})
	return c, cmp.Or(err, gaveUp)
}

// shared returns the connection for short calls. Those who ask at the same time wait for one attempt to connect.
func (h *host) shared() (*connection, error) {
	p := &h.connections
	c, err, _ := p.sharing.Do("", func() (any, error) {
		p.mu.Lock()
		c, life := p.shared, p.lifetime()
		p.mu.Unlock()
		if c != nil && c.usable() {
			return c, nil
		}
		c, err := h.connect(life, platform.CallTimeout)
		p.mu.Lock()
		defer p.mu.Unlock()
		p.shared = c
		if c != nil && life.Err() != nil {
			go c.close()
		}
		return c, err
	})
	return c.(*connection), err
}

// borrow returns a connection for the caller alone, which is cut if ctx ends before it is given back.
func (h *host) borrow(ctx context.Context) (c *connection, giveBack func(outcome error), err error) {
	c, err = h.awaitConnection(ctx, func() (*connection, error) { return h.idleOrNew(ctx) })
	if err != nil {
		return nil, nil, err
	}
	stop := context.AfterFunc(ctx, c.cut)
	return c, func(outcome error) {
		stop()
		h.keepOrClose(c, outcome)
	}, nil
}

func (h *host) idleOrNew(ctx context.Context) (*connection, error) {
	p := &h.connections
	p.mu.Lock()
	p.idle = slices.DeleteFunc(p.idle, func(c *connection) bool { return !c.usable() })
	if len(p.idle) == 0 {
		p.mu.Unlock()
		// A daemon whose disk is busy may leave an upload unread for a good while, which looks like silence.
		return h.connect(ctx, 3*platform.CallTimeout)
	}
	defer p.mu.Unlock()
	c := p.idle[0]
	p.idle = p.idle[1:]
	return c, nil
}

// keepOrClose keeps a connection whose work went well. Closing any other has the daemon undo what it left half done.
func (h *host) keepOrClose(c *connection, outcome error) {
	p := &h.connections
	p.mu.Lock()
	keep := outcome == nil && len(p.idle) < maxIdle && p.lifetime().Err() == nil
	if keep {
		p.idle = append(p.idle, c)
	}
	p.mu.Unlock()
	if !keep {
		c.close()
	}
}

// disconnect ends the host's connections. A borrowed one ends when it is given back.
func (h *host) disconnect() {
	p := &h.connections
	p.mu.Lock()
	p.lifetime()
	p.end(errDisconnected)
	all := p.idle
	if p.shared != nil {
		all = append(all, p.shared)
	}
	p.shared, p.idle = nil, nil
	p.mu.Unlock()
	var closing sync.WaitGroup
	for _, c := range all {
		closing.Go(c.close)
	}
	closing.Wait()
}

// LostSince implements platform.OutageReporter.
func (c *cluster) LostSince(moment time.Time) bool {
	return slices.ContainsFunc(c.hosts, func(h *host) bool { return h.lostSince(moment) })
}

func (h *host) lostSince(moment time.Time) bool {
	h.connections.mu.Lock()
	defer h.connections.mu.Unlock()
	return !h.connections.lostAt.Before(moment)
}

// unreachableError is a failure to reach a daemon, or the end of a connection to it. It keeps the words of its cause.
type unreachableError struct{ error }

func (e unreachableError) Unwrap() []error { return []error{e.error, node.ErrUnreachable} }
