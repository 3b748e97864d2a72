package harness

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"tilemark/internal/platform"
	"tilemark/internal/progress"
	"tilemark/internal/record"
	"tilemark/internal/result"
	"tilemark/internal/search"
)

// Job is what a run needs beside its plan.
type Job struct {
	Folder  *result.Folder
	Display progress.Display
	// Recorded, if not nil, is called with each record as it comes.
	Recorded func(record.Second)
	// Version is that of this program.
	Version string
	// Warnings are the platform's findings that the result is to carry.
	Warnings []platform.Finding
	// Earlier is the summary of the interrupted run that this one goes on with, if any.
	Earlier *record.Summary
}

// run is one execution of a plan.
type run struct {
	Job
	plan       *Plan
	deployment *deployment
	summary    record.Summary
	// overhead is what the latest step took beyond its load, and ends when the run is expected to end.
	overhead time.Duration
	ends     time.Time
}

// Run executes a plan, keeping the run folder up to date, and removes all that
// it created. The summary holds what was measured even if there is an error.
func Run(ctx context.Context, plan *Plan, job Job) (record.Summary, error) {
	r := &run{Job: job, plan: plan, deployment: newDeployment(plan), overhead: usualOverhead}
	r.begin()
	err := r.execute(ctx)
	if ctx.Err() != nil && !r.summary.Complete {
		err = ctx.Err()
	}

	r.ends = time.Time{}
	r.show(progress.Status{Phase: progress.CleaningUp})
	// Logs are read before the nodes go, and written afterwards, when a full disk may have room again.
	r.deployment.keepLogs(ctx, r.deployment.members())
	if left := r.deployment.teardown(ctx); left != nil {
		err = errors.Join(err, fmt.Errorf("%w\nRun \"tilemark clean\" with this study to try again", left))
	}
	if !r.summary.Complete {
		r.unfinished(err)
	}
	return r.summary, errors.Join(err, r.save(), r.writeLogs())
}

func (r *run) execute(ctx context.Context) (err error) {
	r.show(progress.Status{Phase: progress.Provisioning})
	if r.Earlier == nil {
		if err := r.Folder.WriteStudy(r.plan.document.Resolved()); err != nil {
			return err
		}
	}
	if err := r.save(); err != nil {
		return err
	}
	if r.summary.Setup.Hosts, err = r.plan.Platform.Describe(ctx); err != nil {
		return err
	}
	for i, host := range r.summary.Setup.Hosts {
		r.summary.Setup.Hosts[i].Name = r.plan.Redact(host.Name)
	}
	if err := r.deployment.open(ctx); err != nil {
		return err
	}
	if r.plan.Search != nil {
		return r.search(ctx)
	}
	return r.levels(ctx)
}

// levels runs a step at each load that the study names.
func (r *run) levels(ctx context.Context) error {
	levels := r.plan.levels()
	for i := len(standing(r.summary.Steps)); i < len(levels); i++ {
		r.ends = time.Now().Add(r.plan.duration(len(levels)-i, 0, r.overhead))
		if err := r.step(ctx, record.Fixed, levels[i]); err != nil {
			return err
		}
	}
	r.concludeLevels()
	return nil
}

func (r *run) search(ctx context.Context) error {
	config := *r.plan.Search
	for {
		steps := standing(r.summary.Steps)
		if n := len(steps); n > 0 && lostData(steps[n-1]) {
			r.concludeLoss(steps[n-1])
			return nil
		}
		next := search.Next(config, r.trials(steps))
		if r.summary.Search.AboveStep = 0; next.Above >= 0 {
			r.summary.Search.AboveStep = steps[next.Above].Number
		}
		if next.Done {
			r.concludeSearch(next.Maximum)
			return nil
		}
		if highest := highestTried(steps); next.Load > highest && highest > 0 {
			if ceiling := r.plan.ceiling(ctx, r.deployment.id, highest, next.Load); ceiling != nil {
				r.summary.Search.Ceiling, config.Highest = ceiling, ceiling.Load.Amount()
				r.Display.Warn(ceiling.String())
				continue
			}
		}
		r.ends = time.Now().Add(r.plan.duration(next.Probes, next.Confirmations, r.overhead))
		if err := r.step(ctx, next.Purpose, config.Axis.At(next.Load)); err != nil {
			return err
		}
	}
}

func highestTried(steps []record.Step) (highest float64) {
	for _, step := range steps {
		highest = max(highest, step.Amount())
	}
	return highest
}

func (r *run) trials(steps []record.Step) (all []search.Trial) {
	for _, step := range steps {
		narrow := step.Cause != nil && step.Cause.Narrow
		all = append(all, search.Trial{Load: step.Amount(), Purpose: step.Purpose, Verdict: step.Verdict, Narrow: narrow, Busy: r.busy(step)})
	}
	return all
}

// busy returns the share in use of the CPUs that more load will run out of: the
// busiest node's or, since tiles bring their own nodes, the hosts'.
func (r *run) busy(step record.Step) (share float64) {
	var hosts int
	for _, host := range r.summary.Setup.Hosts {
		hosts += host.CPUs
	}
	beside := slices.Contains(r.summary.Labels, record.DriverSharedMachine)
	for _, u := range step.Usage {
		switch {
		case step.Tiles > 0 && hosts > 0 && (beside || !u.Driver):
			share += u.CPUs / float64(hosts)
		case step.Tiles == 0 && !u.Driver && u.CPULimit > 0:
			share = max(share, u.CPUs/u.CPULimit)
		}
	}
	return share
}

func (r *run) show(status progress.Status) {
	if !r.ends.IsZero() {
		status.Left = max(time.Second, time.Until(r.ends))
	}
	r.Display.Update(status)
}

func (r *run) writeLogs() error {
	for name, log := range r.deployment.logs {
		if err := r.Folder.AppendNodeFile(string(name), "agent.log", log); err != nil {
			return err
		}
	}
	return nil
}
