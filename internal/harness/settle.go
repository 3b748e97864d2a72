package harness

import (
	"context"
	"slices"
	"sync/atomic"

	"tilemark/internal/study"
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

// serviceOf is the same for the variants that drive the study's own service, and else the variant's name.
func serviceOf(variant study.Variant) string {
	if slices.Contains(variant.Sets, "workload") || slices.Contains(variant.Sets, "workload.url") {
		return variant.Name
	}
	return ""
}
