package run_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"tilemark/internal/platform/fake"
	"tilemark/internal/record"
	"tilemark/internal/run"
	"tilemark/internal/runfolder"
)

// disturbable returns short runs that between them make every kind of call.
func disturbable() map[string]func(*testing.T) *bench {
	const short = "timing={ramp: 0s, warmup: 0s, measure: 1s}"
	virtual := func() *fake.Platform { return &fake.Platform{Virtual: true} }
	return map[string]func(*testing.T) *bench{
		"users": func(t *testing.T) *bench {
			return newBench(t, &fake.Platform{}, "store", "load={users: [1, 2]}", short, "drivers={kind: local}")
		},
		"jobs": func(t *testing.T) *bench {
			return newBench(t, &fake.Platform{}, "micro", "workload.tests=[redis]", short)
		},
		"variants": func(t *testing.T) *bench {
			return newBench(t, &fake.Platform{}, "store", "load={users: 1}", short, "repeat=1", twoVariants)
		},
		"jobs in turns": func(t *testing.T) *bench {
			return newBench(t, &fake.Platform{}, "storage", "workload={kind: storage, max_warmup: 0s}",
				"timing={warmup: 0s, measure: 2s}", "interleave=1s", "repeat=1", twoVariants)
		},
		"lanes": func(t *testing.T) *bench { return newBench(t, virtual(), "tiles", "load={tiles: 0.2}", short) },
		"eviction": func(t *testing.T) *bench {
			return newBench(t, virtual(), "failover", "load={users: 30}", "timing={ramp: 0s, warmup: 0s, measure: 11s}",
				"failover={node: auction-app-2, at: 0s, evict: true}")
		},
	}
}

var errInjected = errors.New("injected")

// disturbance is what became of a run that was disturbed at its nth call.
type disturbance struct {
	// call is empty if the run made fewer.
	call string
	err  error
}

// disturb calls act at the nth call of either platform or of any agent, while do runs.
func (b *bench) disturb(n int, act func(cancel func()) error, do func(context.Context) error) disturbance {
	ctx, cancel := context.WithCancel(b.t.Context())
	defer cancel()
	var calls atomic.Int64
	var disturbed atomic.Value
	before := func(call string) error {
		if calls.Add(1) != int64(n) {
			return nil
		}
		disturbed.Store(call)
		return act(cancel)
	}
	b.platform.Before, b.drivers.Before = before, before
	err := do(ctx)
	call, _ := disturbed.Load().(string)
	return disturbance{call, err}
}

// atEveryCall runs each study once for each of its calls, and has that call disturbed.
func atEveryCall(t *testing.T, test func(b *bench, n int) (more bool)) {
	for name, open := range disturbable() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := 1
			for more := true; more; n++ {
				synctest.Test(t, func(t *testing.T) { more = test(open(t), n) })
			}
			if n < 9 {
				t.Errorf("it made only %d calls", n)
			}
		})
	}
}

func (b *bench) runOnly(ctx context.Context) error {
	_, err := b.run(ctx)
	return err
}

func fail(func()) error { return errInjected }

func interrupt(cancel func()) error {
	cancel()
	return nil
}

// expectCleanEnd allows for something to be left only if its removal was what failed, and the error says so.
func (b *bench) expectCleanEnd(d disturbance) {
	b.t.Helper()
	left := append(b.platform.Left(), b.drivers.Left()...)
	removing := d.call == "list" || strings.HasPrefix(d.call, "destroy")
	if len(left) > 0 && (!removing || !errors.Is(d.err, errInjected)) {
		b.t.Errorf("at %q, with the error %v, these were left: %v", d.call, d.err, left)
	}
}

