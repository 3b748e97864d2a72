package conclude_test

import (
	"slices"
	"testing"
	"time"

	"tilemark/internal/judge/conclude"
	"tilemark/internal/judge/qos"
	"tilemark/internal/record"
)

// sweep is of a disk with four servers of 1 ms each, whose p99 is twice its mean.
func sweep(t *testing.T, limit time.Duration, rates []float64, depths ...int) record.Summary {
	s := record.Summary{Complete: true}
	for _, depth := range depths {
		of := record.Subject{Job: "j", Point: record.Point{Workers: 1, Outstanding: depth}}
		throughput := 1000*float64(min(depth, 4)) + float64(depth)
		mean := 1000 * float64(depth) / throughput
		e := qos.Evidence{
			Plan: record.StepPlan{Purpose: record.Fixed, Job: "j", Point: of.Point, Warmup: &record.Warmup{Needed: 3}, Limits: []record.Limit{{Percentile: 99, Within: limit}}},
			Account: record.Account{WarmupRates: rates, Figures: []record.Metric{
				{Name: record.Throughput, Of: of, Value: throughput}, {Name: record.MeanLatency, Of: of, Value: mean}, {Name: "p99", Of: of, Value: 2 * mean},
			}},
		}
		step, err := conclude.Step(e, func(func(record.Counters, error) bool) {}, nil)
		if err != nil {
			t.Fatal(err)
		}
		s.Steps = append(s.Steps, step)
	}
	conclude.Repeat(&s)
	return s
}

func TestASweepGivesItsKneeAndTheMostWithinItsLimit(t *testing.T) {
	for _, c := range []struct {
		limit      time.Duration
		depths     []int
		verdict    record.Verdict
		most, knee float64
		atLeast    bool
	}{
		{5 * time.Millisecond, []int{1, 2, 4, 8, 16}, record.Pass, 4008, 4004, false},
		{5 * time.Millisecond, []int{1, 2, 4}, record.Pass, 4004, 0, true},
		{time.Millisecond, []int{1, 4, 16}, record.Fail, 0, 4004, false},
		{time.Millisecond, []int{4}, record.Fail, 0, 0, false},
	} {
		s, found := sweep(t, c.limit, nil, c.depths...), map[string]record.Metric{}
		for _, m := range s.Metrics {
			found[m.Name] = m
		}
		if most := found[record.MaxThroughput]; s.Verdict != c.verdict || most.Value != c.most || most.AtLeast != c.atLeast || found[record.KneeThroughput].Value != c.knee {
			t.Errorf("%+v gave %s, %+v", c, s.Verdict, found)
		}
	}
}

func TestAMissOfABusyWorkerDoesNotBoundTheMaximum(t *testing.T) {
	s := sweep(t, 5*time.Millisecond, nil, 4, 16)
	s.Steps[1].Labels, s.Metrics = append(s.Steps[1].Labels, record.WorkerBusy), nil
	conclude.Repeat(&s)
	i := slices.IndexFunc(s.Metrics, func(m record.Metric) bool { return m.Name == record.MaxThroughput })
	if i < 0 || !s.Metrics[i].AtLeast || !slices.Contains(s.Departures, "A job's own tool was short of CPU.") {
		t.Errorf("the metrics are %+v, and the departures %q", s.Metrics, s.Departures)
	}
}

func TestARateThatNeverSettledIsLabelled(t *testing.T) {
	for _, c := range []struct {
		rates  []float64
		steady bool
	}{
		{[]float64{900, 500, 101, 99, 100}, true}, {[]float64{100, 100}, false}, {[]float64{106, 100, 94}, false}, {[]float64{100, 75, 100}, false}, {nil, false},
	} {
		if s := sweep(t, time.Second, c.rates, 1); slices.Contains(s.Labels, record.NotSteady) == c.steady {
			t.Errorf("%v gave %v", c.rates, s.Labels)
		}
	}
}
