package run

import (
	"cmp"
	"context"
	"slices"
	"time"

	"tilemark/internal/judge/compare"
	"tilemark/internal/judge/conclude"
	"tilemark/internal/plan"
	"tilemark/internal/record"
)

// book is a run's summary.json, in the form that the experiment asks for.
type book interface {
	// progress says how far a turn has come, in this execution or an earlier one.
	progress(t record.RepeatID) repeatProgress
	// summary returns the run so far. That of a flat one is empty.
	summary() record.Summary
	// setApart notes why the variants take whole turns.
	setApart(reason string)
	// open notes that a turn begins. Switched is true if it will owe its variant's "after".
	open(t record.RepeatID, switched bool) error
	switchedBack(t record.RepeatID) error
	// keep takes in the summary of a turn's repeat.
	keep(t record.RepeatID, s record.Summary) error
	// close follows the last turn, or the error that ended the run.
	close(err error) (record.Summary, error)
	// started is when the run first began.
	started() time.Time
}

// repeatProgress is how far a turn has come.
type repeatProgress struct {
	complete bool
	// writesSummary is true if the run has no summary until the turn has begun.
	writesSummary bool
	// earlier is the summary to go on with, if there is one.
	earlier *record.Summary
	// curve is the maximum that the run has found for its curve, if it has.
	curve *record.Curve
}

func newBook(ctx context.Context, r *Runner, options Options, out *sink) book {
	if r.Form == plan.Flat {
		return &flatBook{out: out, earlier: options.Earlier}
	}
	b := &pooledBook{out: out, margin: float64(r.Margin), first: r.Testbeds[0].Variant.Name}
	if options.Earlier != nil {
		b.whole = *options.Earlier
		conclude.Label(&b.whole, record.Resumed)
	} else {
		b.whole = newWhole(r, options.Version, out)
	}
	if b.whole.Design == nil {
		b.whole.Design = r.design(ctx)
		if b.whole.Design != nil {
			b.setApart(b.whole.Design.Apart)
		}
	}
	b.counted = time.Now().Add(-b.whole.Design.Spent())
	b.whole.Gated = b.whole.Gated || options.Gated
	out.markUnfinished(&b.whole, nil)
	return b
}

// flatBook stores the summary of a run's one repeat as the run's own. Such a run has no commands.
type flatBook struct {
	out     *sink
	earlier *record.Summary
	latest  record.Summary
}

func (b *flatBook) progress(record.RepeatID) repeatProgress {
	if b.earlier == nil {
		return repeatProgress{writesSummary: true}
	}
	return repeatProgress{writesSummary: true, earlier: b.earlier, curve: b.earlier.Curve}
}

func (*flatBook) summary() record.Summary            { return record.Summary{} }
func (*flatBook) setApart(string)                    {}
func (*flatBook) open(record.RepeatID, bool) error   { return nil }
func (*flatBook) switchedBack(record.RepeatID) error { return nil }
func (b *flatBook) started() time.Time               { return b.latest.Started }

func (b *flatBook) keep(_ record.RepeatID, s record.Summary) error {
	b.latest = s
	return b.out.folder.UpdateSummary(s)
}

func (b *flatBook) close(error) (record.Summary, error) { return b.latest, nil }

// pooledBook draws a run's summary from those of its repeats.
type pooledBook struct {
	out    *sink
	margin float64
	// first names the variant whose setup is the run's.
	first string
	whole record.Summary
	// counted is when the run would have begun, had it never been interrupted.
	counted time.Time
}

func newWhole(r *Runner, version string, out *sink) record.Summary {
	whole := record.Summary{
		Format: record.Format, Rules: record.CurrentRules, Name: out.redact(r.Name), Started: time.Now().UTC(),
	}
	for i, bed := range r.Testbeds {
		setup, v := bed.Setup, bed.Variant
		setup.Version = version
		if i == 0 {
			whole.Setup = setup
		}
		if r.HasVariants() {
			whole.Variants = append(whole.Variants, record.Variant{
				Name: v.Name, Sets: v.Sets, Hooks: v.Before != nil || v.After != nil, Servers: bed.Servers,
				LeftOut: out.redact(bed.LeftOut), Setup: setup,
			})
		}
	}
	return whole
}

