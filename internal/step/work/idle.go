package work

import (
	"context"
	"time"

	"tilemark/internal/live/progress"
	"tilemark/internal/step"
)

// Idle is no work at all. It lets the meters read the power of the last step's nodes without load.
// It has no result of its own, and adds to that step's.
type Idle struct{}

// Prepare implements step.Work.
func (Idle) Prepare(_ context.Context, w *step.Window) (step.Task, error) {
	w.Out.Show(progress.Status{Phase: progress.Idling})
	w.Start = time.Now()
	return idling{w}, nil
}

type idling struct{ w *step.Window }

func (i idling) Run(ctx context.Context) error {
	timing := i.w.Plan().Timing
	i.w.Evidence.Window = timing.Measure
	select {
	case <-time.After(timing.Total()):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (i idling) Finish(context.Context) error { return i.w.Out.SetIdlePower(i.w.Evidence.Power) }
