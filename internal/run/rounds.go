package run

import (
	"context"
	"errors"
	"fmt"
	"time"

	"tilemark/internal/live/progress"
	"tilemark/internal/plan"
	"tilemark/internal/record"
	"tilemark/internal/step"
)

// rounds takes a run's turns, one after another.
type rounds struct {
	*Runner
	options Options
	out     *sink
	book    book
	// unsettled says, for each of the user's own services, whether the latest repeat left it with a backlog.
	unsettled map[string]bool
}

func newRounds(r *Runner, options Options, out *sink) *rounds {
	return &rounds{Runner: r, options: options, out: out, book: newBook(r, options, out), unsettled: map[string]bool{}}
}

func (r *rounds) play(ctx context.Context) (record.Summary, error) {
	err := r.takeTurns(ctx)
	summary, unsaved := r.book.close(err)
	return summary, errors.Join(err, unsaved)
}

func (r *rounds) takeTurns(ctx context.Context) error {
	turns := r.turns()
	// A run that was killed has left its setting switched, and would measure every other variant under it.
	for _, t := range turns {
		if !r.book.progress(t.Turn).switched {
			continue
		}
		if err := r.switchBack(ctx, t); err != nil {
			return t.Arm.WrapError(err)
		}
	}
	for i, t := range turns {
		soFar := r.book.progress(t.Turn)
		switch {
		case soFar.complete:
			continue
		case ctx.Err() != nil && !soFar.writesSummary:
			return ctx.Err()
		case t.NeedsCurve && soFar.curve == nil:
			return nil
		}
		if err := r.take(ctx, t, soFar, plan.Duration(turns[i+1:])); err != nil {
			return err
		}
	}
	return nil
}

// take runs one turn between its variant's commands. Once "before" has started, "after" runs whatever happens.
func (r *rounds) take(ctx context.Context, t plan.Turn, soFar turnProgress, later time.Duration) (err error) {
	variant := t.Arm.Variant
	if err := r.book.open(t.Turn, variant.After != nil); err != nil {
		return err
	}
	if variant.After != nil {
		mark, unmarked := r.markSwitch(t)
		if unmarked != nil {
			return errors.Join(unmarked, r.book.switchedBack(t.Turn))
		}
		defer func() { err = errors.Join(err, mark.Remove()) }()
	}
	defer func() { err = errors.Join(t.Arm.WrapError(err), t.Arm.WrapError(r.switchBack(ctx, t))) }()
	if err := r.hook(ctx, t, "before", variant.Before); err != nil {
		return err
	}
	return r.repeat(ctx, t, soFar, later)
}

func (r *rounds) repeat(ctx context.Context, t plan.Turn, soFar turnProgress, later time.Duration) error {
	bed := r.testbedOf(t.Variant)
	if t.Reconnect {
		bed.Reconnect()
	}
	if bed.Deferred() {
		if err := bed.Preflight(ctx, r.out.warn); err != nil {
			return err
		}
	}
	j := &repeatJournal{
		sink: r.out, bed: bed, turn: t, later: later, curve: soFar.curve,
		keep: func(s record.Summary) error { return r.book.keep(t.Turn, s) },
	}
	j.begin(r.Name, r.options.Version, soFar.earlier)
	d := bed.NewDeployment()
	one := repeat{
		bed: bed, journal: j, more: later > 0,
		env: step.Environment{Deployment: d, Out: j, WatchController: r.options.WatchController},
	}
	// A variant's commands may restart the service, which ends any backlog.
	d.Unsettled = r.unsettled[bed.Service()] && bed.Variant.Before == nil
	err := one.perform(ctx)
	r.unsettled[bed.Service()] = d.Unsettled && bed.Variant.After == nil
	return err
}

func (r *rounds) switchBack(ctx context.Context, t plan.Turn) error {
	after := t.Arm.Variant.After
	if after == nil {
		return nil
	}
	if err := r.hook(context.WithoutCancel(ctx), t, "after", after); err != nil {
		return err
	}
	return r.book.switchedBack(t.Turn)
}

// hook runs one of a variant's commands, if it has that one, and keeps its output.
func (r *rounds) hook(ctx context.Context, t plan.Turn, when string, words []string) error {
	if words == nil {
		return nil
	}
	r.out.display.Update(progress.Status{Phase: progress.Phase(fmt.Sprintf("running %q", when)), Turn: t.Turn})
	log, err := r.runHook(ctx, t.Turn, when, words)
	return errors.Join(err, r.out.appendHookLog(log))
}
