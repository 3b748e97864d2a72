package work

import (
	"context"
	"time"

	"tilemark/internal/record"
	"tilemark/internal/step"
)

// Rehearsal goes as far as the start of the load, and then lets each action that would hold the window do so once.
// It has no result.
type Rehearsal struct {
	// ConnectUsers is false if the nodes have only to answer.
	ConnectUsers bool
}

// Prepare implements step.Work.
func (r Rehearsal) Prepare(ctx context.Context, w *step.Window) (step.Task, error) {
	if r.ConnectUsers {
		if err := connect(ctx, w); err != nil {
			return nil, err
		}
	}
	plan := w.Plan()
	plan.Timing = record.Timing{Overtime: plan.Timing.Overtime}
	if plan.Infra != nil {
		plan.Infra.Pause = plan.Timing.Overtime // no operation is done twice
	}
	w.Start = time.Now()
	return rehearsing{w}, nil
}

type rehearsing struct{ w *step.Window }

func (r rehearsing) Run(ctx context.Context) error {
	select {
	case <-r.w.IsReleased():
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (rehearsing) Finish(context.Context) error { return nil }
