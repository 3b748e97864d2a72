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
