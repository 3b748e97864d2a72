package conclude

import (
	"fmt"
	"slices"
	"strings"

	"tilemark/internal/judge/carryover"
	"tilemark/internal/judge/compare"
	"tilemark/internal/record"
)

// Rounds draws a run's figures from its repeats and, if it is complete, its verdict.
func Rounds(s *record.Summary, margin float64) {
	resumed := slices.Contains(s.Labels, record.Resumed)
	s.Labels, s.Metrics = nil, nil
	findings := carryover.Review(*s, margin)
	supersede(s, findings)
	for _, variant := range s.VariantNames() {
		var repeats [][]record.Metric
		for _, repeat := range repeatsOf(*s, variant) {
			repeats = append(repeats, samplesOf(repeat))
			Label(s, repeat.Labels...)
		}
		s.Metrics = append(s.Metrics, record.Pool(repeats...)...)
	}
	if resumed {
		Label(s, record.Resumed)
	}
	s.Notes = append(turnNotes(*s, findings), notesOf(*s)...)
	if s.Complete && s.Design != nil && s.Design.Sequential != nil && s.Design.Sequential.BudgetSpent {
		s.Notes = append(s.Notes, `The rounds ended because their "budget" was spent. A larger one may settle more.`)
	}
	if note := OthersNote(*s); note != "" && s.Variants != nil && slices.Contains(s.Labels, record.SharedPlatform) {
		s.Notes = append(s.Notes, note)
	}
	if s.Complete {
		endRounds(s)
	}
	*s = compare.Variants(*s, margin)
	s.Departures = Departures(*s)
	s.Metrics = append(s.Metrics, scaleOut(*s)...)
}

func repeatsOf(s record.Summary, variant string) []record.Repeat {
	return slices.DeleteFunc(slices.Clone(s.Repeats), func(r record.Repeat) bool { return r.Variant != variant })
}

// samplesOf returns the figures of a repeat that can be pooled with those of other repeats.
// Each search ends at a load of its own, so of a search only the headline and the idle power can be pooled.
func samplesOf(repeat record.Repeat) (metrics []record.Metric) {
	for _, m := range repeat.Metrics {
		m.Of.Variant = repeat.Variant
		if repeat.Search == nil || m.Name == record.IdleWatts {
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
		all = append(all, repeat.Variant)
		notes = append(notes, repeat.Notes...)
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
	for _, v := range s.Variants {
		if how := unlikeFirstVariant(s, v); how != "" {
			notes = append(notes, fmt.Sprintf("In %s %s, unlike in %s, so it has no scaling efficiency.",
				v.Name, how, s.Variants[0].Name))
		}
	}
	return notes
}

// endRounds gives the run the verdict of its worst repeat, and counts those that did not pass.
func endRounds(s *record.Summary) {
	s.Verdict, s.Reasons = record.Pass, nil
	for _, verdict := range []record.Verdict{record.Fail, record.Invalid} {
		for _, variant := range s.VariantNames() {
			these := slices.DeleteFunc(repeatsOf(*s, variant), func(r record.Repeat) bool {
				return r.Verdict != verdict
			})
			if len(these) == 0 {
				continue
			}
			what := "missed the limits"
			if verdict == record.Invalid {
				what = "cannot be trusted"
			}
			whose := ""
			if variant != "" {
				whose = " of " + variant
			}
			s.Verdict = verdict
			s.Reasons = append(s.Reasons, fmt.Sprintf("%d of %d repeats%s %s. In repeat %d: %s",
				len(these), len(repeatsOf(*s, variant)), whose, what, these[0].Repeat, these[0].Reasons[0]))
		}
	}
}

// scaleOut returns the scaling efficiencies: each repeat's maximum per server, over the first variant's mean of that.
func scaleOut(s record.Summary) (metrics []record.Metric) {
	perServer := func(v record.Variant) (samples []float64) {
		for _, m := range s.Metrics {
			if m.Of.Variant == v.Name && strings.HasPrefix(m.Name, "max_") && !m.AtLeast && v.Servers > 0 {
				for _, sample := range m.Samples {
					samples = append(samples, sample/float64(v.Servers))
				}
				break
			}
		}
		return samples
	}
	for _, v := range s.Variants {
		if unlikeFirstVariant(s, v) != "" {
			continue
		}
		first := record.Mean(perServer(s.Variants[0]))
		for _, sample := range perServer(v) {
			if first > 0 {
				of := record.Subject{Variant: v.Name}
				efficiency := record.NewMetric(record.ScalingEfficiency, of, record.Ratio, record.Higher, sample/first)
				metrics = append(metrics, efficiency)
			}
		}
	}
	return record.Join(metrics)
}
