package users

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/record"
)

// history is what the run has seen of one operation.
type history struct {
	succeeded atomic.Bool
	// abandoned is set when the service has been left with a request, which it may still be working on.
	abandoned atomic.Bool
}

func (h *history) note(err error) {
	if err == nil && !h.succeeded.Load() {
		h.succeeded.Store(true)
	} else if err != nil && (errors.Is(err, context.Canceled) || driver.ClassOf(err) == record.TimedOut) {
		h.abandoned.Store(true)
	}
}

// pending reports whether the service may still be working on the operation. One that has
// never succeeded did not fail for a backlog, and would keep us waiting in vain.
func (h *history) pending() bool { return h.abandoned.Load() && h.succeeded.Load() }

// Settle implements driver.Settler. One user repeats each operation that was abandoned.
// Another operation would not do, since each may have a queue of its own.
func (p *Population) Settle(ctx context.Context) bool {
	for op, history := range p.histories {
		if history.pending() && len(p.users) > 0 {
			if !p.users[0].awaitRecovery(ctx, op) {
				return false
			}
			history.abandoned.Store(false)
		}
	}
	return true
}

// awaitRecovery repeats an operation until it succeeds promptly or, if it is slow by nature, until it has stopped
// getting quicker.
func (u *user) awaitRecovery(ctx context.Context, op int) bool {
	prompt := min(time.Second, u.script.Timeout/2)
	var previous time.Duration
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		took, ok := u.try(ctx, op)
		if ok && (took <= prompt || previous > 0 && took >= previous*3/4) {
			return true
		}
		previous = took
		// A service that sheds load fails at once, and has not recovered.
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return false
		}
	}
}

// try does an operation after those that lead to it: a journey's earlier ones, or those that capture its values.
// It returns how long the operation itself took, which is 0 unless all succeeded.
func (u *user) try(ctx context.Context, op int) (took time.Duration, ok bool) {
	u.beginAfresh()
	u.op = -1
	if op < u.script.Setup {
		u.setUp = 0
	}
	for range len(u.operations) {
		u.chooseTowards(op)
		began := time.Now()
		if u.Do(ctx, began.Add(u.script.Timeout)) != nil {
			break
		}
		if u.op == op {
			return time.Since(began), true
		}
	}
	return 0, false
}

// chooseTowards makes the next operation on the way to one the present one.
func (u *user) chooseTowards(op int) {
	switch {
	case u.setUp < u.script.Setup:
		u.chooseSetup()
	case u.script.Journey:
		u.op = max(u.op+1, u.script.Setup)
	default:
		u.op = u.feasible(op)
	}
}
