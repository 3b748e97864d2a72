package compare

import (
	"math"
	"slices"

	"tilemark/internal/record"
)

// calibrate learns from the headline metrics of equal variants how fine a difference the machine can show.
func calibrate(s record.Summary) (all []record.Sensitivity) {
	var keys []record.Key
	figures := map[record.Key][]figure{}
	for _, variant := range s.VariantNames() {
		side := sideOf(s, variant)
		for _, m := range side.Metrics {
			if !m.Headline {
				continue
			}
			if figures[m.Key()] == nil {
				keys = append(keys, m.Key())
			}
			figures[m.Key()] = append(figures[m.Key()], figure{m, side.rounds[m.Key()]})
		}
	}
	for _, key := range keys {
		if spread, repeats, known := noiseOf(figures[key]); known {
			all = append(all, sensitivityOf(figures[key][0].Metric, spread, repeats))
		}
	}
	return all
}

// noiseOf returns the noise in comparing the first of some equal figures with the others, over so many repeats.
func noiseOf(equal []figure) (_ noise, repeats int, known bool) {
	var variances []float64
	var paired bool
	for _, other := range equal[1:] {
		var base figure
		base, other, paired = inPairs(equal[0], other)
		n := min(len(base.Samples), len(other.Samples))
		if n < minRepeats || slices.Min(slices.Concat(base.Samples, other.Samples)) <= 0 {
			continue
		}
		stderr := standard{paired: paired}.difference(base.Samples, other.Samples).stderr
		variances = append(variances, stderr*stderr*float64(n)/2)
		repeats = max(repeats, n)
	}
	return noise{deviation: math.Sqrt(record.Mean(variances)), paired: paired}, repeats, len(variances) > 0
}

func sensitivityOf(m record.Metric, spread noise, repeats int) record.Sensitivity {
	s := record.Sensitivity{
		Metric: m.Name, Of: m.Of, Noise: spread.deviation, Repeats: repeats,
		Resolves: max(math.Expm1(spread.resolved(repeats)), m.Resolution),
	}
	for _, change := range []float64{0.01, 0.02, 0.05, 0.1, 0.2} {
		need := record.Need{Change: change}
		if change >= m.Resolution {
			need.Repeats = spread.repeatsFor(math.Log1p(change))
		}
		s.Needs = append(s.Needs, need)
	}
	return s
}
