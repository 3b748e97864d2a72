package harness

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"tilemark/internal/compare"
	"tilemark/internal/record"
)

// keep takes a repeat's summary into the whole run's.
func (r *rounds) keep(t record.Turn, s record.Summary) error {
	repeat := r.repeat(t)
	switched := repeat.Switched
	*repeat = s.AsRepeat(t)
	repeat.Switched = switched
	r.whole.Steps = append(slices.DeleteFunc(r.whole.Steps, func(step record.Step) bool { return step.Turn == t }), s.Steps...)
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
	s := &r.whole
	s.Updated, s.Labels, s.Metrics = time.Now().UTC(), nil, nil
	for _, plan := range r.series.Plans {
		var repeats [][]record.Metric
		for _, repeat := range s.Repeats {
			if repeat.Variant == plan.Variant.Name {
				repeats, s.Labels = append(repeats, samplesOf(repeat)), append(s.Labels, repeat.Labels...)
			}
		}
		s.Metrics = append(s.Metrics, record.Pool(repeats...)...)
	}
	if r.Earlier != nil {
		s.Labels = append(s.Labels, record.Resumed)
	}
	s.Labels, s.Notes = distinct(s.Labels), notesOf(*s)
	*s = compare.Variants(*s, float64(r.series.Margin))
	s.Metrics = append(s.Metrics, scaleOut(*s)...)
	return r.Folder.WriteSummary(*s)
}

// samplesOf returns a repeat's figures that others can be pooled with. Each search ends at a load of its own, so only its headline can.
func samplesOf(repeat record.Repeat) (metrics []record.Metric) {
	for _, m := range repeat.Metrics {
		if m.Of.Variant = repeat.Variant; repeat.Search == nil {
			metrics = append(metrics, m)
		} else if m.Headline {
			m.Resolution = repeat.Search.Resolution
			metrics = append(metrics, m)
		}
	}
	return metrics
}

// notesOf gives each note once, and says whose it is unless all variants have it.
func notesOf(s record.Summary) []string {
	var notes, all []string
	having := map[string][]string{}
	for _, repeat := range s.Repeats {
		all, notes = append(all, repeat.Variant), append(notes, repeat.Notes...)
		for _, note := range repeat.Notes {
			having[note] = append(having[note], repeat.Variant)
		}
	}
	notes = distinct(notes)
	for i, note := range notes {
		if names := distinct(having[note]); len(names) < len(distinct(all)) {
			notes[i] = "In " + strings.Join(names, ", ") + ": " + note
		}
	}
	return notes
}

func distinct[T comparable](items []T) (once []T) {
	for _, item := range items {
		if !slices.Contains(once, item) {
			once = append(once, item)
		}
	}
	return once
}

// conclude gives the run the verdict of its worst repeat, and counts those that did not pass.
func (r *rounds) conclude() {
	s := &r.whole
	s.Complete, s.Verdict, s.Reasons = true, record.Pass, nil
	for _, verdict := range []record.Verdict{record.Fail, record.Invalid} {
		for _, plan := range r.series.Plans {
			these := slices.DeleteFunc(slices.Clone(s.Repeats), func(repeat record.Repeat) bool {
				return repeat.Variant != plan.Variant.Name || repeat.Verdict != verdict
			})
			if len(these) == 0 {
				continue
			}
			what := map[record.Verdict]string{record.Fail: "missed the limits", record.Invalid: "cannot be trusted"}[verdict]
			whose := ""
			if plan.Variant.Name != "" {
				whose = " of " + plan.Variant.Name
			}
			s.Verdict = verdict
			s.Reasons = append(s.Reasons, fmt.Sprintf("%d of %d repeats%s %s. In repeat %d: %s",
				len(these), r.series.Repeat, whose, what, these[0].Repeat, these[0].Reasons[0]))
		}
	}
}
