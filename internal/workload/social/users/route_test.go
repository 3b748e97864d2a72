package users

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"
)

// A crowd that starts mid-way does the same in its first second as five minutes later.
func TestACrowdIsSteadyFromItsFirstSecond(t *testing.T) {
	const crowd, span, later = 40000, time.Second, 5 * time.Minute
	r := rand.New(rand.NewPCG(1, 1))
	var first, last weights
	for range crowd {
		way := midway(r)
		for due := way.advance().Wait; due < later+span; due += way.advance().Wait {
			if due < span {
				first[way.op]++
			} else if due >= later {
				last[way.op]++
			}
		}
	}
	for i, op := range operations {
		if first[i] == 0 || math.Abs(first[i]-last[i]) > 4*math.Sqrt(first[i]+last[i]) {
			t.Errorf("%s: %v at the start and %v later", op.name, first[i], last[i])
		}
	}
}
