package compare

import (
	"math"
	"slices"

	"tilemark/internal/record"
)

// percentileResolution is a histogram's bucket either way. Two sides that are all but equal can be a whole bucket
// apart in every round.
const percentileResolution = 2.0 / 128

// figure is a metric of one side. Rounds gives the round of each sample, and is nil unless the side is a variant.
type figure struct {
	record.Metric
	rounds []int
}

// inPairs keeps the samples of the rounds that both sides have. It changes nothing, and returns false, if there
// are no such rounds.
func inPairs(base, candidate figure) (_, _ figure, paired bool) {
	var a, b []float64
	if len(base.rounds) == len(base.Samples) && len(candidate.rounds) == len(candidate.Samples) {
		for i, round := range base.rounds {
			if j := slices.Index(candidate.rounds, round); j >= 0 {
				a, b = append(a, base.Samples[i]), append(b, candidate.Samples[j])
			}
		}
	}
	if len(a) > 0 {
		base.Samples, candidate.Samples = a, b
	}
	return base, candidate, len(a) > 0
}

// pairedDifference estimates the mean difference of logarithms within a round, by Student's method. Whatever the
// machine did to both sides in a round cancels. The samples must be positive.
func pairedDifference(base, candidate []float64) estimate {
	ratios := make([]float64, len(base))
	for i := range base {
		ratios[i] = math.Log(candidate[i]) - math.Log(base[i])
	}
	l := summarize(ratios)
	return estimate{difference: l.mean, stderr: math.Sqrt(l.variance / l.n), freedom: l.n - 1}
}

// standard is how a row is tested.
type standard struct {
	margin float64
	// design is nil for two runs, whose repeats have no rounds in common.
	design *record.Design
	paired bool
	// doubt is by how much short turns may have moved the ratio. If they surely have, spoilt says how.
	doubt  float64
	spoilt string
}

// difference estimates the change between two sides' samples, which must be positive.
func (s standard) difference(base, candidate []float64) estimate {
	if s.paired {
		return pairedDifference(base, candidate)
	}
	return differenceOf(logsOf(base), logsOf(candidate))
}

// A run that looks at its results after every round, and stops when it likes them, has many chances to be wrong.
// So each look may err only seldom, and the last gets what is left of alpha. Together they err less often than one.
const (
	// lookAlpha is that of each of the first earlyLooks. Later ones get less, so that any number add up to little.
	lookAlpha, earlyLooks = 0.005, 8
	lastLookAlpha         = 0.03
)

// alphaOf returns the chance that a row's interval may miss the truth, after so many rounds.
func (s standard) alphaOf(headline bool, rounds int) float64 {
	switch {
	case s.design == nil || s.design.Sequential == nil:
		return alpha
	case s.design.Sequential.BudgetSpent || !headline:
		return lastLookAlpha
	}
	return lookAlpha * min(1, earlyLooks*earlyLooks/float64(rounds*rounds))
}

// Settled reports whether more rounds would add nothing: every headline has a verdict and, if the gate decides the
// run, no row is open.
func Settled(s record.Summary) bool {
	return !slices.ContainsFunc(s.Comparisons, func(r record.Row) bool {
		return r.Headline && r.Verdict == record.Inconclusive || s.Gated && r.Unsettled
	})
}
