package conclude

import (
	"maps"
	"testing"

	"tilemark/internal/judge/score"
	"tilemark/internal/judge/search"
	"tilemark/internal/record"
)

// tileSearch returns a search that confirms two tiles, and whose passing steps have some infrastructure scores.
func tileSearch(infra ...float64) record.Summary {
	s := record.Summary{Complete: true, Search: &record.Search{Axis: record.Tiles, Plan: record.SearchPlan{
		Start: 2, Lowest: 0.2, Confirmations: 1, Confidence: search.Confidence,
	}}}
	add := func(purpose record.Purpose, tiles float64, verdict record.Verdict) {
		s.Steps = append(s.Steps, record.Step{
			Number: len(s.Steps) + 1, Purpose: purpose, Load: record.Load{Tiles: tiles}, Verdict: verdict,
		})
	}
	add(record.Probe, 2, record.Pass)
	add(record.Probe, 2.2, record.Fail)
	add(record.Probe, 2.2, record.Fail)
	add(record.Confirm, 2, record.Pass)
	for n, value := range infra {
		step := &s.Steps[[]int{3, 0}[n]]
		for name, figure := range map[string]float64{
			record.AppScore: 1.9, record.InfraScore: value, record.Score: score.Full(1.9, value),
			record.AppScore + record.PerKilowatt: 10, record.Throughput: 500,
		} {
			step.Metrics = append(step.Metrics, record.NewMetric(name, record.Subject{}, "tiles", record.Higher, figure))
		}
	}
	return s
}

func rangesOf(metrics []record.Metric) map[string][2]float64 {
	ranges := map[string][2]float64{}
	for _, m := range metrics {
		if low, high, ok := m.Ends(); ok {
			ranges[m.Name] = [2]float64{low, high}
		}
	}
	return ranges
}

func TestScoresHaveRangesAsTheMaximumDoes(t *testing.T) {
	s := tileSearch(1, 1)
	Repeat(&s)
	got := rangesOf(s.Metrics)
	want := map[string][2]float64{
		"max_tiles": {1.8, 2.2}, record.AppScore: {1.71, 2.09}, record.AppScore + record.PerKilowatt: {9, 11},
		record.InfraScore: {1, 1}, record.Score: {1.568, 1.872},
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestTheRangeOfTheInfrastructureScoreNeedsTwoSteps(t *testing.T) {
	one, two := tileSearch(1), tileSearch(1, 0.9)
	Repeat(&one)
	Repeat(&two)
	if got, has := rangesOf(one.Metrics)[record.InfraScore]; has {
		t.Errorf("one step gives %v", got)
	}
	if got := rangesOf(two.Metrics)[record.InfraScore]; got[0] > 0.9 || got[1] < 1.1 {
		t.Errorf("two steps give %v", got)
	}
}

func TestALowerBoundAndAnEarlierVersionsSearchHaveNoRange(t *testing.T) {
	bounded, earlier := tileSearch(1), tileSearch(1)
	bounded.Search.Ceiling = &record.Ceiling{Load: record.Load{Tiles: 2}}
	earlier.Search.Plan.Confidence = 0
	for _, s := range []record.Summary{bounded, earlier} {
		Repeat(&s)
		if got := rangesOf(s.Metrics); s.Metrics[0].Value != 2 || len(got) > 0 {
			t.Errorf("%+v has the ranges %v", s.Search, got)
		}
	}
}

func TestTheRangeOfSeveralRepeatsHoldsThemAll(t *testing.T) {
	repeat := func(value float64, r record.Range) []record.Metric {
		m := maximumMetric(record.Users, value, false)
		m.Range = r
		return []record.Metric{m}
	}
	first := repeat(100, record.Between(90, 110))
	for want, second := range map[[2]float64][]record.Metric{
		{92, 112}:  repeat(104, record.Between(94, 114)),
		{100, 200}: repeat(200, record.Between(190, 210)),
		{}:         repeat(104, record.Range{}),
	} {
		if got := rangesOf(record.Pool(first, second))["max_users"]; got != want {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}
