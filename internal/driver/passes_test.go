package driver_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/judge/qos"
	"tilemark/internal/record"
)

// rounder makes passes of two operations. Those of its measured passes take one time, and all others fail.
type rounder struct {
	userCtx driver.UserContext
	takes   time.Duration
	ops     int
}

func (*rounder) Connect(context.Context, time.Time) error { return nil }
func (*rounder) Start(context.Context)                    {}

func (r *rounder) Next() driver.NextOp {
	r.ops++
	return driver.NextOp{Op: driver.Op(r.ops % 2), Pace: driver.Think, Wait: time.Second, Pass: (r.ops - 1) / 2}
}

func (r *rounder) Do(context.Context, time.Time) error {
	pass := (r.ops - 1) / 2
	time.Sleep(r.takes)
	if r.userCtx.Gauge(pass, "pass", float64(pass), 1); pass < 1 || pass > 3 {
		return errors.New("this pass is not to be measured")
	}
	return nil
}

// rounders is also the controller, which cuts the window once all have finished.
type rounders struct {
	qos.Evidence
	window *driver.Window
	slow   time.Duration
}

func (r *rounders) Users(step *driver.Step) []driver.User {
	return []driver.User{&rounder{userCtx: step.User(0), takes: time.Millisecond}, &rounder{userCtx: step.User(1), takes: r.slow}}
}

func (*rounders) Close()                    {}
func (*rounders) Acknowledged(record.Write) {}

func (r *rounders) Second(second record.Second) {
	if r.Add(0, second); r.PassesDone() {
		r.window.Cut()
	}
}

func TestAStepLastsWholePassesAndJudgesAGroupLiterally(t *testing.T) {
	for slow, verdict := range map[time.Duration]record.Verdict{900 * time.Millisecond: record.Pass, 5 * time.Second: record.Fail, 50 * time.Second: record.Fail} {
		synctest.Test(t, func(t *testing.T) {
			length, load := record.PassLength{Shortest: 2 * time.Second, Longest: 15 * time.Second}, record.Load{Users: 2}
			plan := record.StepPlan{Load: load, Timing: length.Over(record.Timing{Ramp: time.Second, Measure: 5 * time.Second}), Rules: []record.Rules{{
				Timeout: time.Minute, Gauges: []record.GaugeRule{{Name: "pass"}},
				Operations: []record.OperationRule{
					{Name: "a", Class: record.Foreground, Group: "all"}, {Name: "b", Class: record.Foreground, Group: "all"},
					{Name: "all", Class: record.Group, Limits: []record.Limit{{Percentile: 55, Within: time.Second}}},
				},
			}}}
			r := &rounders{Evidence: qos.NewEvidence(plan), window: driver.NewSimulatedWindow(plan.Timing, nil), slow: slow}
			r.window.Add(driver.Plan{Load: load, Timing: plan.Timing, Rules: plan.Rules[0], Share: driver.Share{Of: 1}}, r, r)
			r.Window = r.window.Run(t.Context(), time.Now())
			step := qos.Judge(r.Evidence)
			if slow > length.Longest {
				if !step.EndedEarly || step.Verdict == record.Pass {
					t.Errorf("a user never finished, and the step is %+v", step)
				}
				return
			}
			// The slow user takes four passes, while the other goes on.
			if whole := 8 * (time.Second + slow); r.Window+length.Shortest < whole || r.Window > whole {
				t.Errorf("the window is %v", r.Window)
			}
			gauge, _ := step.Metric("pass")
			_, rated := step.Metric(record.Throughput)
			counts := []int64{step.Operations[0].OK, step.Operations[1].OK, step.Operations[2].Due}
			if step.Verdict != verdict || step.EndedEarly || !slices.Equal(counts, []int64{6, 6, 12}) || gauge.Value != 2 || rated {
				t.Errorf("at %v: %+v", slow, step)
			}
		})
	}
}
