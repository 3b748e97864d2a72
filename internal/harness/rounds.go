package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"tilemark/internal/conclude"
	"tilemark/internal/record"
	"tilemark/internal/study"
)

// rounds is a run of several repeats.
type rounds struct {
	Session
	series *Series
	whole  record.Summary
	// unsettled holds the latest repeat's word on each service, by serviceOf.
	unsettled map[string]bool
}

func newRounds(series *Series, session Session) *rounds {
	r := &rounds{Session: session, series: series, unsettled: map[string]bool{}}
	if session.Earlier != nil {
		r.whole = *session.Earlier
		conclude.Label(&r.whole, record.Resumed)
	} else {
		r.whole = record.Summary{Format: record.Format, Rules: record.CurrentRules, Name: series.Name(), Started: time.Now().UTC(), Setup: series.Plans[0].Setup(r.Version)}
		for i, v := range series.Variants {
			plan := series.Plans[i]
			r.whole.Variants = append(r.whole.Variants, record.Variant{
				Name: v.Name, Sets: v.Sets, Hooks: v.Before != nil || v.After != nil, LeftOut: plan.LeftOut, Setup: plan.Setup(r.Version),
			})
		}
		for i, count := range series.serverCounts() {
			r.whole.Variants[i].Servers = count
		}
	}
	r.whole.Gated = r.whole.Gated || session.Gated
	r.unfinished(&r.whole, series.Redact, nil)
	return r
}

// entry returns a turn's place in the summary, or nil if it has not begun.
func (r *rounds) entry(t record.Turn) *record.Repeat { return entryOf(r.whole, t) }

func entryOf(s record.Summary, t record.Turn) *record.Repeat {
	if i := slices.IndexFunc(s.Repeats, func(entry record.Repeat) bool { return entry.Turn == t }); i >= 0 {
		return &s.Repeats[i]
	}
	return nil
}

func (r *rounds) play(ctx context.Context) error {
	turns := r.series.turns()
	// A run that was killed has left its setting switched, and would measure every other variant under it.
	for _, t := range turns {
		if entry := r.entry(t.Turn); entry != nil && entry.Switched {
			if err := r.switchBack(ctx, t); err != nil {
				return t.plan.Within(err)
			}
		}
	}
	for i, t := range turns {
		if entry := r.entry(t.Turn); entry != nil && entry.Complete {
			continue
		}
		// Without a maximum from the first, no other has loads to run.
		if err := ctx.Err(); err != nil || i > 0 && t.plan.Study.Load.Curve != nil && r.whole.Curve == nil {
			return err
		}
		if err := r.take(ctx, t, estimate(turns[i+1:])); err != nil {
			return err
		}
	}
	return nil
}

// take runs one turn between its variant's commands. Once "before" has started, "after" runs whatever happens.
func (r *rounds) take(ctx context.Context, t turn, rest time.Duration) (err error) {
	one := &repeat{Session: r.Session, plan: t.plan, turn: t.Turn, curve: r.whole.Curve, rest: rest, keep: func(s record.Summary) error { return r.keep(t.Turn, s) }}
	one.logName, one.Earlier = fmt.Sprintf("%s-%d.log", study.Study{Name: cmp.Or(t.Variant, "repeat")}.Slug(), t.Repeat), nil
	if entry := r.entry(t.Turn); entry == nil {
		r.whole.Repeats = append(r.whole.Repeats, record.Repeat{Turn: t.Turn, Verdict: record.Invalid, Started: time.Now().UTC()})
	} else if earlier := r.whole.Of(*entry); len(earlier.Steps) > 0 {
		one.Earlier = &earlier
	}
	r.entry(t.Turn).Switched = t.plan.Variant.After != nil
	if err := r.save(); err != nil {
		return err
	}
	if t.plan.Variant.After != nil {
		mark, unmarked := r.markSwitch(t)
		if unmarked != nil {
			r.entry(t.Turn).Switched = false
			return unmarked
		}
		defer func() { err = errors.Join(err, mark.Remove()) }()
	}
	defer func() { err = errors.Join(t.plan.Within(err), t.plan.Within(r.switchBack(ctx, t))) }()
	if err := r.hook(ctx, t, "before", t.plan.Variant.Before); err != nil {
		return err
	}
	// Some variant's command may have restarted the hosts, or changed what they are.
	if t.plan.openPlatform(); t.plan.Deferred() {
		if err := t.plan.preflight(ctx, r.Display.Warn); err != nil {
			return err
		}
	}
	// A variant's commands may restart the service, which ends any backlog.
	variant := t.plan.Variant
	one.unsettled = r.unsettled[serviceOf(variant)] && variant.Before == nil
	err = one.perform(ctx)
	r.unsettled[serviceOf(variant)] = one.unsettled && variant.After == nil
	return err
}

func (r *rounds) switchBack(ctx context.Context, t turn) error {
	if err := r.hook(context.WithoutCancel(ctx), t, "after", t.plan.Variant.After); err != nil || t.plan.Variant.After == nil {
		return err
	}
	r.entry(t.Turn).Switched = false
	return r.save()
}
