package search

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"tilemark/internal/record"
)

// speed is how the machine's speed moved during a search, on a logarithmic scale.
type speed struct {
	// readings counts those that show it. With fewer than two, the rest is zero.
	readings int
	// deviation is its standard deviation, and spread how far its highest value was above its lowest.
	deviation, spread float64
	// noise is the standard error of a typical reading. As much of their differences as it explains is left out above.
	noise float64
}

// leastError keeps a reading that seems exact from outweighing all others.
const leastError = 0.01

// speed tells a change of speed from the readings' own noise, as a meta-analysis with random effects does.
func (e evidence) speed() speed {
	var logs, weights, variances []float64
	for _, r := range e.readings {
		if t := e.trials[r.trial]; r.near && !e.onlyBounds(t) {
			relative := t.KeptUpError / max(t.KeptUp, lighter)
			logs = append(logs, math.Log(r.capacity))
			variances = append(variances, relative*relative)
			weights = append(weights, 1/(relative*relative+leastError*leastError))
		}
	}
	if len(logs) < 2 {
		return speed{readings: len(logs)}
	}
	// A reading's weight would also fall with the variance of the speed, so the first estimate evens them out.
	first, _ := excessVariance(logs, weights, variances)
	for i := range weights {
		weights[i] = 1 / (1/weights[i] + first)
	}
	variance, noise := excessVariance(logs, weights, variances)
	s := speed{readings: len(logs), deviation: math.Sqrt(variance), noise: math.Sqrt(noise)}
	if variance > 0 {
		s.spread = (slices.Max(logs) - slices.Min(logs)) * math.Sqrt(variance/(variance+noise))
	}
	return s
}

// excessVariance returns by how much some values' variance exceeds that of their own errors, and the latter.
func excessVariance(values, weights, variances []float64) (excess, own float64) {
	mean := stat.Mean(values, weights)
	var total, squares, freedom float64
	for _, weight := range weights {
		total += weight
	}
	for i, weight := range weights {
		share := weight * (1 - weight/total)
		squares += weight * (values[i] - mean) * (values[i] - mean)
		own += share * variances[i]
		freedom += share
	}
	return max(0, squares-own) / freedom, own / freedom
}

// onlyBounds reports whether a trial passed with its CPUs full, far under another that did. A server that batches its
// work fills its CPUs well before its maximum, so such a trial says only that the capacity is at least its load.
func (e evidence) onlyBounds(t Trial) bool {
	const full, farAbove = 0.96, 1.1
	if t.Verdict != record.Pass || !t.paced() || t.Busy < full*e.full {
		return false
	}
	return slices.ContainsFunc(e.trials, func(other Trial) bool {
		return other.Verdict == record.Pass && other.Load > farAbove*t.Load
	})
}
