package driver_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/record"
)

// crowd is users who all do one operation at one pace, against a server that is a function.
type crowd struct {
	pace       driver.Pace
	wait       time.Duration
	serve      func(at time.Duration) (takes time.Duration, err error)
	connectErr error
	start      time.Time
}

type person struct {
	*crowd
	first time.Duration
}

func (c *crowd) Users(step *driver.Step) (users []driver.User) {
	n := step.Plan().Load.Users
	for i := range n {
		users = append(users, &person{c, c.wait * time.Duration(i) / time.Duration(n)})
	}
	return users
}

func (c *crowd) Close()                {}
func (c *crowd) Start(context.Context) {}

// Connect has nothing to do for the first user, as for anyone who has yet to open the site.
func (p *person) Connect(context.Context, time.Time) error {
	if p.first == 0 {
		return driver.ErrIdle
	}
	return p.connectErr
}

func (p *person) Next() driver.NextOp {
	next := driver.NextOp{Pace: p.pace, Wait: p.wait}
	if p.first >= 0 {
		next.Wait, p.first = p.first, -1
	}
	return next
}

func (p *person) Do(ctx context.Context, deadline time.Time) error {
	takes, err := p.serve(time.Since(p.start))
	if left := time.Until(deadline); takes > left {
		takes, err = left, driver.ErrTimeout
	}
	select {
	case <-time.After(takes):
	case <-ctx.Done():
	}
	return err
}

// collected is a driver.Sink.
type collected struct {
	mu      sync.Mutex
	seconds []record.Second
	record.Window
}

func (c *collected) Acknowledged(record.Write) {}

func (c *collected) Second(s record.Second) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.seconds = append(c.seconds, s)
	c.Add(s)
}

func (c *collected) work() record.Tally { return c.Tallies.Of("work") }

func planFor(users int, timing record.Timing) driver.Plan {
	return driver.Plan{
		Step: 1, Load: record.Load{Users: users}, Timing: timing, Share: driver.Share{Of: 1},
		Rules: record.Rules{Timeout: 10 * time.Second, Operations: []record.OperationRule{{Name: "work", Class: record.Foreground}}},
	}
}

// alone puts a population in a window of its own.
func alone(plan driver.Plan, population driver.Population, sink driver.Sink) *driver.Step {
	return driver.NewSimulatedWindow(plan.Timing, nil).Add(plan, population, sink)
}

// drive runs a step, and returns its records and how long it took.
func drive(t *testing.T, plan driver.Plan, c *crowd) (*collected, time.Duration) {
	t.Helper()
	got := &collected{}
	c.start = time.Now()
	if window := alone(plan, c, got).Run(t.Context(), c.start); window != plan.Timing.Measure {
		t.Errorf("the window was %v", window)
	}
	return got, time.Since(c.start)
}

func near(t *testing.T, what string, h record.Histogram, p record.Percentile, want time.Duration) {
	t.Helper()
	if got, ok := h.At(p); !ok || math.Abs(float64(got-want)) > 0.01*float64(want) {
		t.Errorf("%s at %v is %v, want %v", what, p, got, want)
	}
}

func takes(d time.Duration) func(time.Duration) (time.Duration, error) {
	return func(time.Duration) (time.Duration, error) { return d, nil }
}

func TestAFreezeShowsInThePercentiles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		frozen := func(at time.Duration) (time.Duration, error) {
			if at >= 8*time.Second && at < 10*time.Second {
				return 10*time.Second - at, nil
			}
			return 0, nil
		}
		got, _ := drive(t, planFor(100, record.Timing{Measure: 20 * time.Second}), &crowd{wait: 100 * time.Millisecond, serve: frozen})
		if due := got.work().Due(); due != 20000 {
			t.Errorf("%d operations were due", due)
		}
		near(t, "latency", got.work().Latency, 99, 1800*time.Millisecond)
		near(t, "lag, which waiting for the server is not,", got.Lag, 100, 0)
	})
}

func TestThinkTimeCountsFromTheReply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &crowd{pace: driver.Think, wait: time.Second, serve: takes(time.Second)}
		got, _ := drive(t, planFor(10, record.Timing{Ramp: time.Second, Warmup: 3 * time.Second, Measure: 20 * time.Second}), c)
		if ok := got.work().OK(); ok != 100 {
			t.Errorf("%d operations, want 100", ok)
		}
		near(t, "latency", got.work().Latency, 100, time.Second)
	})
}

