package carryover_test

import (
	"math"
	"testing"

	"tilemark/internal/judge/carryover"
	"tilemark/internal/record"
)

// review returns the finding of one round, in which the second variant has some effects and the first has none of them.
func review(effects ...record.TurnEffect) carryover.Finding {
	var none []record.TurnEffect
	for _, e := range effects {
		e.Bias = 0
		none = append(none, e)
	}
	s := record.Summary{Variants: []record.Variant{{Name: "a"}, {Name: "b"}}}
	for i, own := range [][]record.TurnEffect{none, effects} {
		id := record.RepeatID{Variant: s.Variants[i].Name, Repeat: 1}
		s.Steps = append(s.Steps, record.Step{RepeatID: id, Seconds: 8, Turns: &record.Turns{Seconds: 0.25, Effects: own}})
	}
	return carryover.Review(s, 0.01)[0]
}

func TestAStrongCauseHidesNoOther(t *testing.T) {
	f := review(record.TurnEffect{Kind: record.Overrun, Bias: 0.7}, record.TurnEffect{Kind: record.CPUOutOfTurn, Bias: 0.1},
		record.TurnEffect{Kind: record.AfterOthers, Lag: 5, Bias: 0.1, Error: 0.001, Turns: 32})
	if f.Cause != record.Overrun || f.Busy == "" || f.Lag != 5 {
		t.Errorf("got %+v", f)
	}
}

func TestALittleWorkOutOfTurnWidensTheInterval(t *testing.T) {
	for bias, want := range map[float64]float64{0.003: 0, 0.014: 0.02} {
		if f := review(record.TurnEffect{Kind: record.CPUOutOfTurn, Bias: bias}); f.Cause != "" || math.Abs(f.Doubt["b"]-want) > 1e-9 {
			t.Errorf("%v gives %+v", bias, f)
		}
	}
}

func TestAnEffectOfFewTurnsIsNeverSure(t *testing.T) {
	for turns, sure := range map[int]bool{3: false, 32: true} {
		if f := review(record.TurnEffect{Kind: record.WithinTurn, Bias: 0.2, Error: 0.01, Turns: turns}); (f.Cause != "") != sure {
			t.Errorf("%d turns give %+v", turns, f)
		}
	}
}

func TestAnEffectIsSureOnlyIfItsRoundsAgree(t *testing.T) {
	for biases, sure := range map[[3]float64]bool{{-0.44, -0.23, -0.02}: false, {-0.24, -0.23, -0.22}: true} {
		s := record.Summary{Variants: []record.Variant{{Name: "a"}}}
		for i, bias := range biases {
			effects := []record.TurnEffect{{Kind: record.AfterOthers, Lag: 8, Bias: bias, Error: 0.015, Turns: 4}}
			s.Steps = append(s.Steps, record.Step{RepeatID: record.RepeatID{Variant: "a", Repeat: i + 1}, Turns: &record.Turns{Seconds: 0.5, Effects: effects}})
		}
		if f := carryover.Review(s, 0.05)[0]; (f.Cause != "") != sure {
			t.Errorf("%v give %+v", biases, f)
		}
	}
}

func TestWorkOutOfTurnCountsAgainstANodesCeiling(t *testing.T) {
	counters := []record.Counters{
		{Kind: record.OfNode, Name: "n", Values: map[record.Counter]float64{record.BusyCPUs: 0.25}},
		{Kind: record.OfNodeOutOfTurn, Name: "n", Values: map[record.Counter]float64{record.BusyCPUs: 0.0125}},
	}
	if got := carryover.OutOfTurn(&record.Interleaving{Of: 2}, counters, map[string]float64{"n": 0.25}, nil); got[0].Bias != 0.05 {
		t.Errorf("got %+v", got)
	}
}