// expectHonestSummary holds an unfinished run to saying so.
func (b *bench) expectHonestSummary(d disturbance) {
	b.t.Helper()
	stored, err := runfolder.Read(b.dir)
	if err != nil {
		if d.call != "" && !strings.HasPrefix(d.call, "check") && d.call != "describe" {
			b.t.Errorf("at %q there is no run folder: %v", d.call, err)
		}
		return
	}
	if s := stored.Summary; !s.Complete && (s.Verdict != record.Invalid || d.err == nil) {
		b.t.Errorf("at %q an unfinished run is %s, with the error %v", d.call, s.Verdict, d.err)
	}
	for _, repeat := range stored.Summary.Repeats {
		if stored.Summary.Complete && !repeat.Complete {
			b.t.Errorf("at %q the run is complete without %v", d.call, repeat.RepeatID)
		}
	}
}

func TestAFailureOfAnyCallLeavesNothing(t *testing.T) {
	atEveryCall(t, func(b *bench, n int) bool {
		d := b.disturb(n, fail, b.runOnly)
		b.expectCleanEnd(d)
		b.expectHonestSummary(d)
		return d.call != ""
	})
}

func TestAFaultThatWrapsACancelledCallIsNoInterrupt(t *testing.T) {
	atEveryCall(t, func(b *bench, n int) bool {
		d := b.disturb(n, func(func()) error { return fmt.Errorf("%w: %w", errInjected, context.Canceled) }, b.runOnly)
		if stored, err := runfolder.Read(b.dir); err == nil && errors.Is(d.err, context.Canceled) {
			b.t.Errorf("at %q the error is %v, and the reasons are %q", d.call, d.err, stored.Summary.Reasons)
		}
		return d.call != ""
	})
}

func TestAnInterruptAtAnyCallLeavesNothingAndCanBeResumed(t *testing.T) {
	atEveryCall(t, func(b *bench, n int) bool {
		d := b.disturb(n, interrupt, b.runOnly)
		b.expectNothingLeft()
		b.expectHonestSummary(d)
		if stored, err := runfolder.Read(b.dir); err == nil && !stored.Summary.Complete && n%4 == 0 {
			if summary, err := b.resume(b.t.Context()); err != nil || !summary.Complete {
				b.t.Errorf("after %q it was resumed with the error %v", d.call, err)
			}
			b.expectNothingLeft()
		}
		return d.call != ""
	})
}

func TestARehearsalLeavesNothingWhateverHappens(t *testing.T) {
	for name, act := range map[string]func(func()) error{"failure": fail, "interrupt": interrupt} {
		t.Run(name, func(t *testing.T) {
			atEveryCall(t, func(b *bench, n int) bool {
				d := b.disturb(n, act, func(ctx context.Context) error {
					_, err := run.Rehearse(ctx, b.runner(ctx).Testbeds[0])
					return err
				})
				b.expectCleanEnd(d)
				return d.call != ""
			})
		})
	}
}

func TestARehearsalDoesEachOperationOnceAndReportsOneThatFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := disturbable()["lanes"](t)
		b.platform.Before = func(call string) error {
			if call == "live-migration of auction-1" {
				return errInjected
			}
			return nil
		}
		rehearsal, err := run.Rehearse(t.Context(), b.runner(t.Context()).Testbeds[0])
		failures := map[record.InfraKind]string{}
		for _, op := range rehearsal.Infra {
			failures[op.Kind] += op.Failure
		}
		if err != nil || len(rehearsal.Infra) != 4 || failures[record.LiveMigration] != "injected" || failures[record.Clone] != "" ||
			len(rehearsal.Nodes) != 6 || !rehearsal.UsersConnected {
			t.Errorf("%+v, with the error %v", rehearsal, err)
		}
	})
}

func TestADriverWhoseUsersNeverStopEndsTheRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, &fake.Platform{Runaway: true}, "store", "load={users: 1}", brief)
		summary, err := b.run(t.Context())
		if !strings.Contains(fmt.Sprint(err), "driver-1 hung") || !strings.Contains(summary.Steps[0].Reasons[0], "its users have not stopped") {
			t.Errorf("%v, with the steps %+v", err, summary.Steps)
		}
		b.expectNothingLeft()
	})
}
