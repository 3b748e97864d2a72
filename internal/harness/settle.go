package harness

import (
	"context"
	"sync/atomic"
)

// settle waits for a user's own service to work off the requests that the last step abandoned, and notes whether it has.
// A driver that does not answer is found by the step that needs it.
func (r *repeat) settle(ctx context.Context) {
	if len(r.deployment.drivers) == 0 {
		return // what an earlier repeat found still holds
	}
	var unsettled atomic.Bool
	_ = together(ctx, r.deployment.drivers, func(ctx context.Context, _ int, driver *member) error {
		if settled, err := driver.agent.Settle(ctx); err == nil && !settled {
			unsettled.Store(true)
		}
		return nil
	})
	r.unsettled = unsettled.Load()
}
