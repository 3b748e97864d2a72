package compare

import (
	"math"
	"slices"

	"tilemark/internal/record"
)

// calibrate learns from the headline metrics of equal variants how fine a difference the machine can show.
func calibrate(metrics []record.Metric) (all []record.Sensitivity) {
	var pooled []record.Metric
	repeats := map[record.Key]int{}
	for _, m := range metrics {
		m.Of.Variant = ""
		if m.Headline {
			pooled = append(pooled, m)
			repeats[m.Key()] = max(repeats[m.Key()], len(m.Samples))
		}
	}
	for _, m := range record.Join(pooled) {
		n := repeats[m.Key()]
		if n < minRepeats || slices.Min(m.Samples) <= 0 {
			continue
		}
		noise := math.Sqrt(logsOf(m.Samples).variance)
		s := record.Sensitivity{
			Metric: m.Name, Of: m.Of, Noise: noise, Repeats: n,
			Resolves: max(math.Expm1(resolved(noise, n)), m.Resolution),
		}
		for _, change := range []float64{0.01, 0.02, 0.05, 0.1, 0.2} {
			need := record.Need{Change: change}
			if change >= m.Resolution {
				need.Repeats = repeatsFor(noise, math.Log1p(change))
			}
			s.Needs = append(s.Needs, need)
		}
		all = append(all, s)
	}
	return all
}
