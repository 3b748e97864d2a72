package users

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/record"
)

// history is what the run has seen of one operation, for telling when the service has recovered from an overload.
type history struct {
	// abandoned is set when the service has been left with a request, which it may still be working on.
	abandoned atomic.Bool
	// quickest is the least time that one of the first few successes took. They come before any queue has built.
	quickest  atomic.Int64
	successes atomic.Int32
}

const timedSuccesses = 16

// begin returns the time if the operation is still being timed, and otherwise spares the clock.
func (h *history) begin() (began time.Time) {
	if h.successes.Load() < timedSuccesses {
		began = time.Now()
	}
	return began
}

func (h *history) end(began time.Time, err error) {
	switch {
	case err == nil && !began.IsZero():
		took := int64(time.Since(began))
		if h.successes.Add(1) == 1 || took < h.quickest.Load() {
			h.quickest.Store(took)
		}
	case err != nil && (errors.Is(err, context.Canceled) || driver.ClassOf(err) == record.TimedOut):
		h.abandoned.Store(true)
	}
}

// pending reports whether the service may still be working on the operation. One that has
// never succeeded did not fail for a backlog, and would keep us waiting in vain.
func (h *history) pending() bool { return h.abandoned.Load() && h.successes.Load() > 0 }

// Settle implements driver.Settler. One user repeats each operation that was abandoned, with those that lead
// to it, until it succeeds promptly. Another operation would not do, since each may have a queue of its own.
func (p *Population) Settle(ctx context.Context) bool {
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		for op := range p.histories {
			if p.histories[op].pending() && len(p.users) > 0 && p.users[0].succeedsPromptly(ctx, op) {
				p.histories[op].abandoned.Store(false)
			}
		}
		if !slices.ContainsFunc(p.histories, (*history).pending) {
			return true
		}
		// A service that sheds load answers at once, and has not recovered.
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return false
		}
	}
}

// succeedsPromptly does an operation after those that it depends on: a journey's earlier ones, or those that capture its values.
func (u *user) succeedsPromptly(ctx context.Context, op int) bool {
	prompt := max(2*time.Duration(u.histories[op].quickest.Load()), min(time.Second, u.script.Timeout/2))
	u.beginPass()
	clear(u.captured)
	for turn := range len(u.operations) {
		u.op = turn
		if !u.script.Journey {
			u.op = u.feasible(op)
		}
		began := time.Now()
		if u.Do(ctx, began.Add(u.script.Timeout)) != nil {
			return false
		}
		if u.op == op {
			return time.Since(began) <= prompt
		}
	}
	return false
}
