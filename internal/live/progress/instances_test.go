package progress

import (
	"bytes"
	"testing"
	"testing/synctest"
	"time"

	"tilemark/internal/record"
)

func order(instance string, p95 record.Millis) record.Operation {
	return record.Operation{Instance: instance, Name: "Order", Limits: []record.LimitResult{{Percentile: 95, Limit: 500, Measured: &p95}}}
}

func TestFinishedTiles(t *testing.T) {
	var out bytes.Buffer
	s := New(&out, false, false)
	defer s.Close()
	step := record.Step{
		Number: 1, Load: record.Load{Tiles: 2.4}, Verdict: record.Pass, Instances: make([]record.InstanceResult, 2),
		Metrics:    []record.Metric{{Name: record.AppScore, Value: 2.3891}},
		Operations: []record.Operation{order("tile-1/store", 90), order("tile-2/store", 310)},
	}
	s.Finished(step)
	step.Verdict, step.Cause = record.Fail, &record.Cause{Instance: "tile-2/store"}
	for _, reason := range []string{"Order was slow.", "tile-2/store: Order was slow."} {
		step.Reasons = []string{reason}
		s.Finished(step)
	}
	want := `step 1: pass at 2.4 tiles: app score 2.39 @ 2.4 tiles, tile-2/store/Order p95 310 ms of 500 ms
step 1: fail at 2.4 tiles: Order was slow. tile-2/store broke first.
step 1: fail at 2.4 tiles: tile-2/store: Order was slow.
`
	if out.String() != want {
		t.Errorf("got:\n%s\nwant:\n%s", &out, want)
	}
}

func TestLiveAreaShowsScaleAndInstance(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, term := onTerminal(t, 80, 24)
		defer s.Close()
		s.Finished(record.Step{
			Number: 1, Load: record.Load{Users: 8}, Scale: record.Scale{Instances: 1}, Verdict: record.Pass,
			Metrics: []record.Metric{{Name: record.ScalingEfficiency, Value: 1}},
		})
		s.Update(Status{
			Phase: Measuring, Elapsed: 10 * time.Second, Operations: []record.Operation{order("store-1", 90), order("store-2", 310)},
			Step: &record.StepPlan{Number: 2, Purpose: record.Fixed, Load: record.Load{Users: 16}, Scale: record.Scale{Instances: 2}, Timing: plan.Timing},
		})
		term.want(`✓ pass    step 1  1 instance, 8 users  scaling efficiency 100%

measuring · 2 instances, 16 users · step 2
████████████████░░░░░░░░░░░░░░░░░░░░░░░░ 10 s of 25 s
store-2/Order p95 310 ms of 500 ms`)
	})
}
