package compare

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tilemark/internal/judge/carryover"
	"tilemark/internal/record"
)

// Side is a baseline or a candidate.
type Side struct {
	Name string
	record.Summary
	// Partial is true if it is known not to have finished.
	Partial bool
	// rounds gives, for a variant, the round of each sample of each metric. It is nil for a run.
	rounds map[record.Key][]int
}

// Runs compares two runs.
func Runs(base, candidate Side, margin float64) record.Comparison {
	var e evidence
	e.add(base, candidate, "", func(record.Subject) standard { return standard{margin: margin} })
	c := record.Comparison{Format: record.Format, Baseline: base.Name, Candidate: candidate.Name}
	c.Rows, c.Gate = e.decide(margin)
	for _, variant := range base.VariantNames() {
		for _, d := range differences(base.SetupOf(variant), candidate.SetupOf(variant)) {
			d.Variant = variant
			c.Differences = append(c.Differences, d)
		}
	}
	if rulesDiffer(base, candidate) {
		c.Differences = append(c.Differences, record.Difference{
			What:     "rules of judging",
			Baseline: fmt.Sprint(base.JudgedBy()), Candidate: fmt.Sprint(candidate.JudgedBy()),
		})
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
	findings := carryover.Review(s, margin)
	for _, v := range s.Variants[1:] {
		if v.LeftOut != "" {
			continue
		}
		alike = alike && len(v.Sets) == 0 && !v.Hooks
		e.add(base, sideOf(s, v.Name), v.Name, func(of record.Subject) standard {
			return standard{margin: margin, design: s.Design}.inTurns(findings, of, v.Name)
		})
		for _, d := range differences(first.Setup, v.Setup) {
			d.Variant = v.Name
			d.Varied = varies(first, d) || varies(v, d)
			s.Differences = append(s.Differences, d)
		}
	}
	rows, gate := e.decide(margin)
	s.Comparisons, s.Gate = rows, &gate
	s.Calibration = nil
	if alike {
		s.Calibration = calibrate(s)
	}
	return s
}

// sideOf returns a variant as if it were a run of its own.
func sideOf(s record.Summary, variant string) Side {
	side := Side{Name: variant, Partial: !s.Complete, Summary: record.Summary{Setup: s.SetupOf(variant)}}
	side.rounds = map[record.Key][]int{}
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
			for _, m := range record.Join(r.Metrics) {
				side.rounds[m.Key()] = append(side.rounds[m.Key()], r.Repeat)
			}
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
	// Each of these holds sentences. invalidReasons keep the gate from concluding anything, misses fail it,
	// gaps keep it from passing, and remarks change nothing.
	invalidReasons, misses, gaps, remarks []string
}

// add compares a candidate with its baseline. Its rows get the variant's name, if there is one.
func (e *evidence) add(base, candidate Side, variant string, by func(record.Subject) standard) {
	first := len(e.rows)
	e.addMetrics(base, candidate, by)
	e.addRules(base, candidate, e.rows[first:])
	e.addOperations(base, candidate, e.rows[first:], by)
	for i := first; i < len(e.rows); i++ {
		e.rows[i].Of.Variant = cmp.Or(variant, e.rows[i].Of.Variant)
	}
	e.addMisses(base, candidate)
	e.gaps = appendNew(e.gaps, slices.Concat(missingSamples(base), missingSamples(candidate))...)
	invalid := slices.Concat(unreliable(base), unreliable(candidate), incomparable(base, candidate))
	e.invalidReasons = appendNew(e.invalidReasons, invalid...)
}

// addMetrics adds a row for each metric that both sides have.
func (e *evidence) addMetrics(base, candidate Side, by func(record.Subject) standard) {
	others := map[record.Key]record.Metric{}
	for _, m := range resolvedMetrics(candidate.Summary) {
		others[m.Key()] = m
	}
	var unpaired []string
	for _, m := range resolvedMetrics(base.Summary) {
		other, paired := others[m.Key()]
		if paired {
			r := compareFigures(figure{m, base.rounds[m.Key()]}, figure{other, candidate.rounds[m.Key()]}, by(m.Of))
			r.Watched = !r.Headline && noticeable(m, base) && noticeable(other, candidate)
			e.rows = append(e.rows, r)
		} else if m.Headline {
			unpaired = appendNew(unpaired, m.Name)
		}
	}
	if len(unpaired) > 0 {
		e.gaps = append(e.gaps, fmt.Sprintf("%s lacks headline figures that %s has, or has them at other loads: %s.",
			candidate.Name, base.Name, strings.Join(unpaired, ", ")))
	}
}

// appendNew appends the texts that the list does not have yet.
func appendNew(list []string, texts ...string) []string {
	for _, text := range texts {
		if !slices.Contains(list, text) {
			list = append(list, text)
		}
	}
	return list
}

// resolvedMetrics returns one metric for each key. The headline figures of a single search get its resolution.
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
