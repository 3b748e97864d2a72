package search_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"tilemark/internal/judge/search"
	"tilemark/internal/record"
)

var quick = search.Config{Axis: record.Users, SearchPlan: record.SearchPlan{Start: 1000, Lowest: 30, Resolution: 0.05, Confirmations: 1}}

// play runs a search to its end.
func play(t *testing.T, c search.Config, try func(search.Decision) search.Trial) (search.Decision, []search.Trial) {
	t.Helper()
	var trials []search.Trial
	for len(trials) < 200 {
		d := search.Next(c, trials)
		if d.Done {
			return d, trials
		}
		if d.Load < c.Lowest || c.Highest > 0 && d.Load > c.Highest {
			t.Fatalf("tried %v, outside %+v", d.Load, c)
		}
		trial := try(d)
		trial.Load, trial.Purpose = d.Load, d.Purpose
		trials = append(trials, trial)
	}
	t.Fatalf("the search does not end: %+v", trials)
	return search.Decision{}, nil
}

func passIf(ok bool) search.Trial {
	if ok {
		return search.Trial{Verdict: record.Pass}
	}
	return search.Trial{Verdict: record.Fail}
}

func count(trials []search.Trial, load float64, purpose record.Purpose, verdict record.Verdict) (n int) {
	for _, t := range trials {
		if t.Load == load && t.Purpose == purpose && t.Verdict == verdict {
			n++
		}
	}
	return n
}

func TestASharpCapacityIsBracketedToTheResolution(t *testing.T) {
	for _, capacity := range []float64{30, 31, 99, 999, 1000, 1001, 6400, 1e6} {
		end, trials := play(t, quick, func(d search.Decision) search.Trial { return passIf(d.Load <= capacity) })
		above := trials[end.Above].Load
		if end.Maximum > capacity || above <= capacity || above > end.Maximum*1.05 {
			t.Errorf("capacity %v: maximum %v, failed at %v", capacity, end.Maximum, above)
		}
	}
}

func TestTheEndsOfTheRange(t *testing.T) {
	end, trials := play(t, quick, func(search.Decision) search.Trial { return passIf(false) })
	if end.Maximum != 0 || trials[end.Above].Load != quick.Lowest {
		t.Errorf("when all fails: %+v after %+v", end, trials)
	}
	capped := quick
	capped.Highest = 2345
	end, trials = play(t, capped, func(search.Decision) search.Trial { return passIf(true) })
	if end.Maximum != 2345 || end.Above != -1 || count(trials, 2345, record.Confirm, record.Pass) != 1 {
		t.Errorf("when all passes: %+v after %+v", end, trials)
	}
}

func TestOneAccidentDoesNotDecide(t *testing.T) {
	const capacity = 5000
	for _, accident := range []search.Trial{{Verdict: record.Fail}, {Verdict: record.Fail, Narrow: true}, {Verdict: record.Invalid}} {
		step := 0
		end, _ := play(t, quick, func(d search.Decision) search.Trial {
			if step++; step == 2 {
				return accident
			}
			return passIf(d.Load <= capacity)
		})
		if end.Maximum < capacity/1.05 || end.Maximum > capacity {
			t.Errorf("after %+v at 2,000 users the maximum is %v", accident, end.Maximum)
		}
	}
}

func TestProbesThatFlatterAreOverruledByConfirmations(t *testing.T) {
	end, trials := play(t, quick, func(d search.Decision) search.Trial {
		return passIf(d.Load <= 3000 || d.Purpose == record.Probe && d.Load <= 6000)
	})
	if end.Maximum > 3000 || end.Maximum < 3000/1.07 {
		t.Errorf("maximum %v after %+v", end.Maximum, trials)
	}
}

func TestAnInvalidStepAboveTheMaximumIsReported(t *testing.T) {
	end, trials := play(t, quick, func(d search.Decision) search.Trial {
		if d.Load > 3000 {
			return search.Trial{Verdict: record.Invalid}
		}
		return passIf(true)
	})
	if end.Maximum < 3000/1.05 || trials[end.Above].Verdict != record.Invalid {
		t.Errorf("%+v after %+v", end, trials)
	}
}

func TestGrowthAimsJustBeyondFullCPUs(t *testing.T) {
	pass := func(load, busy float64) search.Trial {
		return search.Trial{Load: load, Purpose: record.Probe, Verdict: record.Pass, Busy: busy, KeptUp: 1}
	}
	for want, trials := range map[float64][]search.Trial{
		2000: {pass(1000, 0)},
		4000: {pass(1000, 0.1)},
		2080: {pass(1000, 0.5)},
		1050: {pass(1000, 1)},
		// A fifth of the CPU is in use without load, so it is full at 8,000 users, and not at 6,670.
		8320: {pass(1000, 0.3), pass(4000, 0.6)},
	} {
		if d := search.Next(quick, trials); d.Load != want {
			t.Errorf("after %+v the next load is %v, want %v", trials, d.Load, want)
		}
	}
}

// paced returns a step of a server that is bound by its CPU, and carries a capacity.
func paced(load, capacity float64) search.Trial {
	trial := passIf(load <= capacity)
	trial.Busy, trial.KeptUp, trial.Seconds = min(1, load/capacity), min(1, capacity/load), 10
	return trial
}

