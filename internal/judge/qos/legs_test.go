package qos_test

import (
	"strings"
	"testing"
	"time"

	"tilemark/internal/judge/qos"
	"tilemark/internal/record"
)

// path returns a step of a long leg of 20 users and a short one of 50, with these records.
func path(legs ...*sample) record.Step {
	plan := healthy(1).Plan
	plan.Path = record.Path{{Load: record.Load{Users: 20}, For: 8 * time.Second}, {Load: record.Load{Users: 50}, For: 2 * time.Second}}
	e := qos.NewEvidence(plan)
	e.Window = window
	for i, leg := range legs {
		w := leg.records()
		e.Add(0, record.Second{At: 8 * i, Measured: w.Tallies, Legs: []record.LegRecord{{Leg: i + 1, Measured: w.Tallies, Backlog: w.Backlog}}})
	}
	return qos.Judge(e)
}

func counting(counts ...int64) func(*sample) {
	return func(s *sample) { copy(s.records().Backlog[:], counts) }
}

func TestEachLegOfAPathMustPass(t *testing.T) {
	for name, c := range map[string]struct {
		step    record.Step
		verdict record.Verdict
		reason  string
		peak    record.Verdict
	}{
		"both healthy":      {path(healthy(9000), healthy(50)), record.Pass, "", record.Pass},
		"a slow peak":       {path(healthy(9000), healthy(50).slow(50, 3*time.Second)), record.Fail, "In leg 2, at 50 users: buy took 3 s", record.Fail},
		"a failing peak":    {path(healthy(9000), healthy(50).failing(9, record.BadStatus)), record.Fail, "In leg 2, at 50 users: 9 of 100 operations failed", record.Fail},
		"a queue at it":     {path(healthy(9000), healthy(500).growing(40)), record.Fail, "In leg 2, at 50 users: A backlog", record.Fail},
		"a level queue":     {path(healthy(9000), healthy(500).with(sampleCounts(200))), record.Pass, "", record.Pass},
		"filling up":        {path(healthy(9000), healthy(500).with(counting(0, 100, 200, 300, 400, 500, 500, 500, 500, 500, 500))), record.Pass, "", record.Pass},
		"a queue by chance": {path(healthy(9000), healthy(20).with(counting(0, 8, 9, 8, 9, 7, 9, 10, 11, 12, 14))), record.Pass, "", record.Pass},
		"a slow trough":     {path(healthy(50).slow(5, 3*time.Second), healthy(9000)), record.Fail, "In leg 1, at 20 users", record.Pass},
		"no peak at all":    {path(healthy(9000)), record.Invalid, "No operation was due in a leg at the peak of 50 users", record.NotJudged},
	} {
		if c.step.Verdict != c.verdict || c.reason != "" && !strings.Contains(c.step.Reasons[0], c.reason) {
			t.Errorf("%s: %s %q", name, c.step.Verdict, c.step.Reasons)
		}
		if got := c.step.Legs[1].Verdict; got != c.peak {
			t.Errorf("%s: the peak leg is %s", name, got)
		}
	}
}

func TestAFailedLegShowsInItsOperationAndItsInterval(t *testing.T) {
	step := path(healthy(9000), healthy(50).slow(50, 3*time.Second))
	if step.Operations[1].Verdict != record.Fail || step.Operations[0].Verdict != record.Pass || step.Intervals[0] {
		t.Errorf("the operations are %s and %s, and the intervals %v", step.Operations[0].Verdict, step.Operations[1].Verdict, step.Intervals)
	}
}
