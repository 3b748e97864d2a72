package compare

import (
	"cmp"
	"fmt"
	"slices"

	"tilemark/internal/record"
)

// decide marks the regressions among the rows, and concludes the gate.
func (e *evidence) decide(margin float64) (rows []record.Row, gate record.Gate) {
	var headlines []*row
	for i := range e.rows {
		if e.rows[i].Headline {
			headlines = append(headlines, &e.rows[i])
		}
	}
	// By Holm's method, so that many metrics do not raise the chance of a false alarm.
	slices.SortStableFunc(headlines, func(a, b *row) int { return cmp.Compare(a.p, b.p) })
	regressions, open, significant := 0, 0, true
	for i, r := range headlines {
		significant = significant && r.p <= alpha/float64(len(headlines)-i)
		if r.Low == nil && r.Verdict == record.Same {
			continue
		} else if r.Low == nil || r.Better != record.Higher && r.Better != record.Lower {
			open++
			continue
		}
		likely, worst := r.losses()
		if r.Regression = significant && r.Verdict == record.Worse && likely > margin; r.Regression {
			regressions++
		} else if worst > margin {
			open++
		}
	}
	for _, r := range e.rows {
		rows = append(rows, r.Row)
	}

	gate = record.Gate{Verdict: record.Invalid, Margin: margin}
	of := func(n int) string { return fmt.Sprintf("%d of %d headline figures", n, len(headlines)) }
	percent := fmt.Sprintf("%.4g%%", 100*margin)
	switch {
	case len(e.doubts) > 0:
		gate.Reasons = slices.Concat(e.doubts, e.misses)
	case regressions > 0:
		gate.Verdict, gate.Reasons = record.Fail, append([]string{fmt.Sprintf("Worse by more than %s: %s.", percent, of(regressions))}, slices.Concat(e.misses, e.gaps)...)
	case len(e.misses) > 0:
		gate.Verdict, gate.Reasons = record.Fail, e.misses
	case len(headlines) == 0:
		gate.Reasons = append([]string{"There is no headline figure that both sides have."}, e.gaps...)
	case open > 0:
		gate.Reasons = append([]string{fmt.Sprintf("A loss of more than %s is not ruled out for %s.", percent, of(open))}, e.gaps...)
	case len(e.gaps) > 0:
		gate.Reasons = e.gaps
	default:
		gate.Verdict, gate.Reasons = record.Pass, []string{fmt.Sprintf("A loss of more than %s is ruled out for every headline figure.", percent)}
	}
	return rows, gate
}

// doubts says why a side cannot be relied on.
func doubts(s Side) (sentences []string) {
	if s.Partial {
		sentences = append(sentences, s.Name+" has not finished.")
	} else if s.Verdict == record.Invalid {
		sentences = append(sentences, s.Name+" has a measurement that is invalid.")
	}
	if slices.ContainsFunc(s.Metrics, func(m record.Metric) bool { return m.AtLeast }) {
		sentences = append(sentences, fmt.Sprintf("The maximum of %s is only a lower bound.", s.Name))
	}
	return sentences
}

// missingSamples says which headline figures some of a side's repeats did not give, as a search that fails gives no maximum.
func missingSamples(s Side) (sentences []string) {
	repeats := map[string]int{}
	for _, r := range s.Repeats {
		if r.Complete {
			repeats[r.Variant]++
		}
	}
	for _, m := range s.Metrics {
		if n := repeats[m.Of.Variant]; m.Headline && len(samplesOf(m)) < n {
			sentences = append(sentences, fmt.Sprintf("%s has no %s from %d of its %d repeats, so the others flatter it.", s.Name, m.Name, n-len(samplesOf(m)), n))
		}
	}
	return sentences
}

// outcomes counts how often a side met and missed its limits.
type outcomes struct{ met, missed int }

// outcomesOf counts at each fixed load. A search or a run without steps is counted whole, since probes are meant to fail.
func outcomesOf(s Side) (levels []record.Subject, at map[record.Subject]outcomes) {
	at = map[record.Subject]outcomes{}
	count := func(level record.Subject, verdict record.Verdict) {
		o, seen := at[level]
		if !seen {
			levels = append(levels, level)
		}
		switch verdict {
		case record.Pass:
			o.met++
		case record.Fail:
			o.missed++
		default:
		}
		at[level] = o
	}
	for _, step := range s.Steps {
		// A curve's fixed steps follow a search. Another program's steps may not state their purpose.
		if level := step.Subject(); !step.Aborted && (step.Purpose == record.Fixed || step.Purpose == "" && !searched(s.Summary)) {
			level.Variant = step.Variant
			count(level, step.Verdict)
		}
	}
	if len(levels) > 0 {
		return levels, at
	}
	for _, r := range s.Repeats {
		count(record.Subject{Variant: r.Variant}, r.Verdict)
	}
	if len(levels) == 0 {
		count(record.Subject{}, s.Verdict)
	}
	return levels, at
}

func searched(s record.Summary) bool {
	return s.Search != nil || slices.ContainsFunc(s.Metrics, func(m record.Metric) bool {
		return m.Name == record.Users.MaximumName() || m.Name == record.Rate.MaximumName() || m.Name == record.Tiles.MaximumName()
	})
}

// newMisses says where the candidate misses limits that the baseline always meets.
func newMisses(base, candidate Side) (sentences []string) {
	_, before := outcomesOf(base)
	levels, after := outcomesOf(candidate)
	for _, level := range levels {
		was, is := before[level], after[level]
		if was == (outcomes{}) && base.Verdict == record.Pass && level == (record.Subject{}) {
			was.met = 1 // only the candidate lacks steps
		}
		if was.met == 0 || was.missed > 0 || is.missed == 0 {
			continue
		}
		where := ""
		if level.Variant != "" {
			where = " in " + level.Variant
		}
		if level.Load().Amount() > 0 {
			where += fmt.Sprint(" at ", level.Load())
		}
		sentences = append(sentences, fmt.Sprintf("%s missed its limits%s in %d of %d repeats, and %s in none.", candidate.Name, where, is.missed, is.met+is.missed, base.Name))
	}
	return sentences
}
