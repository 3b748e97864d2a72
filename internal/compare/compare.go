package compare

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tilemark/internal/record"
)

// Side is a baseline or a candidate.
type Side struct {
	Name string
	record.Summary
	// Partial is true if it is known not to have finished.
	Partial bool
}

// Runs compares two runs.
func Runs(base, candidate Side, margin float64) record.Comparison {
	var e evidence
	e.add(base, candidate, "", margin)
	c := record.Comparison{Format: record.Format, Baseline: base.Name, Candidate: candidate.Name}
	c.Rows, c.Gate = e.decide(margin)
	for _, variant := range base.VariantNames() {
		for _, d := range differences(base.SetupOf(variant), candidate.SetupOf(variant)) {
			d.Variant = variant
			c.Differences = append(c.Differences, d)
		}
	}
	return c
}

// Variants adds to a run's summary the comparison of each variant with the first.
func Variants(s record.Summary, margin float64) record.Summary {
	if len(s.Variants) == 0 {
		return s
	}
	var e evidence
	first, base := s.Variants[0], sideOf(s, s.Variants[0].Name)
	alike := len(first.Sets) == 0 && !first.Hooks
	s.Differences = nil
	for _, v := range s.Variants[1:] {
		if v.LeftOut != "" {
			continue
		}
		alike = alike && len(v.Sets) == 0 && !v.Hooks
		e.add(base, sideOf(s, v.Name), v.Name, margin)
		for _, d := range differences(first.Setup, v.Setup) {
			d.Variant, d.Varied = v.Name, varies(first, d) || varies(v, d)
			s.Differences = append(s.Differences, d)
		}
	}
	rows, gate := e.decide(margin)
	if s.Comparisons, s.Gate, s.Calibration = rows, &gate, nil; alike {
		s.Calibration = calibrate(s.Metrics)
	}
	return s
}

// sideOf returns a variant as if it were a run of its own.
func sideOf(s record.Summary, variant string) Side {
	side := Side{Name: variant, Partial: !s.Complete, Summary: record.Summary{Setup: s.SetupOf(variant)}}
	for _, m := range s.Metrics {
		if m.Of.Variant == variant {
			m.Of.Variant = ""
			side.Metrics = append(side.Metrics, m)
		}
	}
	for _, step := range s.Steps {
		if step.Variant == variant {
			step.Variant = ""
			side.Steps = append(side.Steps, step)
		}
	}
	for _, r := range s.Repeats {
		if r.Variant == variant {
			r.Variant = ""
			side.Repeats = append(side.Repeats, r)
			if r.Verdict == record.Invalid && r.Complete {
				side.Verdict = record.Invalid
			}
		}
	}
	return side
}

// evidence is all that a gate is decided on.
type evidence struct {
	rows []row
	// Each of these holds sentences. Doubts keep the gate from concluding anything, and gaps only from passing.
	doubts, misses, gaps []string
}

// add gives the rows the variant's name, if there is one.
func (e *evidence) add(base, candidate Side, variant string, margin float64) {
	baseline, others := resolvedMetrics(base.Summary), resolvedMetrics(candidate.Summary)
	places := map[record.Key]int{}
	for i, m := range others {
		places[m.Key()] = i
	}
	var unpaired []string
	for _, m := range baseline {
		if i, paired := places[m.Key()]; paired {
			r := compareMetric(m, others[i], margin)
			r.Of.Variant = cmp.Or(variant, r.Of.Variant)
			e.rows = append(e.rows, r)
		} else if m.Headline && !slices.Contains(unpaired, m.Name) {
			unpaired = append(unpaired, m.Name)
		}
	}
	if len(unpaired) > 0 {
		e.gaps = append(e.gaps, fmt.Sprintf("%s lacks headline figures that %s has, or has them at other loads: %s.", candidate.Name, base.Name, strings.Join(unpaired, ", ")))
	}
	for _, gap := range slices.Concat(missingSamples(base), missingSamples(candidate)) {
		if !slices.Contains(e.gaps, gap) {
			e.gaps = append(e.gaps, gap)
		}
	}
	for _, doubt := range slices.Concat(doubts(base), doubts(candidate), incomparable(base, candidate)) {
		if !slices.Contains(e.doubts, doubt) {
			e.doubts = append(e.doubts, doubt)
		}
	}
	e.misses = append(e.misses, newMisses(base, candidate)...)
}

// resolvedMetrics has one metric for each key, and gives a lone search's figures its resolution.
func resolvedMetrics(s record.Summary) []record.Metric {
	var metrics []record.Metric
	count := map[record.Key]int{}
	for _, m := range s.Metrics {
		if s.Search != nil && m.Headline {
			m.Resolution = max(m.Resolution, s.Search.Resolution)
		}
		m.Samples = samplesOf(m)
		metrics = append(metrics, m)
		count[m.Key()]++
	}
	metrics = record.Join(metrics)
	for i, m := range metrics {
		if count[m.Key()] > 1 { // a load that one deployment ran twice is not two repeats
			metrics[i].Samples = []float64{m.Value}
		}
	}
	return metrics
}