func TestLoadGoesOnUntilTheWindowsOperationsEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var afterWindow atomic.Int64
		lastIsSlow := func(at time.Duration) (time.Duration, error) {
			if at >= 10*time.Second {
				afterWindow.Add(1)
			} else if at == 9900*time.Millisecond {
				return 3 * time.Second, nil
			}
			return 0, nil
		}
		got, took := drive(t, planFor(10, record.Timing{Measure: 10 * time.Second}), &crowd{wait: time.Second, serve: lastIsSlow})
		if got.work().OK() != 100 || took != 12900*time.Millisecond || afterWindow.Load() < 27 {
			t.Errorf("%d measured and %d more, in %v", got.work().OK(), afterWindow.Load(), took)
		}
		near(t, "latency", got.work().Latency, 100, 3*time.Second)
	})
}

func TestASilentServerEndsOnTimeWithEveryOperationCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got, took := drive(t, planFor(10, record.Timing{Measure: 30 * time.Second}), &crowd{wait: time.Second, serve: takes(time.Hour)})
		if work := got.work(); work.OK() != 0 || work.Failed() != 300 || took > 41*time.Second {
			t.Errorf("%d ok and %d failed, in %v", work.OK(), work.Failed(), took)
		}
		near(t, "time waited", got.work().Waited, 1, 10*time.Second)
	})
}

func TestBacklogCountsWhatIsDueButUnfinished(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// Each user is due once a second and served once in two, so half of its operations pile up.
		got, _ := drive(t, planFor(100, record.Timing{Warmup: 2 * time.Second, Measure: 5 * time.Second}), &crowd{wait: time.Second, serve: takes(2 * time.Second)})
		for edge, n := range got.Backlog {
			at := 2 + float64(edge)/2
			if want := 75 + 50*at; math.Abs(float64(n)-want) > 26 {
				t.Errorf("the backlog at %v s is %d, want about %v", at, n, want)
			}
		}
	})
}

func TestQuickErrorsHaveNoLatencyAndKeepOneExample(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		varied := func(at time.Duration) (time.Duration, error) { return 0, driver.Failf(record.BadStatus, "at %v", at) }
		got, _ := drive(t, planFor(10, record.Timing{Measure: 10 * time.Second}), &crowd{wait: time.Second, serve: varied})
		if work := got.work(); len(work.Distribution()) != 0 || len(work.Failures) != 1 || work.Failures[0].Count != 100 {
			t.Errorf("%+v", work)
		}
	})
}

func TestALateDriverShowsAsLagAndUnstartedOperations(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got, c := &collected{}, &crowd{wait: time.Second, serve: takes(0), start: time.Now().Add(-15 * time.Second)}
		alone(planFor(1, record.Timing{Measure: 20 * time.Second}), c, got).Run(t.Context(), c.start)
		if work := got.work(); work.Due() != 20 || work.Failures[0].Class != record.Unstarted || work.Failed() != 6 {
			t.Errorf("%+v", work)
		}
		near(t, "lag", got.Lag, 100, 15*time.Second)
		near(t, "stall", got.Stall, 100, 15*time.Second)
	})
}

func TestCutEndsTheWindowAndDrains(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got, c := &collected{}, &crowd{wait: time.Second, serve: takes(1500 * time.Millisecond), start: time.Now()}
		step := alone(planFor(10, record.Timing{Warmup: time.Second, Measure: time.Minute}), c, got)
		time.AfterFunc(5*time.Second-1, step.Cut)
		window := step.Run(t.Context(), c.start)
		if window != 4*time.Second-1 || got.work().OK() != 40 || time.Since(c.start) > 9*time.Second {
			t.Errorf("a window of %v with %d operations, in %v", window, got.work().OK(), time.Since(c.start))
		}
	})
}

func TestLoadGoesOnUntilEveryInstanceHasFinished(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		plan, quick := planFor(1, record.Timing{Measure: 10 * time.Second}), &collected{}
		window := driver.NewSimulatedWindow(plan.Timing, nil)
		window.Add(plan, &crowd{wait: time.Second, serve: takes(0)}, quick)
		window.Add(plan, &crowd{wait: 9 * time.Second, serve: takes(5500 * time.Millisecond)}, &collected{})
		window.Run(t.Context(), time.Now())
		var after int64
		for _, second := range quick.seconds {
			after += second.Unmeasured.Of("work").OK()
		}
		if quick.work().OK() != 10 || after != 5 {
			t.Errorf("%d operations in the window, and %d while the other instance finished", quick.work().OK(), after)
		}
	})
}

