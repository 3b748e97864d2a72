package platform

import (
	"context"
	"time"

	"tilemark/internal/node"
	"tilemark/internal/record"
)

// Observer is a platform that keeps counters of its own, and may move nodes of its own accord.
type Observer interface {
	// Observe begins at the start of a step's ramp. It contacts nothing.
	Observe(run node.RunID, ramp time.Time) Observation
}

// Observation covers one step. It is not safe for concurrent use.
type Observation interface {
	// Counters returns the counters that no earlier call has returned. It may return some beside an error.
	Counters(ctx context.Context) ([]record.Counters, error)
	// Moves returns all moves so far, in order.
	Moves(ctx context.Context) ([]record.Move, error)
}

// Metered is a platform that records its hosts' power.
type Metered interface {
	// HostPower returns, in order, the samples that ended after a moment.
	HostPower(ctx context.Context, host string, after time.Time) ([]record.PowerSample, error)
}
