// Package compare says how a candidate differs from a baseline, and how sure that is.
// The unit of evidence is a repeat, never a request. It is pure.
package compare

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"tilemark/internal/record"
)

const (
	// alpha is the chance that an interval misses the truth.
	alpha = 0.05
	// minRepeats is the number of repeats a side that it takes to conclude anything.
	minRepeats = 3
	// maxRepeats is the largest number of repeats that is worth suggesting.
	maxRepeats = 1000
)

// logs describes the logarithms of one side's samples.
type logs struct{ n, mean, variance float64 }

// logsOf summarises the logarithms of positive samples. The variance of one sample, or of equal ones, is exactly zero.
func logsOf(samples []float64) logs {
	values := make([]float64, len(samples))
	for i, sample := range samples {
		values[i] = math.Log(sample)
	}
	return summarize(values)
}

func summarize(values []float64) logs {
	l := logs{n: float64(len(values)), mean: record.Mean(values)}
	if slices.Min(values) != slices.Max(values) {
		l.variance = stat.Variance(values, nil)
	}
	return l
}

// trimmedLogsOf is logsOf without the worst third of the samples, of which it needs at least three. As in
// Yuen's test, the variance is winsorized: it is that of all samples, with the worst ones set to the worst kept.
func trimmedLogsOf(samples []float64, better record.Direction) logs {
	sorted := slices.Sorted(slices.Values(samples))
	if better == record.Higher {
		slices.Reverse(sorted)
	}
	kept := len(sorted) - len(sorted)/3
	l := logsOf(sorted[:kept])
	for i := kept; i < len(sorted); i++ {
		sorted[i] = sorted[kept-1]
	}
	all := logsOf(sorted)
	l.variance = all.variance * (all.n - 1) / (l.n - 1)
	return l
}

// estimate is a difference of logarithms.
type estimate struct {
	difference float64
	// stderr is its standard error, with so many degrees of freedom.
	stderr, freedom float64
	// critical is the number of standard errors from the middle of the interval to its ends.
	critical float64
}

// withInterval adds an interval that misses the truth with some chance. It is no narrower than the resolution.
func (e estimate) withInterval(chance, resolution float64) estimate {
	e.critical = critical(e.freedom, chance)
	e.stderr = max(e.stderr, math.Log1p(resolution)/2/e.critical)
	return e
}

// differenceOf estimates the difference of two independent sides, each of at least two samples, by Welch's method.
func differenceOf(base, candidate logs) estimate {
	a, b := base.variance/base.n, candidate.variance/candidate.n
	e := estimate{difference: candidate.mean - base.mean, stderr: math.Sqrt(a + b), freedom: base.n + candidate.n - 2}
	if a+b > 0 {
		a, b = a/(a+b), b/(a+b)
		e.freedom = 1 / (a*a/(base.n-1) + b*b/(candidate.n-1))
	}
	return e
}

func critical(freedom, chance float64) float64 {
	return distuv.StudentsT{Sigma: 1, Nu: freedom}.Quantile(1 - chance/2)
}

// halfWidth is half the width of the interval.
func (e estimate) halfWidth() float64 { return e.critical * e.stderr }

// p is the chance of so large a difference, either way, if there is none.
func (e estimate) p() float64 {
	if e.difference == 0 {
		return 1
	} else if e.stderr == 0 {
		return 0
	}
	return 2 * distuv.StudentsT{Sigma: 1, Nu: e.freedom}.Survival(math.Abs(e.difference)/e.stderr)
}

// beyond is the chance of an estimate that exceeds the truth by so much or more.
func (e estimate) beyond(excess float64) float64 {
	switch {
	case e.stderr > 0:
		return distuv.StudentsT{Sigma: 1, Nu: e.freedom}.Survival(excess / e.stderr)
	case excess > 0:
		return 0
	}
	return 1
}

// noise is how much one side's figure differs from repeat to repeat.
type noise struct {
	// deviation is its standard deviation. If paired is true, that leaves out what both sides have in common.
	deviation float64
	paired    bool
}

// resolved is the difference that an interval of so many repeats a side would clear about 19 times in 20.
func (n noise) resolved(repeats int) float64 {
	freedom := float64(repeats - 1)
	if !n.paired {
		freedom *= 2
	}
	return 2 * critical(freedom, alpha) * n.deviation * math.Sqrt(2/float64(repeats))
}

// repeatsFor returns the fewest repeats a side that resolve a difference, or 0 if it takes too many.
func (n noise) repeatsFor(difference float64) int {
	// The normal distribution's answer is a little too low, and so a good start.
	start := 2 * math.Pow(2*distuv.UnitNormal.Quantile(1-alpha/2)*n.deviation/difference, 2)
	if !(start <= maxRepeats) {
		return 0
	}
	for repeats := max(minRepeats, int(start)); repeats <= maxRepeats; repeats++ {
		if n.resolved(repeats) <= difference {
			return repeats
		}
	}
	return 0
}
