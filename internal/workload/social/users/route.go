package users

import (
	"math/rand/v2"
	"time"

	"tilemark/internal/driver"
)

// weights holds a chance for each operation, on any scale.
type weights [operationCount]float64

// drawBy draws the index of one of the choices, each as often as its weight says.
func drawBy[T any](r *rand.Rand, choices []T, weight func(T) float64) int {
	var total float64
	for _, choice := range choices {
		total += weight(choice)
	}
	left := total * r.Float64()
	drawn := 0
	for i := 0; i < len(choices) && left >= 0; i++ {
		if w := weight(choices[i]); w > 0 {
			left -= w
			drawn = i
		}
	}
	return drawn
}

func (w weights) draw(r *rand.Rand) driver.Op {
	return driver.Op(drawBy(r, w[:], func(weight float64) float64 { return weight }))
}

// stationary is the stationary distribution: how users are spread over the operations in the long run.
var stationary = func() weights {
	crowd := weights{home: 1}
	for range 100 {
		var next weights
		for from, op := range operations {
			for to, percent := range op.next {
				next[to] += crowd[from] * percent / 100
			}
		}
		crowd = next
	}
	return crowd
}()

// route is the sequence and the times of a user's operations. It does not depend on any reply.
type route struct {
	random *rand.Rand
	// op is the operation that the user has come to.
	op driver.Op
}

// midway returns a route as it would be found at a random moment, just past its op. An exponential
// wait has no memory, so users who start this way make a steady load from the first second.
func midway(r *rand.Rand) route { return route{random: r, op: stationary.draw(r)} }

func (r *route) advance() driver.NextOp {
	r.op = operations[r.op].next.draw(r.random)
	return driver.NextOp{Op: r.op, Pace: driver.Cycle, Wait: time.Duration(r.random.ExpFloat64() * float64(meanCycle))}
}
