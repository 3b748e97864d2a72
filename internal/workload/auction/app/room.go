package app

import (
	"context"
	"encoding/json"
	"sync"
	"sync/atomic"
	"time"

	"tilemark/internal/workload/auction/wire"
	"tilemark/internal/workload/kit/serve"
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
	wire.Standing
	json         []byte
	auctionCache *auctionCache
	// next may be read once superseded is closed. It is nil if the room closed.
	next       *notice
	superseded chan struct{}
}

func noticeOf(s wire.Standing) *notice {
	encoded, _ := json.Marshal(s) // numbers and a string always encode
	return &notice{Standing: s, json: encoded, superseded: make(chan struct{})}
}

// publish makes a standing the latest and wakes the polls, unless a later one has overtaken it on its way.
func (r *room) publish(n *notice) (news bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	old := r.latest.Load()
	if r.closed || old != nil && old.Seq >= n.Seq {
		return false
	}
	n.auctionCache = new(auctionCache)
	if old != nil && old.Item == n.Item && n.State != wire.Sold {
		n.auctionCache = old.auctionCache
	}
	r.latest.Store(n)
	if old != nil {
		old.next = n
		close(old.superseded)
	}
	return true
}

// schedule replaces the room's timer, unless a standing later than seq has been published.
func (r *room) schedule(seq wire.Seq, after time.Duration, call func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed || r.latest.Load().Seq != seq {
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
	if r.timer != nil {
		r.timer.Stop()
	}
	close(r.latest.Load().superseded)
}

// await is a long poll. Its caller may have heard more from another server than this one has yet.
func (r *room) await(ctx context.Context, after wire.Seq) (*notice, error) {
	n := r.latest.Load()
	if n.Seq > after {
		return n, nil
	}
	limit := time.NewTimer(wire.PollLimit)
	defer limit.Stop()
	for n.Seq <= after {
		select {
		case <-n.superseded:
			n = n.next
			if n == nil {
				return nil, serve.ErrUnavailable
			}
		case <-limit.C:
			return n, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return n, nil
}
