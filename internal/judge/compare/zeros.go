package compare

import (
	"math"
	"slices"

	"tilemark/internal/record"
)

// compareWithZeros judges figures that have no ratio because some are zero, as failures mostly are. It adds a
// floor to every sample, and tests the logarithms of the sums. The row gets a verdict, but no change.
func (r *row) compareWithZeros(base, candidate []float64, floor float64, by standard) {
	base, candidate = raised(base, floor), raised(candidate, floor)
	from, to := logsOf(base), logsOf(candidate)
	r.floor = floor
	r.estimate = &estimate{difference: to.mean - from.mean}
	zero := r.Baseline == 0 && r.Candidate == 0
	if min(len(base), len(candidate)) < minRepeats || zero && r.Better == record.Higher {
		return
	}
	// A latency of zero is one that a tool rounded away, so how far it lies from the candidate's is not known.
	if record.IsPercentile(r.Metric) && r.Baseline == 0 && !zero {
		return
	}
	r.test(by.difference(base, candidate), base, candidate)
	r.p = min(1, r.estimate.p()*alpha/by.alphaOf(r.Headline, len(base)))
	// A verdict must agree with the means that stand beside it.
	sure := r.p <= alpha && (r.estimate.difference > 0) == (r.Candidate > r.Baseline)
	switch {
	case zero:
		r.Verdict, r.Reason = record.Same, "It is zero in every repeat of both sides."
	case sure && r.loss() > 0:
		r.Verdict = record.Worse
	case sure && r.Better == record.Lower:
		// Where higher is better, a baseline of zero did not work, and is nothing to improve on.
		r.Verdict = record.Better
	}
}

func raised(samples []float64, floor float64) []float64 {
	sums := make([]float64, len(samples))
	for i, sample := range samples {
		sums[i] = sample + floor
	}
	return sums
}

// floorOf returns about the least that can be told from zero: one of a count, or else half the smallest figure seen.
func floorOf(unit record.Unit, samples []float64) float64 {
	positive := slices.DeleteFunc(slices.Clone(samples), func(sample float64) bool { return sample <= 0 })
	if unit == record.Count || len(positive) == 0 {
		return 1
	}
	// Half of the smallest number that exists is zero.
	return max(slices.Min(positive)/2, math.SmallestNonzeroFloat64)
}
