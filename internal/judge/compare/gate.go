package compare

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tilemark/internal/record"
)

// decide marks the rows that fail the gate or keep it from passing, and concludes the gate.
func (e *evidence) decide(margin float64) (rows []record.Row, gate record.Gate) {
	var headlines, failures, others []*row
	for i := range e.rows {
		r := &e.rows[i]
		switch {
		case r.Headline:
			headlines = append(headlines, r)
		case !r.Watched:
		case r.Metric != record.FailureRate:
			others = append(others, r)
		case r.Baseline > 0 || r.Candidate > 0:
			failures = append(failures, r)
		}
	}
	judgeHeadlines(headlines, margin)
	// Failures are a family of their own, so that hundreds of latencies do not raise the bar for them.
	judgeWatched(failures, margin)
	judgeWatched(others, margin)
	for _, r := range e.rows {
		rows = append(rows, r.Row)
	}

	percent := fmt.Sprintf("%.4g%%", 100*margin)
	regressed, unsettled := findingsOf(headlines, slices.Concat(failures, others), percent)
	gate = record.Gate{Verdict: record.Invalid, Margin: margin}
	switch {
	case len(e.invalidReasons) > 0:
		gate.Reasons = slices.Concat(e.invalidReasons, e.misses)
	case len(regressed) > 0 || len(e.misses) > 0:
		gate.Verdict, gate.Reasons = record.Fail, slices.Concat(regressed, e.misses, e.gaps)
	case len(headlines) == 0:
		gate.Reasons = append([]string{"There is no headline figure that both sides have."}, e.gaps...)
	case len(unsettled) > 0 || len(e.gaps) > 0:
		gate.Reasons = slices.Concat(unsettled, e.gaps)
	default:
		gate.Verdict = record.Pass
		gate.Reasons = []string{fmt.Sprintf("A loss of more than %s is ruled out for every headline figure.", percent)}
	}
	gate.Reasons = append(gate.Reasons, e.remarks...)
	return rows, gate
}

// judgeHeadlines holds each row to the strict test: a loss beyond the margin must be ruled out.
func judgeHeadlines(rows []*row, margin float64) {
	significant := holm(rows, alpha, func(r *row) float64 { return r.p })
	for _, r := range rows {
		r.Regression = significant[r] && r.Verdict == record.Worse && r.loss() > r.logOf(margin)
		r.Unsettled = !r.Regression && !r.rulesOut(margin)
	}
}

// holm returns the rows that are significant by Holm's method, so that many rows do not raise the chance of a
// false alarm above the level.
func holm(rows []*row, level float64, p func(*row) float64) map[*row]bool {
	chances := make(map[*row]float64, len(rows))
	for _, r := range rows {
		chances[r] = p(r)
	}
	sorted := slices.SortedFunc(slices.Values(rows), func(a, b *row) int { return cmp.Compare(chances[a], chances[b]) })
	significant := map[*row]bool{}
	for i, r := range sorted {
		if chances[r] > level/float64(len(sorted)-i) {
			break
		}
		significant[r] = true
	}
	return significant
}

// findingsOf says in sentences which rows fail the gate, and which keep it from passing.
func findingsOf(headlines, watched []*row, margin string) (regressed, unsettled []string) {
	worse, open := marked(headlines)
	if len(worse) > 0 {
		regressed = append(regressed, fmt.Sprintf("Worse by more than %s: %d of %d headline figures.",
			margin, len(worse), len(headlines)))
	}
	if len(open) > 0 {
		unsettled = append(unsettled, fmt.Sprintf(
			"A loss of more than %s is not ruled out for %d of %d headline figures.",
			margin, len(open), len(headlines)))
	}
	worse, open = marked(watched)
	if len(worse) > 0 {
		regressed = append(regressed, fmt.Sprintf("Plainly worse: %s.", listOf(worse)))
	}
	if len(open) > 0 {
		unsettled = append(unsettled, fmt.Sprintf("It looks worse, and more repeats would tell: %s.", listOf(open)))
	}
	return regressed, unsettled
}

// marked names the rows that are regressions, and those that are unsettled.
func marked(rows []*row) (regressions, unsettled []string) {
	for _, r := range rows {
		name := r.Metric
		if whose := cmp.Or(r.Of.Operation, r.Of.Job, r.Of.Instance); whose != "" {
			name += " of " + whose
		} else if r.Metric == record.FailureRate {
			name += " of all operations"
		}
		if r.Regression {
			regressions = append(regressions, name)
		} else if r.Unsettled {
			unsettled = append(unsettled, name)
		}
	}
	return regressions, unsettled
}

// listOf gives the first few distinct names.
func listOf(names []string) string {
	const shown = 6
	names = appendNew(nil, names...)
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}

// unreliable says why a side cannot be relied on.
func unreliable(s Side) (sentences []string) {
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

// missingSamples says which headline figures some of a side's repeats did not give.
// For example, a search that fails gives no maximum.
func missingSamples(s Side) (sentences []string) {
	repeats := map[string]int{}
	for _, r := range s.Repeats {
		superseded := func(step record.Step) bool {
			return step.RepeatID == r.RepeatID && !step.Aborted && !step.Stands()
		}
		if r.Complete && !slices.ContainsFunc(s.Steps, superseded) {
			repeats[r.Variant]++
		}
	}
	for _, m := range s.Metrics {
		if n := repeats[m.Of.Variant]; m.Headline && len(samplesOf(m)) < n {
			sentences = append(sentences, fmt.Sprintf(
				"%s has no %s from %d of its %d repeats, so the others flatter it.",
				s.Name, m.Name, n-len(samplesOf(m)), n))
		}
	}
	return sentences
}
