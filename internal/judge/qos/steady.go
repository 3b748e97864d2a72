package qos

import (
	"math"
	"slices"

	"tilemark/internal/record"
)

// Steady reports whether the last needed rates span at most 20% of their mean,
// and the line that fits them spans at most 10% of it.
func Steady(rates []float64, needed int) bool {
	if len(rates) < needed || needed < 2 {
		return false
	}
	rates = rates[len(rates)-needed:]
	mean := record.Mean(rates)
	var covariance, variance float64
	for i, rate := range rates {
		x := float64(i) - float64(needed-1)/2
		covariance += float64(x * (rate - mean))
		variance += float64(x * x)
	}
	return slices.Max(rates)-slices.Min(rates) <= 0.2*mean &&
		math.Abs(covariance/variance)*float64(needed-1) <= 0.1*mean
}
