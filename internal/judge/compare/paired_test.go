package compare

import (
	"math"
	"math/rand/v2"
	"testing"

	"tilemark/internal/record"
)

func inRounds(rounds []int, samples ...float64) figure { return figure{rate(samples...), rounds} }

func TestPairsAreThoseOfOneRound(t *testing.T) {
	// The baseline lacks the second round, and the candidate the last. The machine's speed doubles and halves.
	base := inRounds([]int{1, 3, 4, 5, 6}, 100, 200, 50, 120, 999)
	candidate := inRounds([]int{1, 2, 3, 4, 5}, 90, 1, 182, 44.5, 108)
	r := compareFigures(base, candidate, standard{margin: 0.05})
	// The logarithms of the four ratios have the mean -0.10539 and the deviation 0.009073, and t is 3.182.
	if r.Verdict != record.Worse || r.BaselineRepeats != 4 || math.Abs(*r.Low+0.11293) > 1e-4 || math.Abs(*r.High+0.08694) > 1e-4 {
		t.Errorf("%+v from %v to %v", r.Row, *r.Low, *r.High)
	}
	if r := compareFigures(inRounds(nil, base.Samples...), candidate, standard{margin: 0.05}); r.Verdict != record.Inconclusive {
		t.Errorf("without rounds: %+v", r.Row)
	}
}

// sequential adds rounds as "repeat: auto" does, and returns the shares of studies that miss the truth, and that say "same".
func sequential(ratio, margin float64, most int, design func(last bool) *record.Design) (missed, same float64) {
	const studies = 1000
	random := rand.New(rand.NewPCG(5, 6))
	for range studies {
		var rounds []int
		var a, b []float64
		var r row
		for speed := 1.0; len(rounds) < most && (len(rounds) < minRepeats || r.Verdict == record.Inconclusive); {
			speed *= math.Exp(0.1 * random.NormFloat64())
			sample := func() float64 { // one in ten meets a burst of noise
				return speed * math.Exp(0.01*random.NormFloat64()*map[bool]float64{true: 4, false: 1}[random.IntN(10) == 0])
			}
			rounds, a, b = append(rounds, len(rounds)), append(a, sample()), append(b, ratio*sample())
			r = compareFigures(inRounds(rounds, a...), inRounds(rounds, b...), standard{margin: margin, design: design(len(rounds) == most)})
		}
		if *r.Low > ratio-1 || *r.High < ratio-1 {
			missed += 1.0 / studies
		}
		if r.Verdict == record.Same {
			same += 1.0 / studies
		}
	}
	return missed, same
}

func TestErrorRatesHoldAlthoughEveryRoundIsLookedAt(t *testing.T) {
	auto := func(last bool) *record.Design {
		return &record.Design{Sequential: &record.Sequential{BudgetSpent: last}}
	}
	for _, most := range []int{6, 24} {
		different, _ := sequential(1, 0.0001, most, auto)
		_, same := sequential(0.9799, 0.02, most, auto)
		t.Logf("in up to %d rounds, equal variants differ in %.1f%%, and a loss just over the margin is the same in %.1f%%", most, 100*different, 100*same)
		if different >= 0.05 || same >= 0.025 {
			t.Error("that is too often")
		}
	}
	if naive, _ := sequential(1, 0.0001, 24, func(bool) *record.Design { return nil }); naive < 0.15 {
		t.Errorf("looks at the usual level err in only %.1f%%, so this test shows nothing", 100*naive)
	}
}
