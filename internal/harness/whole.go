package harness

import (
	"slices"
	"time"

	"tilemark/internal/conclude"
	"tilemark/internal/record"
)

// keep takes a repeat's summary into the whole run's.
func (r *rounds) keep(t record.Turn, s record.Summary) error {
	entry := r.entry(t)
	switched := entry.Switched
	*entry = s.AsRepeat(t)
	entry.Switched = switched
	r.whole.Steps = append(slices.DeleteFunc(r.whole.Steps, func(step record.Step) bool { return step.Turn == t }), s.Steps...)
	r.whole.Curve = s.Curve
	// A repeat learns its setup as it goes, so until it ends an earlier one's says more.
	if s.Complete || t.Repeat == 1 {
		if i := slices.IndexFunc(r.whole.Variants, func(v record.Variant) bool { return v.Name == t.Variant }); i >= 0 {
			r.whole.Variants[i].Setup = s.Setup
		}
		if t.Variant == r.series.Plans[0].Variant.Name {
			r.whole.Setup = s.Setup
		}
	}
	return r.save()
}

// save draws the run's figures from its repeats.
func (r *rounds) save() error {
	r.whole.Updated = time.Now().UTC()
	conclude.Rounds(&r.whole, float64(r.series.Margin))
	return r.Folder.UpdateSummary(r.whole)
}