func TestBurstsRepeatAndAShortWindowHoldsOnePeriod(t *testing.T) {
	for window, want := range map[time.Duration]int64{50 * time.Second: 3*30 + 20, 100 * time.Second: 3*60 + 40, 170 * time.Second: 3*120 + 50} {
		synctest.Test(t, func(t *testing.T) {
			plan := planFor(3, record.Timing{Measure: window})
			plan.Rules.Bursts = record.Path{{Load: plan.Load, For: time.Minute}, {Load: record.Load{Users: 1}, For: 40 * time.Second}}
			if got, _ := drive(t, plan, &crowd{wait: time.Second, serve: takes(0)}); got.work().OK() != want {
				t.Errorf("%d operations in %v, want %d", got.work().OK(), window, want)
			}
		})
	}
}

func TestATurnCanCountAsAnotherOperation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		plan := planFor(1, record.Timing{Measure: 10 * time.Second})
		plan.Rules.Operations = append(plan.Rules.Operations, record.OperationRule{Name: "other", Class: record.Apart})
		got, _ := drive(t, plan, &crowd{wait: time.Second, serve: func(time.Duration) (time.Duration, error) { return 0, driver.Instead(1) }})
		if got.work().Due() != 0 || got.Tallies.Of("other").OK() != 10 {
			t.Errorf("%+v", got.Tallies)
		}
	})
}

func TestThereIsARecordForEverySecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got, _ := drive(t, planFor(1, record.Timing{Measure: 9500 * time.Millisecond}), &crowd{wait: 4 * time.Second, serve: takes(0)})
		for i, second := range got.seconds {
			if second.At != i {
				t.Errorf("record %d is of second %d", i, second.At)
			}
		}
		if len(got.seconds) != 10 {
			t.Errorf("%d records", len(got.seconds))
		}
	})
}

func TestArrivalFailsOnlyIfNoOneGetsThrough(t *testing.T) {
	refused := &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
	dropped := &net.OpError{Op: "dial", Err: os.ErrDeadlineExceeded}
	for connectErr, want := range map[error]error{refused: refused, dropped: dropped, driver.Failf(record.BadStatus, "500"): nil} {
		synctest.Test(t, func(t *testing.T) {
			got, c := &collected{}, &crowd{connectErr: connectErr, wait: time.Hour, serve: takes(0)}
			step := alone(planFor(1000, record.Timing{Measure: 2 * time.Second}), c, got)
			if err := step.Connect(t.Context()); !errors.Is(err, want) {
				t.Errorf("users that fail with %v gave %v", connectErr, err)
			}
			if step.Run(t.Context(), time.Now()); got.Unready < 900 || got.Unready > 1000 {
				t.Errorf("%d users are recorded as not ready", got.Unready)
			}
		})
	}
}

func TestAPauseJustBeforeTheWindowIsSeen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got, c := &collected{}, &crowd{wait: time.Second, serve: takes(0), start: time.Now().Add(-4 * time.Second)}
		alone(planFor(1, record.Timing{Warmup: 5 * time.Second, Measure: 10 * time.Second}), c, got).Run(t.Context(), c.start)
		near(t, "stall", got.Stall, 100, 4*time.Second)
	})
}

func TestRandomStreamsDependOnSeedStepAndUserAlone(t *testing.T) {
	draw := func(seed uint64, step, user, drivers int) uint64 {
		plan := planFor(0, record.Timing{Measure: time.Second})
		plan.Seed, plan.Step, plan.Share.Of = seed, step, drivers
		return alone(plan, &crowd{}, &collected{}).User(user).Rand(0).Uint64()
	}
	base := draw(1, 1, 7, 1)
	if base != draw(1, 1, 7, 3) || base == draw(2, 1, 7, 1) || base == draw(1, 2, 7, 1) || base == draw(1, 1, 8, 1) {
		t.Error("the streams are not as the seed promises")
	}
}

func TestClassOf(t *testing.T) {
	dial := func(err error) error { return &net.OpError{Op: "dial", Err: os.NewSyscallError("socket", err)} }
	for err, want := range map[error]record.FailureClass{
		dial(syscall.ECONNREFUSED):                               record.Refused,
		dial(syscall.EMFILE):                                     record.Shortage,
		dial(syscall.EADDRNOTAVAIL):                              record.Shortage,
		&net.OpError{Op: "read", Err: syscall.ECONNRESET}:        record.Reset,
		&net.OpError{Op: "read", Err: os.ErrDeadlineExceeded}:    record.TimedOut,
		fmt.Errorf("x: %w", driver.Failf(record.BadContent, "")): record.BadContent,
	} {
		if got := driver.ClassOf(err); got != want {
			t.Errorf("%v is %s, want %s", err, got, want)
		}
	}
}

