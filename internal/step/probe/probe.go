// Package probe has what is sampled during a step. Each type here is a step.Probe.
package probe

import (
	"context"
	"fmt"
	"slices"
	"sync"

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
			usage, sampled := m.Usage(ctx, w.Opens(), plan.Timing.Measure+plan.Timing.Overtime, w.IsCut())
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
