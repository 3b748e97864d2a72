package app

import (
	"context"
	"sync"
	"sync/atomic"

	"tilemark/internal/workload/auction/wire"
	"tilemark/internal/workload/serve"
	"tilemark/internal/workload/sqldb"
)

// floor is the site during one step, from one Prepare to the next: a room for each live auction.
type floor struct {
	*App
	step   int
	blocks block
	// ids are for the rows of every table. Drawn under a lock, a later one is higher.
	ids    *sqldb.Sequence
	closed atomic.Bool

	mu    sync.RWMutex
	rooms map[wire.AuctionID]*room
}

func (a *App) newFloor(blocks block, step int) *floor {
	return &floor{App: a, step: step, blocks: blocks, ids: a.db.Sequence(), rooms: map[wire.AuctionID]*room{}}
}

// close stops the clocks, releases the polls and refuses further writes.
func (f *floor) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closed.Store(true)
	for _, r := range f.rooms {
		r.close()
	}
}

// write runs a job unless the floor has closed, so that a straggler from one step leaves nothing in the next.
func (f *floor) write(ctx context.Context, job func(*sqldb.Tx) error) error {
	return f.db.Write(ctx, func(tx *sqldb.Tx) error {
		if f.closed.Load() {
			return serve.ErrUnavailable
		}
		return job(tx)
	})
}

func (f *floor) hasAccount(id wire.AccountID) bool {
	return id >= 1 && int64(id) <= int64(f.blocks)*accountsPerBlock
}

// room returns nil for an auction that is not known to be live.
func (f *floor) room(id wire.AuctionID) *room {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.rooms[id]
}

// publish reports whether a standing is news, and makes a room for a new auction.
func (f *floor) publish(n *notice) bool {
	if r := f.room(n.Auction); r != nil {
		return r.publish(n)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed.Load() {
		return false
	}
	if f.rooms[n.Auction] == nil {
		f.rooms[n.Auction] = &room{}
	}
	return f.rooms[n.Auction].publish(n)
}
