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
	varied := false
	for i, sample := range samples {
		values[i] = math.Log(sample)
		varied = varied || values[i] != values[0]
	}
	l := logs{n: float64(len(values)), mean: record.Mean(values)}
	if varied {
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

// estimate is a difference of logarithms, by Welch's method.
type estimate struct {
	difference float64
	// stderr is its standard error, with so many degrees of freedom.
	stderr, freedom float64
	// critical is the number of standard errors from the middle of the interval to its ends.
	critical float64
}

// welch estimates the difference of two sides, each of at least two samples, with a confidence interval.
// The interval is no narrower than the resolution.
func welch(base, candidate logs, resolution float64) estimate {
	e := differenceOf(base, candidate)
	e.critical = critical(e.freedom)
	e.stderr = max(e.stderr, math.Log1p(resolution)/2/e.critical)
	return e
}

// differenceOf is welch without the interval, which is the costly part to compute.
func differenceOf(base, candidate logs) estimate {
	a, b := base.variance/base.n, candidate.variance/candidate.n
	e := estimate{difference: candidate.mean - base.mean, stderr: math.Sqrt(a + b), freedom: base.n + candidate.n - 2}
	if a+b > 0 {
		a, b = a/(a+b), b/(a+b)
		e.freedom = 1 / (a*a/(base.n-1) + b*b/(candidate.n-1))
	}
	return e
}

func critical(freedom float64) float64 {
	return distuv.StudentsT{Sigma: 1, Nu: freedom}.Quantile(1 - alpha/2)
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

// noise is the standard deviation of both sides together.
func noise(base, candidate logs) float64 { return math.Sqrt((base.variance + candidate.variance) / 2) }

// resolved is the difference that an interval of so many repeats a side would clear about 19 times in 20.
func resolved(noise float64, repeats int) float64 {
	n := float64(repeats)
	return 2 * critical(2*n-2) * noise * math.Sqrt(2/n)
}

// repeatsFor returns the fewest repeats a side that resolve a difference, or 0 if it takes too many.
func repeatsFor(noise, difference float64) int {
	// The normal distribution's answer is a little too low, and so a good start.
	start := 2 * math.Pow(2*distuv.UnitNormal.Quantile(1-alpha/2)*noise/difference, 2)
	if !(start <= maxRepeats) {
		return 0
	}
	for n := max(minRepeats, int(start)); n <= maxRepeats; n++ {
		if resolved(noise, n) <= difference {
			return n
		}
	}
	return 0
}
