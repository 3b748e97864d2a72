// Package work has what a step can measure: users, a job, the power without load, and a rehearsal.
package work

import (
	"context"
	"slices"
	"time"

	"tilemark/internal/deploy"
	"tilemark/internal/live/progress"
	"tilemark/internal/step"
)

// Users is the simulated users of a step's instances, which drivers run.
type Users struct {
	// CutWhenDoomed ends the window as soon as it cannot pass.
	CutWhenDoomed bool
	// TimeStartUp measures how long nodes that all started for this step took to be of use.
	TimeStartUp bool
}

// Prepare loads the data, connects the users, and has all drivers begin at one moment.
func (u Users) Prepare(ctx context.Context, w *step.Window) (step.Task, error) {
	if err := connect(ctx, w); err != nil {
		return nil, err
	}
	var err error
	if u.TimeStartUp {
		w.Evidence.StartUp, err = startUpTime(ctx, w)
	}
	if err != nil {
		return nil, err
	}
	w.Evidence.Unsettled = w.Deployment.Unsettled
	if err := w.Out.BeginStep(*w.Plan()); err != nil {
		return nil, err
	}
	task := newLoad(w, u)
	return task, task.start(ctx)
}

func connect(ctx context.Context, w *step.Window) error {
	if err := w.Deployment.LoadData(ctx, *w.Plan()); err != nil {
		return err
	}
	w.Company().Yield() // no connection is to lie idle while another variant loads its data
	w.Out.Show(progress.Status{Phase: progress.Arriving, Step: w.Plan()})
	return w.Deployment.ConnectUsers(ctx, *w.Plan())
}

// startUpTime returns the time since the first of the nodes was powered on, or 0 unless this step created them all.
// A guest counts from the start of its kernel, and any other node from that of its agent.
func startUpTime(ctx context.Context, w *step.Window) (time.Duration, error) {
	nodes := w.Deployment.Nodes()
	if slices.ContainsFunc(nodes, func(m *deploy.Member) bool { return m.CreatedIn != w.Plan().Number }) {
		return 0, nil
	}
	usable := time.Now()
	ages := make([]time.Duration, len(nodes))
	askAge := func(ctx context.Context, i int, m *deploy.Member) error {
		sample, err := m.Agent.Sample(ctx)
		if m.IsGuest() {
			sample.Uptime = max(sample.Uptime, sample.KernelUptime)
		}
		ages[i] = sample.Uptime - time.Since(usable)
		return err
	}
	err := deploy.CallAll(ctx, nodes, "asking when it started", askAge)
	return slices.Max(ages), err
}
