package qos_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"tilemark/internal/judge/qos"
	"tilemark/internal/record"
)

// changing returns a step of a minute, after a lead of 5 s, in which every buy fails in the seconds from ≤ n < to.
func changing(change *record.Change, from, to int) *sample {
	const perSecond = 100
	s := healthy(60*perSecond).failing(int64(to-from)*perSecond, record.Reset)
	s.Plan.Change, s.Plan.Timing, s.Window = change, record.Timing{Warmup: 5 * time.Second, Measure: time.Minute}, time.Minute
	for at := range 60 {
		second := healthy(perSecond)
		if at >= from && at < to {
			second.failing(perSecond, record.Reset)
		}
		s.Instances[0].Timeline.Add(s.Plan, s.Plan.Rules[0], record.Second{At: 5 + at, Measured: second.records().Tallies})
	}
	return s
}

// failover loses a node 15 s into the window.
func failover(from, to int) *sample {
	s := changing(&record.Change{Nodes: 2, Destroys: "app-1"}, from, to)
	s.Events, s.Audits[0].Lost = []record.Event{{Kind: record.Destroyed, Node: "app-1", At: 20}}, new(int64)
	return s
}

// elastic has its load rise 20 s into the window, and fall at 50 s.
func elastic(from, to int) *sample {
	s := changing(&record.Change{Nodes: 1}, from, to)
	leg := func(users, seconds int) record.Leg {
		return record.Leg{Load: record.Load{Users: users}, For: time.Duration(seconds) * time.Second}
	}
	s.Plan.Path = record.Path{leg(10, 20), leg(90, 30), leg(10, 10)}
	s.Events = []record.Event{{Kind: record.Joined, At: 30, Seconds: 2}, {Kind: record.Left, At: 57, Seconds: 3}}
	return s
}

func TestAChangingStepIsJudgedByItsRecovery(t *testing.T) {
	const absent = -1
	for name, c := range map[string]struct {
		step    *sample
		verdict record.Verdict
		reason  string
		figures map[string]float64
	}{
		"an unnoticed loss": {failover(0, 0), record.Pass, "", map[string]float64{record.Recovery: 0, record.Elasticity: 1, record.LostWrites: 0, record.NodeSeconds: absent}},
		"a gap of 7 s":      {failover(15, 22), record.Pass, "", map[string]float64{record.Recovery: 7000, record.Elasticity: 4.0 / 6, record.FailedOperations: 700}},
		"a relapse":         {failover(40, 42), record.Pass, "", map[string]float64{record.Recovery: 27000}},
		"no recovery":       {failover(15, 55), record.Fail, "not met again after the loss of app-1", map[string]float64{record.Recovery: absent}},
		"a lost write": {failover(15, 17).with(func(s *sample) { s.Audits[0].Findings, *s.Audits[0].Lost = []string{"gone."}, 3 }),
			record.Fail, "The audit failed", map[string]float64{record.LostWrites: 3}},
		"no audit":          {failover(15, 17).with(func(s *sample) { s.Audits[0].Lost = nil }), record.Pass, "", map[string]float64{record.LostWrites: absent}},
		"a server in time":  {elastic(21, 32), record.Pass, "", map[string]float64{record.Recovery: 12000, record.NodeSeconds: 60 + 30, record.LostWrites: absent}},
		"saved by the fall": {elastic(21, 50), record.Fail, "after the rise to 90 users at 20s", map[string]float64{record.Recovery: absent, record.Elasticity: 0.5}},
		"a late driver":     {failover(15, 55).lagging(time.Second), record.Invalid, "The driver ran", nil},
		"a bad end":         {elastic(55, 60), record.Fail, "at the end of the window", nil},
		"a path alone":      {elastic(21, 32).with(func(s *sample) { s.Plan.Change = nil }), record.Fail, "operations failed", map[string]float64{record.Recovery: 12000}},
	} {
		step := qos.Judge(c.step.Evidence)
		if step.Verdict != c.verdict || c.reason != "" && !strings.Contains(step.Reasons[0], c.reason) {
			t.Errorf("%s: %s %q", name, step.Verdict, step.Reasons)
		}
		for figure, want := range c.figures {
			got := float64(absent)
			if i := slices.IndexFunc(step.Metrics, func(m record.Metric) bool { return m.Name == figure }); i >= 0 {
				got = step.Metrics[i].Value
			}
			if got != want {
				t.Errorf("%s: %s is %v, want %v", name, figure, got, want)
			}
		}
	}
}

func TestOnlyAFailedStepNamesItsSaturatedTier(t *testing.T) {
	tiers := func(s *sample) {
		s.Usage = []record.Usage{
			{Node: "app-1", Role: "app", CPUs: 0.02, CPULimit: 0.1}, {Node: "app-2", Role: "app", CPUs: 0.09, CPULimit: 0.1},
			{Node: "db-1", Role: "db", CPUs: 0.8, CPULimit: 1}, {Node: "web-1", Role: "web", CPUs: 3},
		}
		for i := range s.Usage {
			s.Usage[i].Instance = "shop"
		}
	}
	step := qos.Judge(healthy(5000).slow(500, time.Minute).with(tiers).Evidence)
	if !slices.Equal(step.Saturated, []string{"app"}) || !strings.Contains(strings.Join(step.Reasons, " "), "node app-2 kept 90%") {
		t.Errorf("%q: %q", step.Saturated, step.Reasons)
	}
	if step := qos.Judge(healthy(5000).with(tiers).Evidence); step.Saturated != nil {
		t.Errorf("a step that passed names %q", step.Saturated)
	}
}
