package app

import (
	"context"
	"sync"
	"sync/atomic"

	"tilemark/internal/workload/auction/wire"
	"tilemark/internal/workload/kit/serve"
	"tilemark/internal/workload/kit/sqldb"
)

// stepState is the site's state during one step, from one Prepare to the next. It has a room for each live auction.
type stepState struct {
	*App
	step   int
	blocks block
	// ids numbers the rows of every table. Among ids drawn under the same lock, a later one is higher.
	ids    *sqldb.Sequence
	closed atomic.Bool

	mu    sync.RWMutex
	rooms map[wire.AuctionID]*room
}

func (a *App) newStepState(blocks block, step int) *stepState {
	return &stepState{App: a, step: step, blocks: blocks, ids: a.db.Sequence(), rooms: map[wire.AuctionID]*room{}}
}

// close stops the timers, releases the polls and refuses further writes.
func (state *stepState) close() {
	state.mu.Lock()
	defer state.mu.Unlock()
	state.closed.Store(true)
	for _, r := range state.rooms {
		r.close()
	}
}

// write runs a job unless the step has ended, so that a straggler from one step leaves nothing in the next.
func (state *stepState) write(ctx context.Context, job func(*sqldb.Tx) error) error {
	return state.db.Write(ctx, func(tx *sqldb.Tx) error {
		if state.closed.Load() {
			return serve.ErrUnavailable
		}
		return job(tx)
	})
}

func (state *stepState) hasAccount(id wire.AccountID) bool {
	return id >= 1 && int64(id) <= int64(state.blocks)*accountsPerBlock
}

// room returns nil for an auction that is not known to be live.
func (state *stepState) room(id wire.AuctionID) *room {
	state.mu.RLock()
	defer state.mu.RUnlock()
	return state.rooms[id]
}

// publish passes a standing to its auction's room, which it creates if needed, and reports whether it was new.
func (state *stepState) publish(n *notice) bool {
	if r := state.room(n.Auction); r != nil {
		return r.publish(n)
	}
	state.mu.Lock()
	defer state.mu.Unlock()
	if state.closed.Load() {
		return false
	}
	if state.rooms[n.Auction] == nil {
		state.rooms[n.Auction] = &room{}
	}
	return state.rooms[n.Auction].publish(n)
}
