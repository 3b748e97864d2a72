package qos_test

import (
	"testing"
	"time"

	"tilemark/internal/judge/qos"
	"tilemark/internal/record"
)

func TestKeptUp(t *testing.T) {
	// A probe has 1,000 operations due in each of its ten slices.
	probe := func() *sample { return healthy(5000).with(func(s *sample) { s.Plan.Purpose = record.Probe }) }
	cutAfter := func(window time.Duration, backlog record.Backlog) func(*sample) {
		return func(s *sample) {
			s.Plan.Timing.Ramp, s.Plan.Timing.Warmup = 2*time.Second, 3*time.Second
			s.Window, s.records().Backlog = window, backlog
		}
	}
	const absent = -1
	for name, c := range map[string]struct {
		*sample
		want float64
	}{
		"no queue":                   {probe(), 1},
		"a queue":                    {probe().growing(200), 0.8},
		"errors":                     {probe().failing(3000, record.BadStatus), 0.7},
		"timeouts in a queue":        {probe().growing(200).failing(1000, record.TimedOut), 0.8},
		"a queue that drains, cut":   {probe().with(cutAfter(2*time.Second, record.Backlog{0, 500, 1000, 400})), 0.9},
		"a queue of the lead, cut":   {probe().with(cutAfter(time.Second/2, record.Backlog{35000})), 0.5},
		"users who wait for replies": {probe().with(func(s *sample) { s.Plan.Rules[0].Think = new(time.Second) }), absent},
		"a fixed load":               {healthy(5000), absent},
	} {
		got := float64(absent)
		if keptUp := qos.Judge(c.Evidence).KeptUp; keptUp != nil {
			got = *keptUp
		}
		if got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestAServerThatWorksInFitsAndStartsHasAnUncertainPace(t *testing.T) {
	probe := healthy(5000).with(func(s *sample) { s.Plan.Purpose = record.Probe })
	if got := *qos.Judge(probe.growing(200).Evidence).KeptUpError; got != 0 {
		t.Errorf("a queue that grows evenly has an error of %v", got)
	}
	// In each slice it grows or shrinks by 300 of 1,000 arrivals, and their mean has a third of that error.
	probe.records().Backlog = record.Backlog{0, 300, 0, 300, 0, 300, 0, 300, 0, 300, 0}
	if got := *qos.Judge(probe.Evidence).KeptUpError; got != 0.1 {
		t.Errorf("a queue that comes and goes has an error of %v", got)
	}
}
