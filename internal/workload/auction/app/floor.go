package app

import (
	"context"
	"sync/atomic"

	"tilemark/internal/workload/auction/wire"
	"tilemark/internal/workload/serve"
	"tilemark/internal/workload/sqldb"
)

// floor is the site during one step, from one Prepare to the next: a room for each live auction.
type floor struct {
	db     *sqldb.DB
	seed   uint64
	faults *serve.Faults

	rooms  []room
	ids    atomic.Int64
	closed atomic.Bool
}

func (a *App) newFloor(blocks block) *floor {
	return &floor{db: a.db, seed: a.seed, faults: a.faults, rooms: make([]room, blocks)}
}

// open starts the auctions' clocks.
func (f *floor) open(starts []start) {
	for _, s := range starts {
		f.announce(s.standing, s.quiet)
	}
}

// close stops the clocks, releases the polls and refuses further writes.
func (f *floor) close() {
	f.closed.Store(true)
	for i := range f.rooms {
		f.rooms[i].close()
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

// newID returns an id for a row of any table. Called within a write, it gives later rows higher ids.
func (f *floor) newID() int64 { return firstStepID + f.ids.Add(1) - 1 }

func (f *floor) hasAccount(id wire.AccountID) bool {
	return id >= 1 && int64(id) <= int64(len(f.rooms))*accountsPerBlock
}

func (f *floor) isLive(id wire.AuctionID) bool { return id >= 1 && int64(id) <= int64(len(f.rooms)) }

// room returns the room of a live auction.
func (f *floor) room(id wire.AuctionID) *room { return &f.rooms[id-1] }