// entryOf returns a turn's place in a summary, or nil if it has not begun.
func entryOf(s record.Summary, t record.RepeatID) *record.Repeat {
	i := slices.IndexFunc(s.Repeats, func(entry record.Repeat) bool { return entry.RepeatID == t })
	if i < 0 {
		return nil
	}
	return &s.Repeats[i]
}

func (b *pooledBook) progress(t record.RepeatID) repeatProgress {
	soFar := repeatProgress{curve: b.whole.Curve}
	if entry := entryOf(b.whole, t); entry != nil {
		soFar.complete = entry.Complete
		if earlier := b.whole.Of(*entry); len(earlier.Steps) > 0 {
			soFar.earlier = &earlier
		}
	}
	return soFar
}

func (b *pooledBook) summary() record.Summary { return b.whole }

// setApart replaces the design, since the folder keeps the last summary to tell what has changed.
func (b *pooledBook) setApart(reason string) {
	design := *b.whole.Design
	design.Apart = b.out.redact(reason)
	b.whole.Design = &design
}

func (b *pooledBook) setSequential(budgetSpent bool) {
	if b.whole.Design != nil && b.whole.Design.Sequential != nil {
		design := *b.whole.Design
		spent := time.Since(b.counted).Round(time.Millisecond)
		design.Sequential = &record.Sequential{Seconds: spent.Seconds(), BudgetSpent: budgetSpent}
		b.whole.Design = &design
	}
}

func (b *pooledBook) open(t record.RepeatID, switched bool) error {
	if entryOf(b.whole, t) == nil {
		entry := record.Repeat{RepeatID: t, Verdict: record.Invalid, Started: time.Now().UTC()}
		b.whole.Repeats = append(b.whole.Repeats, entry)
	}
	entryOf(b.whole, t).Switched = switched
	return b.save()
}

func (b *pooledBook) switchedBack(t record.RepeatID) error {
	entryOf(b.whole, t).Switched = false
	return b.save()
}

func (b *pooledBook) started() time.Time { return b.whole.Started }

func (b *pooledBook) keep(t record.RepeatID, s record.Summary) error {
	entry := entryOf(b.whole, t)
	switched := entry.Switched
	*entry = s.AsRepeat(t)
	entry.Switched = switched
	others := slices.DeleteFunc(b.whole.Steps, func(step record.Step) bool { return step.RepeatID == t })
	b.whole.Steps = slices.Concat(others, s.Steps)
	slices.SortStableFunc(b.whole.Steps, func(a, b record.Step) int { return cmp.Compare(a.Number, b.Number) })
	b.whole.Curve = s.Curve
	// A repeat learns its setup as it goes, so until it ends an earlier repeat's setup is the fuller one.
	if s.Complete || t.Repeat == 1 {
		if i := slices.IndexFunc(b.whole.Variants, func(v record.Variant) bool { return v.Name == t.Variant }); i >= 0 {
			b.whole.Variants[i].Setup = s.Setup
		}
		if t.Variant == b.first {
			b.whole.Setup = s.Setup
		}
	}
	return b.save()
}

func (b *pooledBook) close(err error) (record.Summary, error) {
	if err == nil {
		b.whole.Complete = true
	} else {
		b.out.markUnfinished(&b.whole, err)
	}
	unsaved := b.save()
	return b.whole, unsaved
}

func (b *pooledBook) save() error {
	b.whole.Updated = time.Now().UTC()
	// A run that ends before it is settled has spent its budget.
	b.setSequential(b.whole.Complete && !compare.Settled(b.whole))
	conclude.Rounds(&b.whole, b.margin)
	return b.out.folder.UpdateSummary(b.whole)
}
