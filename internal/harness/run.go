package harness

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"tilemark/internal/progress"
	"tilemark/internal/record"
	"tilemark/internal/search"
)

// run is one repeat of a plan, with a deployment of its own.
type run struct {
	Session
	plan       *Plan
	turn       record.Turn
	deployment *deployment
	summary    record.Summary
	// keep stores the summary, and logName names each node's log.
	keep    func(record.Summary) error
	logName string
	// overhead is what the latest step took beyond its load, ends when this repeat is expected to end, and rest what the later ones take.
	overhead, rest time.Duration
	ends           time.Time
}

// perform keeps the run folder up to date, and removes all that it created.
// The summary holds what was measured even if there is an error.
func (r *run) perform(ctx context.Context) error {
	r.deployment, r.overhead = newDeployment(r.plan), usualOverhead
	r.begin()
	err := r.execute(ctx)
	if ctx.Err() != nil && !r.summary.Complete {
		err = ctx.Err()
	}

	r.ends = time.Time{}
	r.show(progress.Status{Phase: progress.CleaningUp})
	// Logs are read before the nodes go, and written afterwards, when a full disk may have room again.
	left := r.deployment.stop(ctx, r.deployment.servers)
	r.deployment.keepLogs(ctx, r.deployment.members())
	if left = errors.Join(left, r.deployment.teardown(ctx)); left != nil {
		err = errors.Join(err, fmt.Errorf("%w\nRun \"tilemark clean\" with this study to try again", left))
	}
	if !r.summary.Complete {
		r.unfinished(&r.summary, r.plan.Redact, err)
	}
	return errors.Join(err, r.save(), r.writeLogs())
}

func (r *run) execute(ctx context.Context) (err error) {
	r.show(progress.Status{Phase: progress.Provisioning})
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

// levels runs a step at each load that the study names, or for each job.
func (r *run) levels(ctx context.Context) error {
	stages, step := r.plan.stages(), r.step
	if r.plan.batch() != nil {
		step = r.job
	}
	for i := len(standing(r.summary.Steps)); i < len(stages); i++ {
		r.ends = time.Now().Add(r.plan.durationOf(stages[i:], r.overhead))
		if err := step(ctx, record.Fixed, stages[i]); err != nil {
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
		if err := r.step(ctx, next.Purpose, stage{Level: Level{Load: config.Axis.At(next.Load)}}); err != nil {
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
		status.Left = max(time.Second, time.Until(r.ends)) + r.rest
	}
	if status.Turn = r.turn; r.logName == loneLog {
		status.Turn = record.Turn{}
	}
	r.Display.Update(status)
}

func (r *run) writeLogs() error {
	for name, log := range r.deployment.logs {
		if err := r.Folder.AppendNodeFile(string(name), r.logName, log); err != nil {
			return err
		}
	}
	for place, content := range r.deployment.files {
		if r.logName != loneLog {
			place[1] = strings.TrimSuffix(r.logName, ".log") + "/" + place[1]
		}
		if err := r.Folder.WriteNodeFile(place[0], place[1], []byte(r.plan.Redact(string(content)))); err != nil {
			return err
		}
	}
	return nil
}
