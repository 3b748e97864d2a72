package search_test

import (
	"testing"

	"tilemark/internal/judge/search"
	"tilemark/internal/record"
)

func rangeOf(trials []search.Trial, maximum float64) search.Range {
	c := quick
	c.Confidence = search.Confidence
	return search.RangeOf(c, trials, maximum, c.Resolution)
}

func TestWithoutMeasurementsARangeIsTheResolution(t *testing.T) {
	got := rangeOf(trialsOf(t, "p4000+ p8000- p5660+ p6730- p6170- p5910- p5910- c5660+"), 5660)
	if got.Low != 5420 || got.High != 5910 || got.Variation != nil {
		t.Errorf("got %+v", got)
	}
}

func TestVerdictsThatContradictEachOtherWidenARange(t *testing.T) {
	got := rangeOf(trialsOf(t, "p6000- p5800+ p6000+ p7200+ p7500- c7200+"), 7200)
	if got.Low > 6000 || got.Variation == nil || *got.Variation != 0.2 {
		t.Errorf("got %+v", got)
	}
}

func TestACostThatFallsWithLoadIsNoChangeOfSpeed(t *testing.T) {
	searchWith := func(confirming float64) search.Range {
		var trials []search.Trial
		for _, step := range [][2]float64{{1000, 1}, {4000, 1}, {6000, 1}, {7900, 1}, {7900, confirming}} {
			load, slowness := step[0], step[1]
			trials = append(trials, search.Trial{
				Load: load, Verdict: record.Pass, Busy: (0.2 + load/10000) * slowness, KeptUp: 1, Seconds: 10,
			})
		}
		return rangeOf(trials, 7900)
	}
	if got := searchWith(1); *got.Variation > 0.001 || got.Low < 7900*0.95 || got.High > 7900*1.05 {
		t.Errorf("at a steady speed: %+v, with a variation of %v", got, *got.Variation)
	}
	if got := searchWith(0.9); *got.Variation < 0.1 || got.Low > 7900*0.85 || got.High < 7900*1.15 {
		t.Errorf("a tenth faster at the end: %+v, with a variation of %v", got, *got.Variation)
	}
}

// These steps are those of a real auction, whose maximum moved by 2% from run to run.
func TestAServerThatWorksInFitsAndStartsIsNoRestlessMachine(t *testing.T) {
	searchWith := func(errors float64) search.Range {
		var trials []search.Trial
		for _, step := range []struct {
			verdict                            record.Verdict
			load, busy, keptUp, error, seconds float64
		}{
			{record.Pass, 1000, 0.14, 1, 0, 8}, {record.Pass, 4000, 0.51, 1, 0.001, 8},
			{record.Pass, 8250, 0.978, 1.025, 0.048, 8}, {record.Pass, 9020, 0.964, 1.023, 0.062, 8},
			{record.Pass, 10200, 0.981, 1.011, 0.07, 8}, {record.Fail, 13000, 0.966, 0.652, 0.061, 5},
			{record.Fail, 10900, 0.983, 0.776, 0.09, 4}, {record.Fail, 10200, 0.985, 0.912, 0.036, 13},
			{record.Pass, 9540, 0.976, 1, 0.032, 20},
		} {
			trials = append(trials, search.Trial{
				Load: step.load, Verdict: step.verdict, Busy: step.busy, KeptUp: step.keptUp,
				KeptUpError: errors * step.error, Seconds: step.seconds,
			})
		}
		return rangeOf(trials, 9540)
	}
	if got := searchWith(1); got.Low < 8200 || got.Low > 8900 || got.High > 11100 || *got.Variation > 0.05 {
		t.Errorf("with noisy readings: %+v, with a variation of %v", got, *got.Variation)
	}
	if got := searchWith(0); got.Low > 7500 || *got.Variation < 0.2 {
		t.Errorf("with the same readings, if they were exact: %+v, with a variation of %v", got, *got.Variation)
	}
}
