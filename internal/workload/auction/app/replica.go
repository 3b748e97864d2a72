package app

import (
	"context"
	"time"

	"tilemark/internal/record"
	"tilemark/internal/workload/auction/wire"
	"tilemark/internal/workload/kit/sqldb"
)

// catchUpEvery is how often a server looks for standings that it has not heard of, as when another died between
// storing one and sending it. It is well above the limit for a bid's delivery, so that it
// cannot stand in for the broker.
const catchUpEvery = 8 * time.Second

// Quiesce implements workload.Replica.
func (a *App) Quiesce(context.Context) error {
	a.endStep()
	return nil
}

// Attach implements workload.Replica.
func (a *App) Attach(ctx context.Context, load record.Load, step int) error {
	a.endStep()
	state := a.newStepState(block(wire.LiveAuctions(load.Users)), step)
	a.state.Store(state) // first, so that no standing is missed between catching up and the broker's messages
	state.scheduleCatchUp()
	return state.catchUp(ctx)
}

func (a *App) onMessage(m message) {
	if state := a.state.Load(); state != nil && state.step == m.Step {
		state.announce(m.Standing, wire.Quiet)
	}
}

// scheduleCatchUp catches up periodically until the step ends. It does nothing on the embedded stack.
func (state *stepState) scheduleCatchUp() {
	if state.relay == nil || state.closed.Load() {
		return
	}
	time.AfterFunc(catchUpEvery, func() {
		if err := state.catchUp(state.lifetime); err != nil && !state.closed.Load() {
			state.faults.Report("catching up", err)
		}
		state.scheduleCatchUp()
	})
}

func (state *stepState) catchUp(ctx context.Context) error {
	return state.db.Read(ctx, func(c *sqldb.Conn) error {
		return c.Each(func(row sqldb.Row) error {
			s, err := scanStanding(row)
			if err == nil {
				state.announce(s, wire.Quiet)
			}
			return err
		}, selectStandings)
	})
}
