package qos

import (
	"gonum.org/v1/gonum/stat/distuv"

	"tilemark/internal/record"
)

// doubt is the chance below which something counts as sure: 99.9% confidence.
const doubt = 0.001

// surelyAbove reports whether count in n is too high to have come from a true share of p.
func surelyAbove(count, n int64, p float64) bool {
	return p < 1 && float64(count) > p*float64(n) && distuv.Binomial{N: float64(n), P: p}.Survival(float64(count-1)) < doubt
}

// surelyBelow reports whether count in n is too low to have come from a true share of p.
func surelyBelow(count, n int64, p float64) bool { return surelyAbove(n-count, n, 1-p) }

// few reports whether a percentile of n samples allows so few bad ones that chance could decide.
func few(n int64, p record.Percentile) bool { return p.Allowed(n) < 10 }

// tooMany reports whether bad samples in n miss a percentile. Unless the rule
// is literal, few samples miss it only when that is sure.
func tooMany(bad, n int64, p record.Percentile, literal bool) bool {
	return bad > p.Allowed(n) && (literal || !few(n, p) || surelyAbove(bad, n, p.Tail()))
}
