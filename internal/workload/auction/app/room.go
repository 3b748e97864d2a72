package app

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"tilemark/internal/workload/auction/wire"
	"tilemark/internal/workload/serve"
)

// room holds a live auction's latest committed standing for its followers, and the timer of its next call.
type room struct {
	latest atomic.Pointer[notice]

	mu     sync.Mutex
	timer  *time.Timer
	closed bool
}

// notice is a standing, encoded once for all followers. Each leads to the next, so
// that a waiting poll sees a sale even though the next item opens straight after it.
type notice struct {
	seq  wire.Seq
	json []byte
	// next may be read once superseded is closed. It is nil if the room closed.
	next       *notice
	superseded chan struct{}
}

// publish makes a standing the latest, and wakes the polls.
func (r *room) publish(seq wire.Seq, json []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return
	}
	n := &notice{seq: seq, json: json, superseded: make(chan struct{})}
	if old := r.latest.Swap(n); old != nil {
		old.next = n
		close(old.superseded)
	}
}

// schedule replaces the room's timer, unless a standing later than seq has been published.
func (r *room) schedule(seq wire.Seq, after time.Duration, call func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed || r.latest.Load().seq != seq {
		return
	}
	if r.timer != nil {
		r.timer.Stop()
	}
	r.timer = time.AfterFunc(after, call)
}

func (r *room) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	r.timer.Stop()
	close(r.latest.Load().superseded)
}

// await is a long poll.
func (r *room) await(ctx context.Context, after wire.Seq) (*notice, error) {
	n := r.latest.Load()
	if n.seq > after {
		return n, nil
	}
	limit := time.NewTimer(wire.PollLimit)
	defer limit.Stop()
	select {
	case <-n.superseded:
		if n.next == nil {
			return nil, serve.ErrUnavailable
		}
		return n.next, nil
	case <-limit.C:
		return n, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
