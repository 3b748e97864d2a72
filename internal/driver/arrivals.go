package driver

import (
	"context"
	"sync"
	"time"

	"tilemark/internal/record"
)

// At a rate, operations are due whatever the replies do. Each goes to a free
// user; if all are busy it waits, and the wait counts as latency. What waits
// is only a number, so a backlog takes no memory.

// arrival is an operation handed to a user.
type arrival struct {
	due time.Duration
	// free is when the driver was first able to start it.
	free time.Duration
	// held is true if the window waits for it.
	held bool
}

// dispatch hands out this driver's share of the arrivals.
func (s *Step) dispatch(ctx context.Context) {
	p := s.newPool()
	release := sync.OnceFunc(s.release)
	defer release()
	alarm, batch := newAlarm(s.Window), s.recorder.nextBatch()
	catchUp := s.echo()
	defer catchUp.close()
	var free time.Duration
	defer p.close()
	for n := int64(s.plan.Share.Index); ctx.Err() == nil && len(s.users) > 0; n += int64(s.plan.Share.Of) {
		due := s.shape.arrival(n)
		if s.pastWindow(due) {
			release()
		}
		now := alarm.wait(due).load
		if now < due || s.pastWindow(due) && !s.continuesPastWindow() {
			return
		}
		if now >= due+s.plan.Rules.Timeout {
			batch.add(outcome{
				op: s.anyOp(n), due: due, finished: now, lag: now - max(due, free),
				measured: s.inWindow(due), err: errUnstarted,
			})
			continue
		}
		lane := p.nextLane()
		inbox := p.pop(lane)
		if inbox == nil {
			// A driver that is behind has replies unread. Opening connections instead would put it further behind.
			catchUp.roundTrip()
			inbox = s.acquireUser(ctx, p, lane)
		}
		for ; inbox == nil; inbox = s.acquireUser(ctx, p, lane) {
			s.recorder.note(func(second *record.Second) { second.ConnectionWaits++ })
			<-p.freed // every busy user is back by its deadline
			free = s.now()
		}
		a := arrival{due: due, free: max(due, free), held: !s.pastWindow(due)}
		if a.held {
			s.hold()
		}
		inbox <- a
	}
}

// acquireUser returns an idle user or starts a new one, in the lane if it can and otherwise in another.
// It returns nil if all are busy.
func (s *Step) acquireUser(ctx context.Context, p *pool, wanted *lane) chan arrival {
	for i := range p.lanes {
		lane := &p.lanes[(wanted.index+i)%len(p.lanes)]
		if inbox := p.pop(lane); inbox != nil {
			return inbox
		}
		if len(lane.fresh) > 0 {
			user, inbox := lane.fresh[0], make(chan arrival, 1)
			lane.fresh = lane.fresh[1:]
			p.inboxes = append(p.inboxes, inbox)
			s.working.Go(func() { s.serve(ctx, user, p, lane, inbox) })
			return inbox
		}
	}
	return nil
}

// anyOp names the nth arrival when no user got to choose it. It keeps to the operations' shares.
func (s *Step) anyOp(n int64) Op {
	const golden = 0x9e3779b97f4a7c15 // its multiples spread evenly, however few are taken
	left := float64(uint64(n)*golden>>11) / (1 << 53)
	for op, rule := range s.plan.Rules.Operations {
		left -= rule.Share
		if left < 0 {
			return Op(op)
		}
	}
	return 0
}

// serve runs one user's arrivals.
func (s *Step) serve(ctx context.Context, user User, p *pool, lane *lane, inbox chan arrival) {
	user.Start(ctx)
	alarm, batch := newAlarm(s.Window), s.recorder.nextBatch()
	for a := range inbox {
		op, now := user.Next().Op, alarm.wait(a.due)
		result, _ := s.perform(ctx, user, op, a.due, now)
		result.lag = now.load - a.free
		if ctx.Err() == nil {
			batch.add(result)
		}
		p.push(lane, inbox)
		if a.held {
			s.release()
		}
	}
}