func TestTheCostOfAnOperationLeadsStraightToTheMaximum(t *testing.T) {
	end, trials := play(t, quick, func(d search.Decision) search.Trial { return paced(d.Load, 7000) })
	if end.Maximum > 7000 || end.Maximum < 7000/1.05 || len(trials) > 5 {
		t.Errorf("maximum %v after %+v", end.Maximum, trials)
	}
}

// A burst of noise overloads the server, so the step looks like a real failure in every measurement.
func TestOneBadMomentInAnyProbeDoesNotDecide(t *testing.T) {
	const capacity = 20000
	for unlucky := range 4 {
		for _, left := range []float64{0.01, 0.5, 0.8, 0.97} {
			step := -1
			end, trials := play(t, quick, func(d search.Decision) search.Trial {
				if step++; step == unlucky && d.Purpose == record.Probe {
					return paced(d.Load, left*min(d.Load, capacity))
				}
				return paced(d.Load, capacity)
			})
			if end.Maximum > capacity || end.Maximum < capacity/1.08 {
				t.Errorf("with %v left in step %d the maximum is %v, after %+v", left, unlucky, end.Maximum, trials)
			}
		}
	}
}

func TestTilesMoveInFifths(t *testing.T) {
	c := search.Config{Axis: record.Tiles, SearchPlan: record.SearchPlan{Start: 1, Lowest: 0.2, Resolution: 0.001, Confirmations: 1}}
	end, trials := play(t, c, func(d search.Decision) search.Trial { return passIf(d.Load < 2.7) })
	if end.Maximum != 2.6 || trials[end.Above].Load != 2.8 {
		t.Errorf("%+v after %+v", end, trials)
	}
}

// Whatever the verdicts and measurements, a search ends, and its maximum passed every confirmation and lies below all that was ruled out.
func TestAnyVerdictsEndInAConfirmedLoad(t *testing.T) {
	for seed := range uint64(2000) {
		r := rand.New(rand.NewPCG(seed, 2))
		c := search.Config{Axis: record.Users, SearchPlan: record.SearchPlan{Start: 100, Lowest: 1, Highest: 20000, Resolution: 0.01, Confirmations: 1 + r.IntN(3), Confidence: search.Confidence}}
		passing := r.Float64()
		end, trials := play(t, c, func(search.Decision) search.Trial {
			// Any measurement may be absent.
			upTo := func(most float64) float64 { return most * r.Float64() * float64(min(1, r.IntN(4))) }
			trial := search.Trial{
				Verdict: record.Pass, Busy: upTo(1.1), KeptUp: upTo(1.2), Throughput: upTo(1000), Pressure: upTo(5), Seconds: upTo(20),
			}
			if r.Float64() >= passing {
				trial.Verdict, trial.Narrow = []record.Verdict{record.Fail, record.Invalid}[r.IntN(2)], r.IntN(2) == 0
			}
			return trial
		})
		if end.Above >= 0 && (trials[end.Above].Load <= end.Maximum || trials[end.Above].Verdict == record.Pass) {
			t.Fatalf("seed %d: %+v after %+v", seed, end, trials)
		}
		confirmed := count(trials, end.Maximum, record.Confirm, record.Pass) >= c.Confirmations && count(trials, end.Maximum, record.Confirm, record.Fail) == 0
		if end.Maximum != math.Round(end.Maximum) || end.Maximum > 0 && !confirmed || end.Maximum == 0 && end.Above < 0 {
			t.Fatalf("seed %d: %+v after %+v", seed, end, trials)
		}
		if end.Maximum == 0 || end.Above < 0 {
			continue
		}
		found := search.RangeOf(c, trials, end.Maximum, trials[end.Above].Load/end.Maximum-1)
		if !(found.Low > 0 && found.Low <= end.Maximum && end.Maximum < found.High && found.High <= 3*end.Maximum) {
			t.Fatalf("seed %d: the range of %v is %+v, after %+v", seed, end.Maximum, found, trials)
		}
	}
}

func TestHighestThatFits(t *testing.T) {
	got := quick.HighestThat(1000, 100000, func(load float64) bool { return load <= 17000 })
	if got > 17000 || got < 17000/1.05 {
		t.Errorf("got %v", got)
	}
}

// An invalid step says nothing, so it must not stand in for the second failure that bounds a search.
func TestAnInvalidStepBearsOutNoFailure(t *testing.T) {
	const capacity, unlucky = 5000, 2000
	for _, accidents := range [][]search.Trial{
		{{Verdict: record.Invalid}, {Verdict: record.Fail, Narrow: true}},
		{{Verdict: record.Fail, Narrow: true}, {Verdict: record.Invalid}},
		{{Verdict: record.Invalid}, {Verdict: record.Fail}},
	} {
		end, trials := play(t, quick, func(d search.Decision) search.Trial {
			if d.Load == unlucky && len(accidents) > 0 {
				accident := accidents[0]
				accidents = accidents[1:]
				return accident
			}
			return passIf(d.Load <= capacity)
		})
		if len(accidents) > 0 || end.Maximum < capacity/1.05 {
			t.Errorf("the maximum is %v, after %+v", end.Maximum, trials)
		}
	}
}
