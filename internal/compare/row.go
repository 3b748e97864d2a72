package compare

import (
	"fmt"
	"math"
	"slices"

	"tilemark/internal/record"
)

// row is a record.Row, with what the gate needs beside.
type row struct {
	record.Row
	p float64
}

// samplesOf takes a metric without samples for a single one.
func samplesOf(m record.Metric) []float64 {
	if len(m.Samples) == 0 {
		return []float64{m.Value}
	}
	return m.Samples
}

func compareMetric(base, candidate record.Metric, margin float64) row {
	a, b := samplesOf(base), samplesOf(candidate)
	r := row{p: 1, Row: record.Row{
		Metric: candidate.Name, Of: candidate.Of, Unit: base.Unit, Better: base.Better, Headline: base.Headline || candidate.Headline,
		Baseline: record.Mean(a), Candidate: record.Mean(b), BaselineRepeats: len(a), CandidateRepeats: len(b), Verdict: record.Inconclusive,
	}}
	nonzero := func(sample float64) bool { return sample != 0 }
	if base.Better == record.Lower && min(len(a), len(b)) >= fewest && !slices.ContainsFunc(slices.Concat(a, b), nonzero) {
		r.Verdict, r.Reason = record.Same, "It is zero in every repeat of both sides."
		return r
	}
	if r.Reason = withoutRatio(base, candidate); r.Reason != "" {
		return r
	}
	from, to := logsOf(a), logsOf(b)
	r.Change = new(math.Expm1(to.mean - from.mean))
	if n := min(len(a), len(b)); n < fewest {
		r.Reason, r.RepeatsNeeded = fmt.Sprintf("It takes at least %d repeats a side to tell a change from noise, and one side has %d.", fewest, n), fewest
		return r
	}
	resolution := max(base.Resolution, candidate.Resolution)
	e := welch(from, to, resolution)
	low, high := math.Expm1(e.difference-e.reach()), math.Expm1(e.difference+e.reach())
	if math.IsInf(high, 0) {
		r.Reason = "The repeats are too far apart to give an interval."
		return r
	}
	r.Low, r.High, r.p = &low, &high, e.p()
	switch {
	case base.AtLeast || candidate.AtLeast:
		r.Reason = "A search stopped short of a real failure, so its maximum is only a lower bound."
	case base.Better != record.Higher && base.Better != record.Lower:
		r.Reason = "The metric does not say whether higher or lower is better."
	case -margin <= low && high <= margin:
		r.Verdict = record.Same
	case low > 0 && base.Better == record.Higher, high < 0 && base.Better == record.Lower:
		r.Verdict = record.Better
	case low > 0, high < 0:
		r.Verdict = record.Worse
	default:
		r.advise(e, noise(from, to), margin, resolution)
	}
	if r.Reason == "" && from.variance+to.variance == 0 {
		r.Reason = "Every repeat of each side gave the same value, so the interval has no noise in it."
	}
	return r
}

// withoutRatio says why two metrics have no ratio, if they haven't.
func withoutRatio(base, candidate record.Metric) string {
	a, b := samplesOf(base), samplesOf(candidate)
	switch {
	case base.Unit != candidate.Unit:
		return fmt.Sprintf("The baseline is in %q, and the candidate in %q.", base.Unit, candidate.Unit)
	case slices.Max(a) == 0 && slices.Min(a) == 0:
		return "The baseline is zero, so a change cannot be given as a fraction of it."
	case slices.Min(a) <= 0 || slices.Min(b) <= 0:
		return "A repeat gave zero or less, so there is no ratio."
	case math.Log(slices.Max(b))-math.Log(slices.Min(a)) > 700:
		return "The figures are too far apart to give a ratio."
	}
	return ""
}

// advise says what would settle an inconclusive row: an interval clear of zero, or else one inside the margin.
func (r *row) advise(e estimate, noise, margin, resolution float64) {
	distance := max(math.Abs(e.difference), math.Log1p(margin)-math.Abs(e.difference))
	switch needed := repeatsFor(noise, distance); {
	case math.Log1p(resolution)/2 >= distance:
		r.Reason = "The search's resolution is too coarse to tell; use the standard profile, or a wider margin."
	case needed == 0:
		r.Reason = fmt.Sprintf("The repeats differ so much that even %d would not settle it.", most)
	default:
		r.RepeatsNeeded = max(needed, min(r.BaselineRepeats, r.CandidateRepeats)+1)
		r.Reason = fmt.Sprintf("About %d repeats a side would probably settle it.", r.RepeatsNeeded)
	}
}

// losses returns how much worse the candidate is, and may be at the worst. The row must have an interval.
func (r row) losses() (likely, worst float64) {
	if r.Better == record.Lower {
		return *r.Change, *r.High
	}
	return -*r.Change, -*r.Low
}
