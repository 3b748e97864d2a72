package score_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"tilemark/internal/judge/score"
	"tilemark/internal/record"
)

func near(a, b float64) bool { return math.Abs(a-b) < 1e-9 }

func TestTheMethodsCheckRow(t *testing.T) {
	if got := score.Full(10.6, 0.8); !near(got, 8.64) {
		t.Errorf("10.6 and 0.8 give %v, want 8.64", got)
	}
}

func tally(name string, ok, failed int64, latency time.Duration) record.Tally {
	return record.Tally{
		Operation: name, Latency: record.Histogram{{Top: latency, Count: ok}}, Failures: []record.Failure{{Class: record.BadStatus, Count: failed}},
	}
}

var everyClass = []record.OperationRule{
	{Name: "own", Class: record.Foreground}, {Name: "behind", Class: record.Background},
	{Name: "poll", Class: record.Poll}, {Name: "news", Class: record.Delivery}, {Name: "apart", Class: record.Apart},
}

func TestRatios(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		think   *time.Duration
		tallies record.Tallies
		want    float64 // negative for none
	}{
		"paced, polls and deliveries apart": {nil, record.Tallies{
			tally("own", 79, 1, time.Second), tally("behind", 19, 1, ms), tally("poll", 5, 500, ms), tally("news", 5, 500, ms),
		}, 0.98},
		"instant replies":            {new(500 * ms), record.Tallies{tally("own", 100, 0, 0)}, 1},
		"replies as long as a pause": {new(500 * ms), record.Tallies{tally("own", 100, 0, 500*ms)}, 0.5},
		"failures and roll-backs":    {new(500 * ms), record.Tallies{tally("own", 96, 3, 125*ms), tally("apart", 1, 0, 2000*ms)}, 0.75},
		"no pause":                   {new(0 * ms), record.Tallies{tally("own", 100, 0, ms)}, -1},
		"no samples":                 {nil, record.Tallies{tally("poll", 5, 0, ms)}, -1},
	} {
		if got, ok := score.Ratio(record.Rules{Operations: everyClass, Think: c.think}, c.tallies); ok != (c.want >= 0) || ok && !near(got, c.want) {
			t.Errorf("%s: got %v, %v; want %v", name, got, ok, c.want)
		}
	}
}

func TestARatioIsAtMostOneAndFallsWithFailuresAndLatency(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 1000 {
		rules := record.Rules{Operations: everyClass, Think: new(time.Duration(1 + r.IntN(2e9)))}
		ok, failed, latency := 1+r.Int64N(1e6), r.Int64N(1000), time.Duration(r.IntN(1e9))
		ratio := func(failed int64, latency time.Duration) float64 {
			got, _ := score.Ratio(rules, record.Tallies{tally("own", ok, failed, latency)})
			return got
		}
		if base := ratio(failed, latency); base <= 0 || base > 1 || ratio(failed+1, latency) >= base || ratio(failed, latency+time.Millisecond) >= base {
			t.Fatalf("%d ok and %d failed at %v give %v", ok, failed, latency, base)
		}
	}
}

// tiles returns the instances of so many tiles, each with four scored workloads and one that is not.
func tiles(amount float64, ratio func() float64) (instances []record.InstanceResult) {
	for tile := 1; float64(tile-1) < amount; tile++ {
		for range 4 {
			instances = append(instances, record.InstanceResult{Part: record.Part{Tile: tile, Fraction: min(1, amount-float64(tile-1))}, Ratio: new(ratio())})
		}
		instances = append(instances, record.InstanceResult{Part: record.Part{Tile: tile}})
	}
	return instances
}

func app(instances []record.InstanceResult) float64 {
	if sum, ok := score.App(instances); ok {
		return sum
	}
	return math.NaN()
}

func TestATilesScoreIsAGeometricMean(t *testing.T) {
	ratios := []float64{1, 0.25, 0.5, 0.5, 1, 1, 1, 0.0625}
	next := func() (ratio float64) { ratio, ratios = ratios[0], ratios[1:]; return ratio }
	if got := app(tiles(1.4, next)); !near(got, 0.5+0.4*0.5) {
		t.Errorf("got %v", got)
	}
}

func TestTheAppScoresArithmetic(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 1))
	for range 500 {
		amount, same := float64(1+r.IntN(200))/5, 0.01+0.99*r.Float64()
		if got := app(tiles(amount, func() float64 { return same })); !near(got, amount*same) {
			t.Fatalf("%v tiles with every ratio at %v score %v", amount, same, got)
		}
		instances := tiles(amount, func() float64 { return 0.01 + 0.99*r.Float64() })
		whole := app(instances)
		if !(whole > 0 && whole <= amount) {
			t.Fatalf("%v tiles score %v", amount, whole)
		}
		if cut := 5 * r.IntN(len(instances)/5); cut > 0 && !near(app(instances[:cut])+app(instances[cut:]), whole) {
			t.Fatalf("%v tiles are not the sum of their parts", amount)
		}
		shuffled := slices.Clone(instances)
		if r.Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] }); !near(app(shuffled), whole) {
			t.Fatalf("the order of %v tiles changes their score", amount)
		}
		one := &instances[5*r.IntN(len(instances)/5)+r.IntN(4)]
		if *one.Ratio *= 0.9; !(app(instances) < whole) {
			t.Fatalf("a worse workload does not lower the score of %v tiles", amount)
		}
		if one.Ratio = nil; !math.IsNaN(app(instances)) {
			t.Fatal("there is a score though a ratio is missing")
		}
	}
	if _, ok := score.App([]record.InstanceResult{{Ratio: new(1.0)}}); ok {
		t.Error("a lone workload has a score")
	}
}

func TestScaling(t *testing.T) {
	step := func(cpus int, throughput float64, verdict record.Verdict) record.Step {
		return record.Step{Scale: record.Scale{CPUs: cpus}, Verdict: verdict, Metrics: []record.Metric{{Name: record.Throughput, Value: throughput}}}
	}
	if got, ok := score.Scaling(step(2, 100, record.Pass), step(8, 300, record.Pass)); !ok || !near(got, 0.75) {
		t.Errorf("got %v, %v", got, ok)
	}
	for _, verdicts := range [][2]record.Verdict{{record.Pass, record.Fail}, {record.Invalid, record.Pass}} {
		if _, ok := score.Scaling(step(1, 100, verdicts[0]), step(2, 150, verdicts[1])); ok {
			t.Errorf("steps that %v have an efficiency", verdicts)
		}
	}
}

func TestTheInfraScore(t *testing.T) {
	plan := record.InfraPlan{Lanes: 2, Pause: time.Minute}
	var operations []record.InfraOperation
	// The ratios are 1, 1/2, 1/2 and 1/4, whose geometric mean is 1/2.
	for i, mean := range []float64{0, 60, 60, 180} {
		for lane := 1; lane <= 2; lane++ {
			operations = append(operations, record.InfraOperation{Kind: record.InfraKinds[i], Lane: lane, Seconds: mean * float64(2*lane-1) / 2})
		}
	}
	late := record.InfraOperation{Kind: record.Clone, Lane: 2, Seconds: 1, Late: true}
	if got, ok := score.Infra(plan, append(operations, late)); !ok || math.Abs(got-1) > 1e-9 {
		t.Errorf("got %v, %v; want 1", got, ok)
	}
	if got, ok := score.Infra(plan, append(operations[:7], late)); ok {
		t.Errorf("with a lane that never finished under load, got %v", got)
	}
}
