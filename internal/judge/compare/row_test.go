package compare

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"tilemark/internal/record"
)

func rate(samples ...float64) record.Metric {
	return record.Metric{Name: record.Throughput, Unit: record.OpsPerSecond, Better: record.Higher, Headline: true, Samples: samples}
}

func TestIntervalsMatchSciPy(t *testing.T) {
	var cases []struct {
		Base, Candidate []float64
		Low, High, P    float64
	}
	text, err := os.ReadFile("testdata/welch.json")
	if err != nil || json.Unmarshal(text, &cases) != nil || len(cases) < 17 {
		t.Fatalf("read %d cases: %v", len(cases), err)
	}
	for _, c := range cases {
		r := compareMetric(rate(c.Base...), rate(c.Candidate...), standard{margin: 0.05})
		if math.Abs(*r.Low-c.Low) > 1e-8 || math.Abs(*r.High-c.High) > 1e-8 || math.Abs(r.p-c.P) > 1e-8 {
			t.Errorf("%+v: got %v to %v, p %v", c, *r.Low, *r.High, r.p)
		}
	}
}

// simulate returns the share of 2,000 studies with each finding, and that whose gate fails.
func simulate(rounds [][]int, ratio, drift float64) (found map[record.Finding]float64, failed float64) {
	const studies = 2000
	random, found := rand.New(rand.NewPCG(1, 2)), map[record.Finding]float64{}
	for range studies {
		var samples [2][]float64
		for run, variant := range slices.Concat(rounds...) {
			value := math.Pow(1+drift, float64(run)) * math.Pow(ratio, float64(variant)) * (1 + 0.03*random.NormFloat64())
			samples[variant] = append(samples[variant], value)
		}
		c := Runs(side("a", rate(samples[0]...)), side("b", rate(samples[1]...)), 0.05)
		if found[c.Rows[0].Verdict] += 1.0 / studies; c.Gate.Verdict == record.Fail {
			failed += 1.0 / studies
		}
	}
	return found, failed
}

func TestSimulatedStudies(t *testing.T) {
	for _, drift := range []float64{0.01, -0.01} {
		equal, _ := simulate(Rounds(2, 6), 1, drift)
		loss, failed := simulate(Rounds(2, 6), 0.9, drift)
		alarms := equal[record.Better] + equal[record.Worse]
		t.Logf("drift %+v: equal variants differ in %.2f%%; a loss of 10%% is worse in %.1f%%, and fails the gate in %.1f%%", drift, 100*alarms, 100*loss[record.Worse], 100*failed)
		if alarms > 0.05 || loss[record.Worse] < 0.9 || failed < 0.9 {
			t.Error("that is over 5%, or under 90%")
		}
	}
	// It is the rounds that keep the drift out.
	if blocks, _ := simulate([][]int{{0, 0, 0, 0, 0, 0}, {1, 1, 1, 1, 1, 1}}, 1, 0.01); blocks[record.Better] < 0.5 {
		t.Errorf("one variant after the other gives %v", blocks)
	}
}

func TestRoundsFavourNoVariant(t *testing.T) {
	for variants := 1; variants <= 6; variants++ {
		for rounds := 1; rounds <= 18; rounds++ {
			leads, places := make([]int, variants), make([]int, variants)
			for _, round := range Rounds(variants, rounds) {
				if len(slices.Compact(slices.Sorted(slices.Values(round)))) != variants || len(round) != variants {
					t.Fatalf("%v is no round of %d", round, variants)
				}
				leads[round[0]]++
				for place, variant := range round {
					places[variant] += place
				}
			}
			balanced := rounds%2 == 0 || rounds%variants == 0
			if slices.Max(leads)-slices.Min(leads) > 1 || balanced && slices.Max(places) != slices.Min(places) {
				t.Errorf("%d variants in %d rounds lead %v times, and their places add up to %v", variants, rounds, leads, places)
			}
		}
	}
}

func TestFindings(t *testing.T) {
	with := func(m record.Metric, change func(*record.Metric)) record.Metric { change(&m); return m }
	lower := func(m *record.Metric) { m.Better = record.Lower }
	steady := rate(100, 101, 99, 100)
	for name, c := range map[string]struct {
		base, candidate record.Metric
		want            record.Finding
		reason          string
	}{
		"sure but small":   {steady, rate(98, 99, 97, 98), record.Same, ""},
		"fewer":            {steady, rate(90, 91, 89), record.Worse, ""},
		"quicker":          {with(steady, lower), rate(90, 91, 89), record.Better, ""},
		"slower":           {with(steady, lower), rate(110, 111, 109), record.Worse, ""},
		"noisy":            {steady, rate(90, 110, 100), record.Inconclusive, "repeats a side would probably settle it"},
		"hopeless":         {rate(1, 100, 10), rate(1, 100, 10), record.Inconclusive, "even 1000 would not"},
		"one repeat":       {rate(100), rate(50), record.Inconclusive, "one side has 1"},
		"two repeats":      {steady, rate(50, 50.1), record.Inconclusive, "one side has 2"},
		"no variance":      {rate(0.1, 0.1, 0.1), rate(0.1, 0.1, 0.1), record.Same, "the same value"},
		"none, and apart":  {rate(100, 100, 100), rate(50, 50, 50), record.Worse, "the same value"},
		"zero baseline":    {rate(0, 0, 0), steady, record.Inconclusive, "baseline is zero"},
		"zero repeat":      {steady, rate(1, 0, 1), record.Worse, "zero or less"},
		"negative":         {rate(-1, -2, -3), steady, record.Inconclusive, "zero or less"},
		"extremes":         {rate(1e-300, 1e-300, 1e-300), rate(1e300, 1e300, 1e300), record.Inconclusive, "too far apart"},
		"wild":             {rate(1e-150, 1, 1e150), rate(1e-150, 1, 1e150), record.Inconclusive, "too far apart"},
		"other unit":       {steady, with(steady, func(m *record.Metric) { m.Unit = "B/s" }), record.Inconclusive, `"B/s"`},
		"no direction":     {with(steady, func(m *record.Metric) { m.Better = "" }), steady, record.Inconclusive, "higher or lower"},
		"at least":         {steady, with(steady, func(m *record.Metric) { m.AtLeast = true }), record.Inconclusive, "lower bound"},
		"within a bracket": {with(rate(5, 5, 5), func(m *record.Metric) { m.Resolution = 0.2 }), rate(4.8, 4.8, 4.8), record.Inconclusive, "resolution"},
	} {
		r := compareMetric(c.base, c.candidate, standard{margin: 0.05})
		if _, err := json.Marshal(r.Row); err != nil || r.Verdict != c.want || !strings.Contains(r.Reason, c.reason) || c.reason == "" && r.Reason != "" {
			t.Errorf("%s: %+v, %v", name, r.Row, err)
		}
	}
}

func TestAMarginOfFivePerCentTakesAboutTwelveRepeatsAtThreePerCentNoise(t *testing.T) {
	if n := (noise{deviation: 0.03}).repeatsFor(math.Log1p(0.05)); n < 11 || n > 13 {
		t.Errorf("it takes %d", n)
	}
}

func Rounds(variants, rounds int) (all [][]int) {
	for round := range rounds {
		all = append(all, Order(variants, round, rounds%2 == 0))
	}
	return all
}
