package work

import (
	"context"
	"time"

	"tilemark/internal/step"
	"tilemark/internal/workload"
)

// Trial loads the data, and takes one user of each instance through once. It makes no load, and has no result.
type Trial struct {
	// Show is called for each instance that has such a user.
	Show func(instance string, tried []workload.Tried)
}

// Prepare implements step.Work.
func (t Trial) Prepare(ctx context.Context, w *step.Window) (step.Task, error) {
	if err := w.Deployment.LoadData(ctx, *w.Plan()); err != nil {
		return nil, err
	}
	all, err := w.Deployment.TryUsers(ctx, *w.Plan())
	for i, tried := range all {
		if tried != nil {
			t.Show(w.Plan().Rules[i].Instance, tried)
		}
	}
	w.Start = time.Now()
	return rehearsing{w}, err
}
