//go:build accept && linux

package accept

import (
	"slices"
	"strings"
	"testing"

	"tilemark/internal/record"
)

// The first server is the one that loaded the data, and would have audited it.
func TestLabAKilledApplicationServerLosesNoBid(t *testing.T) {
	r, _ := run(t, build(t), 0, append(sets("timing={ramp: 0s, warmup: 1s, measure: 25s}", "failover.at=3s"), "failover")...)
	step := r.Summary.Steps[0]
	t.Logf("RESULT limits were met after %v ms; %v operations failed", figure(t, step, record.Recovery), figure(t, step, record.FailedOperations))
	if lost := figure(t, step, record.LostWrites); lost != 0 || len(step.Events) != 1 || step.Events[0].Node != "auction-app-1" {
		t.Errorf("%v writes were lost in %+v", lost, step.Events)
	}
	var delivered int64
	for second, err := range r.Seconds(1) {
		if err != nil {
			t.Fatal(err)
		} else if second.At > 15 {
			delivered += second.Measured.Of("BidDelivery").Due()
		}
	}
	if delivered == 0 {
		t.Error("no auction went on")
	}
}

func TestTwoServersCarryMoreThanOne(t *testing.T) {
	binary := build(t)
	r, took := run(t, binary, 0, "scale-out", "--set", "variants=[{name: one}, {name: two, set: {nodes.auction-app.count: 2}}]")
	var maxima []float64
	for _, v := range r.Summary.Variants {
		maxima = append(maxima, metricOf(t, r.Summary, v.Name, "", "max_users").Value)
	}
	if t.Logf("RESULT %v users, in %v; two carry %.2f times as many as one", maxima, took, maxima[1]/maxima[0]); maxima[1] < 1.7*maxima[0] {
		t.Error("that is under 1.7")
	}
	for _, repeat := range r.Summary.Repeats {
		if above, _ := r.Summary.Step(repeat.Search.AboveStep); !slices.Equal(above.Saturated, []string{"auction-app"}) {
			t.Errorf("with %s, the saturated tiers were %q", repeat.Variant, above.Saturated)
		}
	}
	if !strings.Contains(command(t, binary, 0, "report", r.Dir), "auction-app") {
		t.Error("the report does not name the tier")
	}
}

func TestLimitsIsolateATenant(t *testing.T) {
	r, _ := run(t, build(t), 0, "tenants")
	i := slices.IndexFunc(r.Summary.Comparisons, func(c record.Row) bool { return c.Metric == record.IsolationP99 })
	without, with := metricOf(t, r.Summary, "no-limit", "", record.IsolationP99), metricOf(t, r.Summary, "cpu-limit", "", record.IsolationP99)
	if t.Logf("RESULT p99 is %.2f times that alone without a limit, and %.2f with", without.Value, with.Value); r.Summary.Comparisons[i].Verdict != record.Better {
		t.Errorf("that is %s", r.Summary.Comparisons[i].Verdict)
	}
}

func TestLimitsAreMetAgainAfterAServerJoins(t *testing.T) {
	r, _ := run(t, build(t), 0, "elastic")
	step := r.Summary.Steps[0]
	t.Logf("RESULT intervals %v; met again after %v ms; %.0f node-seconds; %+v",
		step.Intervals, figure(t, step, record.Recovery), figure(t, step, record.NodeSeconds), step.Events)
	happened := func(kind record.EventKind) bool {
		return slices.ContainsFunc(step.Events, func(e record.Event) bool { return e.Kind == kind })
	}
	if !step.Intervals[0] || !slices.Contains(step.Intervals, false) || !happened(record.Joined) || !happened(record.Left) {
		t.Error("limits should be met and then missed, and servers should join and leave")
	}
	// With no server to join, the same load must not recover.
	run(t, build(t), 1, append(sets("elastic={schedule: [{at: 1s, count: 1}]}"), "elastic")...)
}

// Each change reloads the web server, whose old processes still hold polls.
func TestServersComeAndGoUnnoticed(t *testing.T) {
	binary := build(t)
	for _, web := range []string{"nginx", "apache"} {
		r, _ := startFull(t, binary, "workload.web="+web, "timing.measure=16s", "nodes.auction-app.count=1",
			"elastic.schedule=[{at: 1s, count: 3}, {at: 4s, count: 1}, {at: 12s, count: 2}]").end(0)
		step := r.Summary.Steps[0]
		if len(step.Events) != 5 || slices.ContainsFunc(step.Operations, func(op record.Operation) bool { return op.Failed > 0 }) {
			t.Errorf("behind %s, operations failed, or a change is missing from %+v", web, step.Events)
		}
	}
}
