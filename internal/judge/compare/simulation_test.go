package compare

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"tilemark/internal/record"
)

// build is a simulated service. From repeat to repeat its median varies by 1%, its p90 by 10%, its p99 by 40% and its
// slowest by 70%. Its failures come in bursts: their rate varies by half.
type build struct {
	operations int
	// slower is the factor on all latencies, and failures the mean share of each operation that fails.
	slower, failures float64
	// tail is a further factor on the first operation's p99, and broken a further share of it that fails.
	tail, broken float64
}

func (b build) run(name string, repeats int, random *rand.Rand) Side {
	const due = 1000
	noise := func(deviation float64) float64 { return math.Exp(deviation * random.NormFloat64()) }
	return fixedRun(name, repeats, func(step *record.Step) {
		burst := noise(0.5)
		for i := range b.operations {
			share, tail := b.failures*burst, 1.0
			if i == 0 {
				share, tail = share+b.broken, max(1, b.tail)
			}
			var failed int64
			if share > 0 {
				failed = int64(distuv.Poisson{Lambda: share * due, Src: random}.Rand())
			}
			op := operation(fmt.Sprint("op", i), due, failed, 40*max(1, b.slower)*noise(0.01))
			*op.P90 *= record.Millis(noise(0.1))
			*op.P99 *= record.Millis(noise(0.4) * tail)
			*op.Max *= record.Millis(noise(0.7) * tail)
			step.Operations = append(step.Operations, op)
		}
	})
}

func TestErrorRatesOfTheGate(t *testing.T) {
	const studies = 200
	one, ten := build{operations: 1}, build{operations: 10}
	flaky := build{operations: 10, failures: 0.001}
	type bounds struct{ least, maxRepeats float64 }
	rarely, never, mostly := bounds{0, 0.03}, bounds{0, 0}, bounds{0.9, 1}
	for _, c := range []struct {
		name            string
		repeats         int
		base, candidate build
		passes, fails   bounds
	}{
		{"equal, 1 operation", 6, one, one, mostly, rarely},
		{"equal, 10 operations", 6, ten, ten, mostly, rarely},
		{"equal, 10 operations", 12, ten, ten, mostly, rarely},
		{"equal, 0.1% fail", 12, flaky, flaky, bounds{0.85, 1}, rarely},
		{"2.5% slower", 12, one, build{operations: 1, slower: 1.025}, mostly, rarely},
		{"7.5% slower", 12, one, build{operations: 1, slower: 1.075}, never, mostly},
		{"one p99 of 10 is 5 times as long", 6, ten, build{operations: 10, tail: 5}, never, bounds{0.6, 1}},
		{"0.5% of one of 10 fail", 6, ten, build{operations: 10, broken: 0.005}, never, mostly},
		{"4% of one of 10 fail, against 0.1%", 6, flaky, build{operations: 10, broken: 0.04}, never, mostly},
	} {
		random, found := rand.New(rand.NewPCG(1, 2)), map[record.Verdict]int{}
		for range studies {
			found[Runs(c.base.run("a", c.repeats, random), c.candidate.run("b", c.repeats, random), 0.05).Gate.Verdict]++
		}
		passes, fails := float64(found[record.Pass])/studies, float64(found[record.Fail])/studies
		t.Logf("%s, %d repeats: %.1f%% pass, %.1f%% fail", c.name, c.repeats, 100*passes, 100*fails)
		if passes < c.passes.least || passes > c.passes.maxRepeats || fails < c.fails.least || fails > c.fails.maxRepeats {
			t.Errorf("want %v to pass, and %v to fail", c.passes, c.fails)
		}
	}
}
