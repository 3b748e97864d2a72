package search_test

import (
	"math"
	"math/rand/v2"
	"time"
)

// machine says how a simulated machine's speed moves.
type machine struct {
	name   string
	drifts []drift
	// A burst takes up to two fifths of the speed for some seconds, and a stall all of it for a second or three.
	// Each comes once in so much time, or never if that is zero.
	burstEvery, stallEvery time.Duration
}

// drift is a random walk of the logarithm of the speed, which forgets where it was within its memory.
type drift struct {
	deviation float64
	memory    time.Duration
}

var (
	steady   = machine{name: "steady"}
	drifting = machine{name: "drifting", drifts: []drift{{0.05, 3 * time.Minute}, {0.02, 15 * time.Second}}}
	// A run sees only a small part of this one's drift.
	creeping = machine{name: "creeping", drifts: []drift{{0.06, 30 * time.Minute}, {0.02, 15 * time.Second}}}
	restless = machine{
		name: "restless", drifts: []drift{{0.15, 5 * time.Minute}, {0.04, 15 * time.Second}},
		burstEvery: 5 * time.Minute, stallEvery: 20 * time.Minute,
	}
)

// clock is one run's time on a machine.
type clock struct {
	machine
	random *rand.Rand
	now    time.Duration
	walks  []float64
	// Until upsetEnds, a burst or a stall leaves only a share of the speed.
	upsetEnds time.Duration
	left      float64
}

func (m machine) start(random *rand.Rand) *clock {
	c := &clock{machine: m, random: random}
	for _, d := range m.drifts {
		c.walks = append(c.walks, d.deviation*random.NormFloat64())
	}
	return c
}

// pass lets some time go by, and returns the speed at its end, which is 1 on average.
func (c *clock) pass(elapsed time.Duration) float64 {
	c.now += elapsed
	var sum float64
	for i, d := range c.drifts {
		kept := math.Exp(-elapsed.Seconds() / d.memory.Seconds())
		c.walks[i] = kept*c.walks[i] + d.deviation*math.Sqrt(1-kept*kept)*c.random.NormFloat64()
		sum += c.walks[i]
	}
	switch {
	case c.happens(c.burstEvery):
		c.upset(4*time.Second, 0.6+0.3*c.random.Float64())
	case c.happens(c.stallEvery):
		c.upset(time.Second, 0)
	}
	if c.now < c.upsetEnds {
		return c.left * math.Exp(sum)
	}
	return math.Exp(sum)
}

func (c *clock) happens(every time.Duration) bool {
	return every > 0 && c.random.Float64() < tick.Seconds()/every.Seconds()
}

// upset lasts from one to three times the shortest.
func (c *clock) upset(shortest time.Duration, left float64) {
	c.upsetEnds = c.now + time.Duration(float64(shortest)*(1+2*c.random.Float64()))
	c.left = left
}
