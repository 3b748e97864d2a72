// Package score turns a step's records into scores. Everything in it is a pure
// function. No reference machine is needed: every ratio is against a platform that takes no time at all.
package score

import (
	"maps"
	"math"
	"slices"
	"time"

	"tilemark/internal/record"
)

// Ratio returns an instance's successful throughput over what the same users would
// achieve with instant replies. There is none without samples, or for users who never pause.
func Ratio(rules record.Rules, tallies record.Tallies) (float64, bool) {
	var ok, due int64
	var waited time.Duration
	for _, op := range rules.Operations {
		if !op.Class.Queues() {
			continue
		}
		tally := tallies.Of(op.Name)
		due += tally.Due()
		if op.Class.InMix() {
			ok += tally.OK()
		}
		for _, bucket := range tally.Distribution() {
			waited += bucket.Top * time.Duration(bucket.Count)
		}
	}
	switch {
	case due == 0 || rules.Think != nil && *rules.Think == 0:
		return 0, false
	case rules.Think == nil:
		return float64(ok) / float64(due), true
	default:
		// Each pause counts at its mean, since its length owes nothing to the platform.
		think := rules.Think.Seconds()
		return think * float64(ok) / (think*float64(due) + waited.Seconds()), true
	}
}

// App returns the sum over tiles of the geometric mean of their workloads' ratios, a partial
// tile counting for its fraction. There is none without a tile, or if a ratio is missing.
func App(instances []record.InstanceResult) (float64, bool) {
	ratios, fractions := map[int][]float64{}, map[int]float64{}
	for _, instance := range instances {
		if instance.Fraction == 0 {
			continue
		}
		if instance.Ratio == nil {
			return 0, false
		}
		ratios[instance.Tile] = append(ratios[instance.Tile], *instance.Ratio)
		fractions[instance.Tile] = instance.Fraction
	}
	var sum float64
	for _, tile := range slices.Sorted(maps.Keys(ratios)) {
		sum += fractions[tile] * geometricMean(ratios[tile])
	}
	return sum, len(ratios) > 0
}

func geometricMean(values []float64) float64 {
	product := 1.0
	for _, v := range values {
		product *= v
	}
	return math.Pow(product, 1/float64(len(values)))
}

// Infra returns the number of lanes times the geometric mean of the four kinds' ratios, each of which is
// pause / (pause + mean duration). There is none unless every lane of every kind has finished once.
func Infra(plan record.InfraPlan, operations []record.InfraOperation) (float64, bool) {
	var ratios []float64
	for _, kind := range record.InfraKinds {
		times := record.TimesOf(kind, operations)
		if times.Lanes == 0 || times.Lanes < plan.Lanes {
			return 0, false
		}
		ratios = append(ratios, float64(plan.Pause)/float64(plan.Pause+times.Mean))
	}
	return float64(plan.Lanes) * geometricMean(ratios), true
}

// Full returns the score of a platform that has both an application and an infrastructure score.
func Full(app, infrastructure float64) float64 { return 0.8*app + 0.2*infrastructure }

// Scaling returns a step's throughput for each CPU or instance, over the same in a step of the smallest size.
// There is none unless both passed.
func Scaling(smallest, step record.Step) (float64, bool) {
	base, _ := smallest.Metric(record.Throughput)
	got, measured := step.Metric(record.Throughput)
	bothPassed := smallest.Verdict == record.Pass && step.Verdict == record.Pass
	if !bothPassed || step.Scale.Size() == 0 || !measured || base.Value == 0 {
		return 0, false
	}
	return got.Value / float64(step.Scale.Size()) / (base.Value / float64(smallest.Scale.Size())), true
}
