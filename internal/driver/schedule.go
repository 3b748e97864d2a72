package driver

import (
	"context"
	"time"

	"tilemark/internal/record"
)

// schedule is one user's place in time, as offsets from the start of the step.
type schedule struct {
	// cycle is when the latest operation that took a cycle was due.
	cycle time.Duration
	// free is when the latest operation finished.
	free time.Duration
}

// advance returns when an operation is due, and moves the cycle on.
func (c *schedule) advance(next NextOp) time.Duration {
	switch next.Pace {
	case Cycle:
		c.cycle += next.Wait
	case Think:
		c.cycle = c.free + next.Wait
	case Aside:
		return c.free + next.Wait
	}
	return c.cycle
}

// skipAbsence puts off the nth user's operation until the user is part of the load. The
// operation keeps its phase, so that users who come back don't all start at once.
func (c *schedule) skipAbsence(load shape, n int, due, wait time.Duration) time.Duration {
	for back := load.present(n, due); back > due; back = load.present(n, due) {
		c.cycle = back
		if wait > 0 {
			c.cycle += (wait - (back-due)%wait) % wait
		}
		due = c.cycle
	}
	return due
}

// runUser runs the nth user from the moment at which it joins the ramp.
func (s *Step) runUser(ctx context.Context, user User, n int, batch *batch) {
	held := true
	defer func() {
		if held {
			s.release()
		}
	}()
	alarm, joins := newAlarm(s.Window), s.shape.joins(n)
	if alarm.wait(joins).load < joins {
		return
	}
	from := s.shape.present(n, joins)
	leaver, leaves := user.(Leaver)
	away := leaves && from > joins
	if !away {
		user.Start(ctx)
	}
	clock := schedule{cycle: from, free: from}
	for ctx.Err() == nil {
		next := user.Next()
		due := clock.advance(next)
		if planned := due; len(s.shape.stretches) > 1 {
			due = clock.skipAbsence(s.shape, n, due, next.Wait)
			if leaves && due > planned && !away {
				away = true
				leaver.Leave()
			}
		}
		finished := held && s.timing.Passes > 0 && next.Pass > s.timing.Passes
		if finished {
			s.recorder.note(func(second *record.Second) { second.Finished++ })
		}
		// An Aside after the window may be followed by an operation that was due within it.
		if finished || held && s.pastWindow(clock.cycle) {
			held = false
			s.release()
		}
		// An operation that outlasted its turn has used up some of the next.
		ready := max(due, clock.free)
		now := alarm.wait(ready)
		if now.load < due || s.pastWindow(clock.cycle) && !s.continuesPastWindow() {
			return
		}
		if away {
			away = false
			user.Start(ctx)
		}
		result, free := s.perform(ctx, user, next.Op, due, now)
		if ctx.Err() != nil {
			return
		}
		result.lag = max(0, now.load-ready)
		if s.timing.Passes > 0 {
			result.measured = s.timing.Measures(next.Pass)
		}
		clock.free = free
		batch.add(result)
	}
}

// perform does one operation, unless its time is already up. It also returns when the user was free again.
func (s *Step) perform(
	ctx context.Context, user User, op Op, due time.Duration, began instant,
) (result outcome, free time.Duration) {
	result = outcome{op: op, due: due, err: errUnstarted}
	var replied time.Time
	if left := due + s.plan.Rules.Timeout - began.load; left > 0 {
		result.err = user.Do(ctx, s.start.Add(began.wall+left))
		if other, ok := result.err.(instead); ok { //nolint:errorlint // it is never wrapped
			result.op, result.err = Op(other), nil
		}
		if checker, ok := user.(Checker); ok {
			replied = checker.Replied()
		}
	}
	free = began.after(time.Since(s.start))
	result.finished = free
	if !replied.IsZero() {
		result.finished = began.after(replied.Sub(s.start))
	}
	result.measured = s.inWindow(due)
	return result, free
}
