package search

import (
	"math"
	"time"

	"gonum.org/v1/gonum/stat/distuv"

	"tilemark/internal/record"
)

// Confidence is that of the prediction interval behind a range, before it is widened for drift that was not seen.
const Confidence = 0.9

// Range is where the maximum of another search on the same machine would probably lie.
type Range struct {
	Low, High float64
	// Variation is how far the machine's highest speed was above its lowest, as a fraction.
	// It is nil if the trials do not show that.
	Variation *float64
	// Readings counts the trials that show the speed.
	Readings int
}

const (
	// Short windows on a steady server give readings with a deviation of up to scatter, as its pauses fall in or
	// out of them. That is no sign of drift, and alone makes a range no wider than steadyWidth on each side.
	scatter     = 0.022
	steadyWidth = 0.048
	// hidden is the part of the readings' own noise that is taken to hide a change of speed.
	hidden = 1.0 / 3
	// horizon is the time within which the other search is taken to run.
	horizon = 2 * time.Hour
)

// RangeOf returns the range around a confirmed maximum. The lowest failure lies a fraction, the gap, above that.
// The range is symmetric on a logarithmic scale, on which its widths are reckoned.
func RangeOf(c Config, trials []Trial, maximum, gap float64) Range {
	e := evidenceOf(trials)
	speed := e.speed()
	n := speed.readings
	// Two searches of a steady server each end somewhere in the gap under its capacity.
	byGap := 0.9 * math.Log1p(gap)
	deviation := max(speed.deviation, hidden*speed.noise)
	width := math.Hypot(byGap, e.unseenDrift()*Prediction(deviation, n, c.Confidence))
	// A contradiction shows only the least by which the speed moved.
	contradiction := e.contradiction()
	width = min(max(width, 1.5*contradiction), math.Ln2)
	if speed.deviation <= scatter && speed.noise <= 1.5*scatter && contradiction <= 2*scatter {
		width = min(width, steadyWidth)
	}
	fraction := math.Expm1(max(width, byGap))

	r := Range{Low: c.under(maximum, fraction), High: c.over(maximum, fraction), Readings: n}
	if r.Low <= 0 {
		r.Low = maximum // there is no lower load
	}
	if n > 1 || contradiction > 0 {
		r.Variation = new(record.Round(math.Expm1(max(speed.spread, contradiction))))
	}
	return r
}

// Prediction returns how far from the mean of n samples with a standard deviation one more would lie at most,
// with some confidence. It is zero for fewer than two.
func Prediction(deviation float64, n int, confidence float64) float64 {
	if n < 2 {
		return 0
	}
	// With one degree of freedom the interval would be too wide to say anything.
	t := distuv.StudentsT{Sigma: 1, Nu: float64(max(2, n-1))}
	return t.Quantile((1+confidence)/2) * deviation * math.Sqrt(1+1/float64(n))
}

// unseenDrift returns how many times as far the speed is taken to move within the horizon as during the readings.
// The power is the one that makes ranges hold on the machines of the simulation.
func (e evidence) unseenDrift() float64 {
	seconds := 1.0
	for _, r := range e.readings {
		if r.near {
			seconds += e.trials[r.trial].Seconds
		}
	}
	return max(1, math.Pow(horizon.Seconds()/seconds, 0.2))
}

// contradiction returns the logarithm of the widest ratio between a load that passed and a lower one that failed.
// It leaves out a failure far under a pass, which was an accident and no change of speed.
func (e evidence) contradiction() (widest float64) {
	for _, pass := range e.trials {
		for _, fail := range e.trials {
			if pass.Verdict != record.Pass || fail.Verdict != record.Fail || pass.Load > nearness*fail.Load {
				continue
			}
			ratio := pass.Load / fail.Load
			if pass.Purpose == record.Probe && fail.Purpose == record.Confirm {
				ratio /= 1 + 2*widestGap // a probe is short enough to pass at a little more
			}
			widest = max(widest, math.Log(ratio))
		}
	}
	return widest
}
