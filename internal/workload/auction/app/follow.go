package app

import (
	"context"
	"time"

	"tilemark/internal/record"
	"tilemark/internal/workload/auction/wire"
	"tilemark/internal/workload/sqldb"
)

// catchUpEvery is how often a server looks for standings that it has not heard of, as when another died between
// storing one and sending it. It is well above the limit for a bid's delivery, so that it cannot stand in for the broker.
const catchUpEvery = 8 * time.Second

// Quiesce implements workload.Replica.
func (a *App) Quiesce(context.Context) error {
	a.closeFloor()
	return nil
}

// Attach implements workload.Replica.
func (a *App) Attach(ctx context.Context, load record.Load, step int) error {
	a.closeFloor()
	f := a.newFloor(block(wire.LiveAuctions(load.Users)), step)
	a.floor.Store(f) // first, so that no standing falls between reading and hearing
	f.keepUp()
	return f.catchUp(ctx)
}

func (a *App) hear(m message) {
	if f := a.floor.Load(); f != nil && f.step == m.Step {
		f.announce(m.Standing, wire.Quiet)
	}
}

// keepUp catches up from time to time, for as long as the floor is open to other servers.
func (f *floor) keepUp() {
	if f.relay == nil || f.closed.Load() {
		return
	}
	time.AfterFunc(catchUpEvery, func() {
		if err := f.catchUp(f.life); err != nil && !f.closed.Load() {
			f.faults.Report("catching up", err)
		}
		f.keepUp()
	})
}

func (f *floor) catchUp(ctx context.Context) error {
	return f.db.Read(ctx, func(c *sqldb.Conn) error {
		return c.Each(func(row sqldb.Row) error {
			s, err := scanStanding(row)
			if err == nil {
				f.announce(s, wire.Quiet)
			}
			return err
		}, selectStandings)
	})
}