func ratePlan(rate float64, timing record.Timing) driver.Plan {
	plan := planFor(0, timing)
	plan.Load = record.Load{Rate: rate}
	return plan
}

// pooled is a crowd of a fixed size, for a rate.
type pooled struct {
	*crowd
	size int
}

func (p pooled) Users(*driver.Step) (users []driver.User) {
	for range p.size {
		users = append(users, &person{crowd: p.crowd})
	}
	return users
}

func driveRate(t *testing.T, plan driver.Plan, size int, serve func(time.Duration) (time.Duration, error)) *collected {
	got, c := &collected{}, &crowd{serve: serve, start: time.Now()}
	alone(plan, pooled{c, size}, got).Run(t.Context(), c.start)
	return got
}

func TestARateIsEvenWhateverTheRepliesDo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var starts []time.Duration
		slow := func(at time.Duration) (time.Duration, error) {
			mu.Lock()
			defer mu.Unlock()
			starts = append(starts, at)
			return 3 * time.Second, nil
		}
		got := driveRate(t, ratePlan(100, record.Timing{Ramp: 2 * time.Second, Measure: 10 * time.Second}), 1000, slow)
		if got.work().OK() != 1000 || starts[25] != time.Second || starts[100] != 2*time.Second || starts[101] != 2010*time.Millisecond {
			t.Errorf("%d operations, starting at %v", got.work().OK(), starts[:102])
		}
		near(t, "latency", got.work().Latency, 100, 3*time.Second)
	})
}

func TestWaitingForAConnectionIsLatencyAndNotLag(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// One connection serves 50 a second of 100, so the last arrival waits as long again as the window.
		got := driveRate(t, ratePlan(100, record.Timing{Measure: 5 * time.Second}), 1, takes(20*time.Millisecond))
		near(t, "latency", got.work().Latency, 100, 5010*time.Millisecond)
		near(t, "lag", got.Lag, 100, 0)
		if got.work().OK() != 500 || got.Backlog[record.Slices] != 250 {
			t.Errorf("%d operations, and a backlog of %v", got.work().OK(), got.Backlog)
		}
	})
}

func TestDriversShareARateExactly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var total int64
		for index := range 3 {
			plan := ratePlan(33.3, record.Timing{Measure: 10 * time.Second})
			plan.Share = driver.Share{Index: index, Of: 3}
			total += driveRate(t, plan, 1, takes(0)).work().OK()
		}
		if total != 333 {
			t.Errorf("%d operations", total)
		}
	})
}

func TestAPathIsFollowed(t *testing.T) {
	for _, axis := range []record.Axis{record.Users, record.Rate} {
		synctest.Test(t, func(t *testing.T) {
			var path record.Path
			for _, amount := range []float64{10, 50, 20, 40} {
				path = append(path, record.Leg{Load: axis.At(amount), For: 3 * time.Second})
			}
			plan := planFor(0, record.Timing{Warmup: time.Second, Measure: path.Length()})
			plan.Load, plan.Path = path.Peak(), path
			var perSecond [20]atomic.Int64
			count := func(at time.Duration) (time.Duration, error) {
				perSecond[at/time.Second].Add(1)
				return 0, nil
			}
			if axis == record.Rate {
				driveRate(t, plan, 5, count)
			} else {
				drive(t, plan, &crowd{wait: time.Second, serve: count})
			}
			for second, want := range []int64{10, 10, 10, 10, 50, 50, 50, 20, 20, 20, 40, 40, 40, 0} {
				if got := perSecond[second].Load(); got != want {
					t.Errorf("%s: %d operations in second %d, want %d", axis, got, second, want)
				}
			}
		})
	}
}

func TestUsersWhoJoinOnAPathKeepTheirPhases(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := record.Path{{Load: record.Load{Users: 1}, For: 30 * time.Second}, {Load: record.Load{Users: 1000}, For: 5 * time.Second}}
		plan := planFor(1000, record.Timing{Measure: path.Length()})
		plan.Path = path
		var perTenth [10]atomic.Int64
		drive(t, plan, &crowd{wait: time.Second, serve: func(at time.Duration) (time.Duration, error) {
			perTenth[at%time.Second*10/time.Second].Add(1)
			return 0, nil
		}})
		for tenth := range perTenth {
			if n := perTenth[tenth].Load(); n < 500 || n > 530 {
				t.Errorf("%d operations fell into tenth %d of the cycle", n, tenth)
			}
		}
	})
}
