package qos

import (
	"gonum.org/v1/gonum/stat/distuv"

	"tilemark/internal/record"
)

// significance is the probability below which an outcome is not put down to chance: 99.9% confidence.
const significance = 0.001

// surelyAbove reports whether count in n is too high to have come from a true share of p.
func surelyAbove(count, n int64, p float64) bool { return chanceAbove(count, n, p) < significance }

// chanceAbove returns the chance of count or more in n, at a true share of p.
// It is 1 for a count that is not above its mean.
func chanceAbove(count, n int64, p float64) float64 {
	if p >= 1 || float64(count) <= p*float64(n) {
		return 1
	}
	return distuv.Binomial{N: float64(n), P: p}.Survival(float64(count - 1))
}

// chanceBelow returns the chance of count or fewer in n, at a true share of p.
func chanceBelow(count, n int64, p float64) float64 { return chanceAbove(n-count, n, 1-p) }

// few reports whether a percentile of n samples allows so few bad ones that chance could decide.
func few(n int64, p record.Percentile) bool { return p.Allowed(n) < 10 }

// strictness says how a count of bad samples is held to a percentile.
type strictness int

const (
	// literal allows no more bad samples than the percentile does, however few there are.
	literal strictness = iota
	// lenient is for one instance among several, whose pool is judged literally. Among many
	// instances some are unlucky, so one with few samples misses only when that is sure.
	lenient
)

// tooMany reports whether bad samples in n miss a percentile.
func (s strictness) tooMany(bad, n int64, p record.Percentile) bool {
	return bad > p.Allowed(n) && (s == literal || !few(n, p) || surelyAbove(bad, n, p.Tail()))
}
