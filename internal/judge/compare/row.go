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
	// p is the chance of so large a difference, either way, if there is none.
	p float64
	// estimate is nil if the figures give none. It has no error if the row is not tested.
	estimate *estimate
	// tested is true if the repeats are enough to tell the estimate from noise.
	tested bool
	// usual is the estimate without each side's worst repeats. A row that is tested has it.
	usual estimate
	noisiness
	// floor is what was added to each sample to give it a logarithm, if any was zero.
	floor float64
}

// samplesOf returns a metric's samples. If it has none, its value is the only sample.
func samplesOf(m record.Metric) []float64 {
	if len(m.Samples) == 0 {
		return []float64{m.Value}
	}
	return m.Samples
}

// newRow returns an inconclusive row with the arithmetic means of two metrics.
func newRow(base, candidate record.Metric) row {
	a, b := samplesOf(base), samplesOf(candidate)
	return row{p: 1, Row: record.Row{
		Metric: candidate.Name, Of: candidate.Of, Unit: base.Unit, Better: base.Better,
		Headline: base.Headline || candidate.Headline, Verdict: record.Inconclusive,
		Baseline: record.Mean(a), Candidate: record.Mean(b), BaselineRepeats: len(a), CandidateRepeats: len(b),
	}}
}

// compareFigures compares two sides' samples, in pairs if they come from the same rounds.
func compareFigures(base, candidate figure, by standard) row {
	base, candidate, by.paired = inPairs(base, candidate)
	r := compareMetric(base.Metric, candidate.Metric, by)
	r.withdrawIfSpoilt(by)
	return r
}

// withdrawIfSpoilt takes a row's verdict back if short turns have changed its figures. Zeros alone stay what they are.
func (r *row) withdrawIfSpoilt(by standard) {
	if by.spoilt != "" && (r.Baseline != 0 || r.Candidate != 0) {
		r.Verdict, r.Reason, r.RepeatsNeeded = record.Inconclusive, by.spoilt, 0
		r.tested = false
	}
}

func compareMetric(base, candidate record.Metric, by standard) row {
	a, b := samplesOf(base), samplesOf(candidate)
	r := newRow(base, candidate)
	r.Reason = withoutRatio(base, candidate)
	if r.Reason != "" {
		all := slices.Concat(a, b)
		if slices.Min(all) == 0 && base.Unit == candidate.Unit && r.directed() {
			r.compareWithZeros(a, b, floorOf(base.Unit, all), by)
		}
		return r
	}
	from, to := logsOf(a), logsOf(b)
	r.Baseline, r.Candidate = geometricMean(a), geometricMean(b)
	r.Change = new(math.Expm1(to.mean - from.mean))
	if r.directed() {
		r.estimate = &estimate{difference: to.mean - from.mean}
	}
	if n := min(len(a), len(b)); n < minRepeats {
		r.Reason = fmt.Sprintf("It takes at least %d repeats a side to tell a change from noise, and one side has %d.",
			minRepeats, n)
		r.RepeatsNeeded = minRepeats
		return r
	}
	resolution := max(base.Resolution, candidate.Resolution)
	if by.paired && record.IsPercentile(r.Metric) {
		resolution = max(resolution, percentileResolution)
	}
	chance, margin := by.alphaOf(r.Headline, len(a)), by.margin
	e := by.difference(a, b)
	spread := noise{deviation: e.stderr * math.Sqrt(1/(1/from.n+1/to.n)), paired: by.paired}
	e = e.withInterval(chance, resolution)
	e.stderr += by.doubt / e.critical
	low, high := math.Expm1(e.difference-e.halfWidth()), math.Expm1(e.difference+e.halfWidth())
	if math.IsInf(high, 0) {
		r.Reason = "The repeats are too far apart to give an interval."
		return r
	}
	r.Low, r.High = &low, &high
	r.p = min(1, e.p()*alpha/chance)
	if r.directed() {
		r.test(e, a, b)
		r.usual.stderr += by.doubt / e.critical
	}
	switch {
	case base.AtLeast || candidate.AtLeast:
		r.Reason = "A search stopped short of a real failure, so its maximum is only a lower bound."
	case !r.directed():
		r.Reason = "The metric does not say whether higher or lower is better."
	case -margin <= low && high <= margin:
		r.Verdict = record.Same
	case low > 0 && base.Better == record.Higher, high < 0 && base.Better == record.Lower:
		r.Verdict = record.Better
	case low > 0, high < 0:
		r.Verdict = record.Worse
	default:
		r.advise(e, spread, margin, resolution)
	}
	if r.Reason == "" && from.variance+to.variance == 0 {
		r.Reason = "Every repeat of each side gave the same value, so the interval has no noise in it."
	}
	if by.doubt > 0 {
		r.Reason = fmt.Sprintf("The interval is wider by %.2g%%, by which the short turns may have moved it.",
			100*by.doubt)
	}
	return r
}

// withoutRatio says why two metrics have no ratio, or returns "" if they have one.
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
func (r *row) advise(e estimate, spread noise, margin, resolution float64) {
	distance := max(math.Abs(e.difference), math.Log1p(margin)-math.Abs(e.difference))
	switch needed := spread.repeatsFor(distance); {
	case math.Log1p(resolution)/2 >= distance:
		r.Reason = "The search's resolution is too coarse to tell; use the standard profile, or a wider margin."
	case needed == 0:
		r.Reason = fmt.Sprintf("The repeats differ so much that even %d would not settle it.", maxRepeats)
	default:
		r.RepeatsNeeded = max(needed, min(r.BaselineRepeats, r.CandidateRepeats)+1)
		r.Reason = fmt.Sprintf("About %d repeats a side would probably settle it.", r.RepeatsNeeded)
	}
}

// test gives the row its estimates. The samples must be positive.
func (r *row) test(e estimate, base, candidate []float64) {
	r.estimate, r.tested = &e, true
	r.usual = differenceOf(trimmedLogsOf(base, r.Better), trimmedLogsOf(candidate, r.Better))
}

// directed reports whether the row says which way is better.
func (r *row) directed() bool { return r.Better == record.Higher || r.Better == record.Lower }

// loss is the logarithm of the factor by which the candidate is worse. The row must have an estimate.
func (r *row) loss() float64 { return r.lossOf(r.estimate.difference) }

// lossOf turns the logarithm of a rise into that of a loss.
func (r *row) lossOf(rise float64) float64 {
	if r.Better == record.Lower {
		return rise
	}
	return -rise
}

// logOf returns the loss of a candidate that is worse by a fraction of the baseline.
func (r *row) logOf(fraction float64) float64 {
	if r.Better == record.Lower {
		return math.Log1p(fraction)
	}
	return -math.Log1p(-fraction)
}

// rulesOut reports whether the candidate is surely not worse by more than the margin.
func (r *row) rulesOut(margin float64) bool {
	switch {
	case !r.tested:
		return false
	case r.floor > 0:
		return r.Verdict == record.Better || r.Better == record.Lower && r.Candidate == 0
	}
	return r.loss()+r.estimate.halfWidth() <= r.logOf(margin)
}

// geometricMean needs positive samples. It is exact for equal ones.
func geometricMean(samples []float64) float64 {
	if slices.Min(samples) == slices.Max(samples) {
		return samples[0]
	}
	return math.Exp(logsOf(samples).mean)
}
