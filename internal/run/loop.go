package run

import (
	"context"
	"errors"
	"time"

	"tilemark/internal/judge/conclude"
	"tilemark/internal/judge/qos"
	"tilemark/internal/live/progress"
	"tilemark/internal/plan"
	"tilemark/internal/plan/schedule"
	"tilemark/internal/platform"
	"tilemark/internal/record"
	"tilemark/internal/step"
	"tilemark/internal/testbed"
)

// journal is where a loop keeps what it has done.
type journal interface {
	step.Output
	history() schedule.History
	// number gives a step its number and its turn.
	number(plan *record.StepPlan)
	// expect says how long the rest of the repeat will probably take.
	expect(rest time.Duration)
	// noteDeployment is called whenever a step's nodes stand.
	noteDeployment(ctx context.Context, env step.Environment) error
	// endStep follows every step. It keeps the result of one that has begun, unless the evidence is nil.
	endStep(evidence *qos.Evidence) error
	setCeiling(ceiling record.Ceiling)
}

// loop runs the steps of a schedule on one deployment. Every step of every run goes through it.
type loop struct {
	bed      *testbed.Testbed
	schedule schedule.Schedule
	// stepOf turns a stage into a step.
	stepOf  func(schedule.Stage, plan.Facts) step.Step
	env     step.Environment
	journal journal
	// short holds the short turns of each stage, if the repeat stands together with others.
	short []*record.Interleaving
	// backlog is shared with those, and is true while a user's own service has not recovered from the latest step.
	backlog *bool

	// overhead is what the latest step took beyond its load.
	overhead time.Duration
	// metLimit is true once a step has met a limit of the setup.
	metLimit bool
}

func (l *loop) run(ctx context.Context) error {
	l.overhead = plan.UsualOverhead
	for {
		history := l.journal.history()
		ahead := l.schedule.Ahead(history)
		if len(ahead) == 0 {
			return nil
		}
		next := ahead[0]
		if next.Unchecked {
			ceiling, err := l.bed.CeilingBelow(ctx, l.env.Deployment.ID, history, next.Level)
			if err != nil {
				return err
			}
			if ceiling != nil {
				l.journal.setCeiling(*ceiling)
				continue
			}
		}
		l.journal.expect(l.bed.Length(ahead, l.overhead))
		s := l.stepOf(next, l.bed.Facts())
		s.Turns = l.meet(history)
		err := l.runStep(ctx, s)
		if ceiling := l.ceilingAfter(err, next.Level); ceiling != nil {
			l.journal.setCeiling(*ceiling)
		} else if err != nil {
			return err
		}
	}
}

// meet waits for any repeats that stand beside this one, and returns its place in their next short turns, or nil.
func (l *loop) meet(history schedule.History) *record.Interleaving {
	stage := len(conclude.Standing(history.Steps))
	place, of := l.env.Seat.Meet(stage)
	if of == 1 || l.short[stage] == nil {
		return nil
	}
	turns := *l.short[stage]
	turns.Place, turns.Of = place, of
	return &turns
}

// runStep deploys, executes and keeps one step. One in which a node was lost is kept too, and then gives an error.
func (l *loop) runStep(ctx context.Context, s step.Step) error {
	l.journal.number(&s.StepPlan)
	if s.Topology != nil {
		l.env.Deployment.Settle(ctx)
	}
	began := time.Now()
	if err := l.deploy(ctx, s); err != nil {
		return err
	}
	l.env.Seat.Yield() // all stand before any is measured
	if err := ctx.Err(); err != nil {
		return err
	}
	if l.backlog != nil && *l.backlog {
		l.env.Deployment.Unsettled = true
	}
	w := step.NewWindow(l.env, s.StepPlan)
	if err := step.Execute(ctx, s, w); err != nil {
		return errors.Join(err, l.journal.endStep(nil))
	}
	l.overhead = min(time.Since(began)-s.Timing.Lead()-w.Evidence.Window, 2*plan.UsualOverhead)
	err := errors.Join(w.Fault(), l.journal.endStep(&w.Evidence))
	if l.backlog != nil && err == nil { // the next variant's drivers know nothing of what these abandoned
		l.env.Deployment.Settle(ctx)
		*l.backlog = l.env.Deployment.Unsettled
	}
	return err
}

func (l *loop) deploy(ctx context.Context, s step.Step) error {
	if s.Topology == nil {
		return nil
	}
	if s.Deploying != "" {
		l.journal.Show(progress.Status{Phase: s.Deploying, Step: &s.StepPlan})
	}
	if err := l.env.Deployment.Provision(ctx, *s.Topology, s.StepPlan); err != nil {
		return err
	}
	return l.journal.noteDeployment(ctx, l.env)
}

// ceilingAfter returns a lower load to go on with, if a step met a limit of the setup and the schedule has one.
func (l *loop) ceilingAfter(err error, level schedule.Level) *record.Ceiling {
	limit := platform.OnlyLimit(err)
	if limit == nil {
		return nil
	}
	// The nodes that came to exist show how many there is room for. If that says nothing, or has proved wrong,
	// only a load that has run is safe.
	nodesAt := func(level schedule.Level) int { return l.bed.Topology(level, l.bed.Facts()).MostNodes() }
	room := l.env.Deployment.NodesAtLimit()
	telling := !l.metLimit && room < nodesAt(level)
	l.metLimit = true
	highest, found := l.schedule.Below(l.journal.history(), level.Load.Amount(), func(lower schedule.Level) bool {
		return telling && nodesAt(lower) <= room
	})
	if !found {
		return nil
	}
	return &record.Ceiling{Load: highest, Resource: string(limit.Topic), Reason: limit.Error()}
}
