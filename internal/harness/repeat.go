package harness

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"tilemark/internal/conclude"
	"tilemark/internal/machine"
	"tilemark/internal/progress"
	"tilemark/internal/record"
)

// repeat is one pass through the steps of a plan, with a deployment of its own.
type repeat struct {
	Session
	plan       *Plan
	turn       record.Turn
	deployment *deployment
	summary    record.Summary
	// curve is the first repeat's, once that has one.
	curve *record.Curve
	// hosts are as the platform describes them, without redaction. meters is nil without any.
	hosts  []record.Host
	meters *meters
	// disclosed holds the indices of the hosts, and guestRoles the roles, that this execution has had described.
	disclosed  []int
	guestRoles []string
	// last is the account of the latest step that this execution made.
	last *record.Account
	// unsettled is true while the user's own service has not recovered from an earlier step.
	unsettled bool
	// metLimit is true once a step of its search has met a limit of the setup.
	metLimit bool
	// keep stores the summary, and logName names each node's log.
	keep    func(record.Summary) error
	logName string
	// overhead is what the latest step took beyond its load, ends when this repeat is expected to end, and rest what the later ones take.
	overhead, rest time.Duration
	ends           time.Time
}

// perform keeps the run folder up to date, and removes all that it created.
// The summary holds what was measured even if there is an error.
func (r *repeat) perform(ctx context.Context) error {
	r.deployment, r.overhead = newDeployment(r.plan), usualOverhead
	r.begin()
	err := r.execute(ctx)
	if ctx.Err() != nil && !r.summary.Complete {
		err = ctx.Err()
	}

	r.ends = time.Time{}
	r.show(progress.Status{Phase: progress.CleaningUp})
	// Logs are read before the nodes go, and written afterwards, when a full disk may have room again.
	// Power settings go first, since a second interrupt quits at once.
	left := errors.Join(r.plan.tune(context.WithoutCancel(ctx), r.hosts, machine.Restore), r.deployment.stop(ctx, r.deployment.servers))
	r.deployment.keepLogs(ctx, r.deployment.members())
	r.meters.close()
	if left = errors.Join(left, r.deployment.teardown(ctx)); left != nil {
		err = errors.Join(err, fmt.Errorf("%w\nRun \"tilemark clean\" with this study to try again", left))
	}
	if !r.summary.Complete {
		r.unfinished(&r.summary, r.plan.Redact, err)
	}
	return errors.Join(err, r.save(), r.writeLogs())
}

func (r *repeat) execute(ctx context.Context) (err error) {
	r.show(progress.Status{Phase: progress.Provisioning})
	if err := r.save(); err != nil {
		return err
	}
	if r.hosts, err = r.plan.Platform.Describe(ctx); err != nil {
		return err
	}
	if err := r.noteHosts(); err != nil {
		return err
	}
	r.plan.askDriverHosts(ctx)
	r.openMeters(ctx)
	if err := r.undoLeftovers(ctx); err != nil {
		return err
	}
	if err := r.plan.tune(ctx, r.hosts, machine.Apply); err != nil {
		return err
	}
	if err := r.deployment.open(ctx); err != nil {
		return err
	}
	if r.summary.Search != nil {
		if err := r.search(ctx); err != nil {
			return err
		}
	}
	if r.summary.Search == nil {
		if err := r.levels(ctx); err != nil {
			return err
		}
	}
	if err := r.idle(ctx); err != nil {
		return err
	}
	if r.rest > 0 { // the next repeat has new drivers, which know nothing of what these abandoned
		r.settle(ctx)
	}
	r.summary.Complete = true
	conclude.Repeat(&r.summary)
	r.noteSmallNodes()
	r.noteCrowding()
	r.noteUnlikeCPUs()
	r.noteOthers()
	return nil
}

// levels runs a step at each load that the study names or that its curve has, or for each job.
func (r *repeat) levels(ctx context.Context) error {
	stages, step := r.plan.stages(), r.step
	if r.plan.batch() != nil {
		step = r.job
	} else if r.summary.Curve != nil {
		stages = r.plan.curveStages(*r.summary.Curve)
	}
	for i := len(conclude.Fixed(r.summary.Steps)); i < len(stages); i++ {
		r.ends = time.Now().Add(r.plan.durationOf(stages[i:], r.overhead))
		if err := step(ctx, record.Fixed, stages[i]); err != nil {
			return err
		}
	}
	return nil
}

// search runs to its end. If a curve is to follow, that then takes its place in the summary.
func (r *repeat) search(ctx context.Context) error {
	for next := conclude.Next(&r.summary); !next.Done; next = conclude.Next(&r.summary) {
		if highest := highestTried(conclude.Standing(r.summary.Steps)); next.Load > highest && highest > 0 {
			if ceiling := r.plan.ceiling(ctx, r.deployment.id, highest, next.Load); ceiling != nil {
				r.summary.Search.Ceiling = ceiling
				r.Display.Warn(ceiling.String())
				continue
			}
		}
		r.ends = time.Now().Add(r.plan.duration(next.Probes, next.Confirmations+len(r.plan.Study.Load.Curve), r.overhead))
		err := r.step(ctx, next.Purpose, stage{Level: Level{Load: r.plan.Search.Axis.At(next.Load)}})
		if limit := onlyLimit(err); limit != nil {
			if ceiling := r.ceilingAt(ctx, next.Load, limit); ceiling != nil {
				r.summary.Search.Ceiling = ceiling
				r.Display.Warn(ceiling.String())
				continue
			}
		}
		if err != nil {
			return err
		}
	}
	if curve := conclude.Curve(r.summary, *r.summary.Search); curve != nil && r.plan.Study.Load.Curve != nil {
		r.summary.Curve, r.summary.Search = curve, nil
	}
	return nil
}

func highestTried(steps []record.Step) (highest float64) {
	for _, step := range steps {
		highest = max(highest, step.Amount())
	}
	return highest
}

func (r *repeat) show(status progress.Status) {
	if !r.ends.IsZero() {
		status.Left = max(time.Second, time.Until(r.ends)) + r.rest
	}
	if status.Turn = r.turn; r.logName == loneLog {
		status.Turn = record.Turn{}
	}
	r.Display.Update(status)
}

func (r *repeat) writeLogs() error {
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
