// Package probe has what is sampled during a step. Each type here is a step.Probe.
package probe

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"tilemark/internal/deploy"
	"tilemark/internal/judge/conclude"
	"tilemark/internal/record"
	"tilemark/internal/step"
)

// Power reads the meters, if there are any.
type Power struct{}

// Start implements step.Probe.
func (Power) Start(ctx context.Context, w *step.Window) func() error {
	var metering sync.WaitGroup
	if w.Meters != nil {
		stop := w.Meters.Record(ctx, w.Start)
		metering.Go(func() {
			<-w.IsOver() // an action may take much longer
			readings := stop(conclude.JobLead(w.Plan().Timing), w.Evidence.Window)
			w.Amend(func(account *record.Account) { account.Power = readings })
		})
	}
	return waitFor(&metering)
}

// Usage takes each member's consumption at both ends of the window.
type Usage struct{}

// Start implements step.Probe.
func (Usage) Start(ctx context.Context, w *step.Window) func() error {
	plan := w.Plan()
	members := slices.Concat(w.Deployment.Nodes(), w.Deployment.Drivers())
	usages := make([]*record.Usage, len(members))
	var sampling sync.WaitGroup
	for i, m := range members {
		sampling.Go(func() {
			usage, sampled := usageOf(ctx, w, m)
			if !m.IsDriver() {
				usage.Instance = plan.Rules[m.Instance].Instance
			}
			if sampled {
				usages[i] = &usage
			}
		})
	}
	w.Amend(func(account *record.Account) {
		for _, usage := range usages {
			if usage != nil {
				account.Usage = append(account.Usage, *usage)
			}
		}
	})
	return waitFor(&sampling)
}

// usageOf samples a member over the window. With short turns it takes the whole cycles in that, and gives what the
// member used for each second of its own turns.
func usageOf(ctx context.Context, w *step.Window, m *deploy.Member) (record.Usage, bool) {
	timing, turns := w.Plan().Timing, w.Plan().Turns
	if turns == nil {
		return m.Usage(ctx, w.Opens(), timing.Measure+timing.Overtime, w.IsCut())
	}
	from := time.Duration(turns.TurnsIn(timing.Lead())) * turns.Cycle()
	whole := int(timing.Total() / turns.Turn)
	to := time.Duration(whole) * turns.Cycle()
	usage, sampled := m.Usage(ctx, w.Start.Add(from), to-from, w.IsCut())
	usage.CPUs *= float64(turns.Of)
	if usage.Waiting != nil {
		*usage.Waiting *= float64(turns.Of)
	}
	return usage, sampled && to > from
}

// Liveness ends the window when a node stops answering, unless an action has said that it would.
type Liveness struct{}

// Start implements step.Probe.
func (Liveness) Start(ctx context.Context, w *step.Window) func() error {
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	watch := func(m *deploy.Member) {
		watching.Go(func() {
			if m.WaitUntilLost(ctx) {
				w.NodeLost(fmt.Errorf("it was given up when %v stopped answering", m))
			}
		})
	}
	for _, m := range w.Deployment.Nodes() {
		watch(m)
	}
	w.OnJoin(watch)
	return func() error {
		cancel()
		watching.Wait()
		return nil
	}
}

func waitFor(group *sync.WaitGroup) func() error {
	return func() error {
		group.Wait()
		return nil
	}
}
