package script

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"
)

// Distribution is the shape of a pause's lengths.
type Distribution string

// The distributions. The empty one always gives the mean.
const (
	Uniform     Distribution = "uniform"
	Exponential Distribution = "exponential"
	LogNormal   Distribution = "log-normal"
)

// Pause is a time between two operations.
type Pause struct {
	Distribution Distribution
	Mean         time.Duration
	// Spread is how far a uniform pause reaches to each side, or the standard deviation of a log-normal one.
	Spread time.Duration
}

// Draw returns one length. A pause that is always the same takes no random number.
func (p Pause) Draw(random *rand.Rand) time.Duration {
	mean, spread := float64(p.Mean), float64(p.Spread)
	switch p.Distribution {
	case Uniform:
		return time.Duration(mean + spread*(2*random.Float64()-1))
	case Exponential:
		return time.Duration(mean * random.ExpFloat64())
	case LogNormal:
		const longest = 365 * 24 * time.Hour
		variance := math.Log1p(spread * spread / (mean * mean))
		return time.Duration(min(mean*math.Exp(math.Sqrt(variance)*random.NormFloat64()-variance/2), float64(longest)))
	default:
		return p.Mean
	}
}

// String reads like "2s", "1s to 3s" or "2s on average, exponential".
func (p Pause) String() string {
	switch p.Distribution {
	case Uniform:
		return fmt.Sprintf("%v to %v", p.Mean-p.Spread, p.Mean+p.Spread)
	case Exponential:
		return fmt.Sprintf("%v on average, exponential", p.Mean)
	case LogNormal:
		return fmt.Sprintf("%v on average, log-normal with a deviation of %v", p.Mean, p.Spread)
	default:
		return p.Mean.String()
	}
}
