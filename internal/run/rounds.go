package run

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"tilemark/internal/deploy"
	"tilemark/internal/live/progress"
	"tilemark/internal/plan"
	"tilemark/internal/platform"
	"tilemark/internal/record"
	"tilemark/internal/step"
)

// rounds takes a run's rounds, one after another.
type rounds struct {
	*Runner
	options Options
	out     *sink
	book    book
	// unsettled says, for each of the user's own services, whether the latest repeat left it with a backlog.
	unsettled map[string]bool
}

func newRounds(ctx context.Context, r *Runner, options Options, out *sink) *rounds {
	return &rounds{
		Runner: r, options: options, out: out, book: newBook(ctx, r, options, out), unsettled: map[string]bool{},
	}
}

func (r *rounds) play(ctx context.Context) (record.Summary, error) {
	err := r.takeRounds(ctx)
	summary, unsaved := r.book.close(err)
	return summary, errors.Join(err, unsaved)
}

// errNoCurve ends a run whose first search has found no maximum for the others to run at shares of.
var errNoCurve = errors.New("there is no curve")

func (r *rounds) takeRounds(ctx context.Context) error {
	// A run that was killed has left its setting switched, and would measure every other variant under it.
	for _, entry := range r.book.summary().Repeats {
		if !entry.Switched {
			continue
		}
		t := plan.Repeat{RepeatID: entry.RepeatID, Arm: r.testbedOf(entry.Variant).Arm}
		if err := r.switchBack(ctx, t); err != nil {
			return t.Arm.WrapError(err)
		}
	}
	for number, clashed := 1, false; ; {
		round, wanted := r.Round(r.arms(), number, r.book.summary())
		if !wanted {
			return nil
		}
		err := r.takeRound(ctx, round)
		switch crowded, is := errors.AsType[crowdedError](err); {
		case is:
			clashed = platform.OnlyLimit(crowded.cause) == nil
			r.book.setApart(crowded.Error())
			r.out.warn(r.out.sentence(crowded.Error()) + ", so the variants take whole turns.")
		case errors.Is(err, errNoCurve):
			return nil
		case err != nil:
			if clashed { // the fault has come again, so it was no clash, and a resumed run may stand together
				r.book.setApart("")
			}
			return err
		default:
			number, clashed = number+1, false
		}
	}
}

// takeRound runs the repeats of a round that are not yet complete.
func (r *rounds) takeRound(ctx context.Context, round plan.Round) error {
	repeats := slices.DeleteFunc(round.Repeats, func(t plan.Repeat) bool {
		return r.book.progress(t.RepeatID).complete
	})
	if len(repeats) > 0 && round.Apart != "" {
		r.book.setApart(round.Apart)
	}
	if round.Together && len(repeats) > 1 && ctx.Err() == nil {
		return r.standTogether(ctx, round, repeats)
	}
	for i, t := range repeats {
		switch soFar := r.book.progress(t.RepeatID); {
		case ctx.Err() != nil && !soFar.writesSummary:
			return ctx.Err()
		case t.NeedsCurve && soFar.curve == nil:
			return errNoCurve
		}
		alone := pace{factor: 1, later: plan.Duration(repeats[i+1:]) + round.Later}
		if err := r.take(ctx, t, company{id: deploy.NewID()}, alone); err != nil {
			return err
		}
	}
	return nil
}

// take runs one repeat between its variant's commands. Once "before" has started, "after" runs whatever happens.
func (r *rounds) take(ctx context.Context, t plan.Repeat, c company, p pace) (err error) {
	soFar := r.book.progress(t.RepeatID)
	variant := t.Arm.Variant
	if err := r.book.open(t.RepeatID, variant.After != nil); err != nil {
		return err
	}
	if variant.After != nil {
		mark, unmarked := r.markSwitch(t)
		if unmarked != nil {
			return errors.Join(unmarked, r.book.switchedBack(t.RepeatID))
		}
		defer func() { err = errors.Join(err, mark.Remove()) }()
	}
	defer func() { err = errors.Join(t.Arm.WrapError(err), t.Arm.WrapError(r.switchBack(ctx, t))) }()
	if err := r.hook(ctx, t, "before", variant.Before); err != nil {
		return err
	}
	return r.repeat(ctx, t, soFar, c, p)
}

func (r *rounds) repeat(ctx context.Context, t plan.Repeat, soFar repeatProgress, c company, p pace) error {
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
		sink: r.out.forRepeat(), bed: bed, turn: t, pace: p, curve: soFar.curve,
		keep: func(s record.Summary) error { return r.book.keep(t.RepeatID, s) },
	}
	if t.Repeat > 1 {
		j.nodesBefore = nodesOf(r.book.summary(), t.Variant)
	}
	j.begin(r.Name, r.options.Version, soFar.earlier)
	d := bed.NewDeployment(c.id)
	one := repeat{
		bed: bed, journal: j, more: p.later > 0, backlog: c.backlog,
		env: step.Environment{
			Deployment: d, Out: j, Seat: c.seat, EndRound: c.endRound, WatchController: r.options.WatchController,
		},
	}
	// A variant's commands may restart the service, which ends any backlog.
	d.Unsettled = r.unsettled[bed.Service()] && bed.Variant.Before == nil
	err := one.perform(ctx)
	r.unsettled[bed.Service()] = d.Unsettled && bed.Variant.After == nil
	return err
}

func (r *rounds) switchBack(ctx context.Context, t plan.Repeat) error {
	after := t.Arm.Variant.After
	if after == nil {
		return nil
	}
	if err := r.hook(context.WithoutCancel(ctx), t, "after", after); err != nil {
		return err
	}
	return r.book.switchedBack(t.RepeatID)
}

// hook runs one of a variant's commands, if it has that one, and keeps its output.
func (r *rounds) hook(ctx context.Context, t plan.Repeat, when string, words []string) error {
	if words == nil {
		return nil
	}
	r.out.display.Update(progress.Status{Phase: progress.Phase(fmt.Sprintf("running %q", when)), Turn: t.RepeatID})
	log, err := r.runHook(ctx, t.RepeatID, when, words)
	return errors.Join(err, r.out.appendHookLog(log))
}
