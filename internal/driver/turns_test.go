package driver_test

import (
	"cmp"
	"math"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/judge/qos"
	"tilemark/internal/record"
)

func TestUsersInTurnsGiveTheFiguresOfUsersAlone(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		pace          driver.Pace
		wait, latency time.Duration
		rate          float64
	}{
		"back to back":       {pace: driver.Think, latency: 3 * ms},
		"slower than a turn": {pace: driver.Think, latency: 437 * ms},
		"thinking":           {pace: driver.Think, wait: 700 * ms, latency: 13 * ms},
		"paced":              {pace: driver.Cycle, wait: 1100 * ms, latency: 40 * ms},
		"at a rate":          {latency: 40 * ms, rate: 310},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				plan := planFor(40, record.Timing{Ramp: time.Second, Warmup: 2 * time.Second, Measure: 20 * time.Second})
				plan.Load = cmp.Or(record.Load{Rate: c.rate}, plan.Load)
				var outOfTurn atomic.Int64
				run := func(turns *record.Interleaving) *collected {
					users := &crowd{pace: c.pace, wait: c.wait, start: time.Now()}
					users.serve = func(at time.Duration) (time.Duration, error) {
						if _, own := turns.LoadAtWall(at); !own && at < turns.WallAtStep(plan.Timing.Total()) {
							outOfTurn.Add(1)
						}
						return c.latency, nil
					}
					got := &collected{}
					step := driver.NewSimulatedWindow(plan.Timing, turns).Add(plan, fortyOf{users}, got)
					if window := step.Run(t.Context(), users.start); window != plan.Timing.Measure {
						t.Errorf("the window was %v", window)
					}
					return got
				}
				whole, short := run(nil), run(&record.Interleaving{Place: 1, Of: 3, Turn: 250 * ms, Seed: 5})
				if a, b := float64(whole.work().OK()), float64(short.work().OK()); math.Abs(b/a-1) > 0.01 {
					t.Errorf("%v operations succeeded alone, and %v in turns", a, b)
				}
				near(t, "latency", short.work().Latency, 100, c.latency)
				if lag, _ := short.Lag.At(100); lag > time.Microsecond || outOfTurn.Load() > 0 {
					t.Errorf("the lag was %v, and %d operations began out of turn", lag, outOfTurn.Load())
				}
				counted, overran := short.inHalves()
				if counted != short.work().OK() || (overran > 0) != (c.latency > 16*ms) || len(short.seconds) > 25 {
					t.Errorf("%d records have %d operations in halves, of which %d overran", len(short.seconds), counted, overran)
				}
			})
		})
	}
}

// fortyOf has forty users, also at a rate.
type fortyOf struct{ *crowd }

func (f fortyOf) Users(*driver.Step) (users []driver.User) {
	for i := range 40 {
		users = append(users, &person{f.crowd, f.wait * time.Duration(i) / 40})
	}
	return users
}

// A poll waits for news, and outlasts any turn. That must not make the turns look too short.
func TestPollsSayNothingOfTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		plan := planFor(2, record.Timing{Measure: 10 * time.Second})
		plan.Rules.Operations[0].Class = record.Poll
		users, got := &crowd{pace: driver.Think, serve: takes(time.Second), start: time.Now()}, &collected{}
		turns := &record.Interleaving{Of: 2, Turn: 250 * time.Millisecond}
		driver.NewSimulatedWindow(plan.Timing, turns).Add(plan, users, got).Run(t.Context(), users.start)
		for _, second := range got.seconds {
			if second.Halves != nil || got.work().OK() == 0 {
				t.Fatalf("of %d polls, these were counted: %v", got.work().OK(), second.Halves)
			}
		}
	})
}

func (c *collected) inHalves() (counted, overran int64) {
	for _, second := range c.seconds {
		for _, half := range second.Halves {
			counted, overran = counted+half.Count, overran+half.Overran
		}
	}
	return counted, overran
}

// Three operations a second come about once in a turn, and so nearly always at the same point of it.
func TestAPaceThatFallsInWithTheTurnsKeepsItsThroughput(t *testing.T) {
	for _, load := range []record.Load{{Rate: 3}, {Users: 3}} {
		synctest.Test(t, func(t *testing.T) {
			plan := planFor(0, record.Timing{Ramp: time.Second, Warmup: 2 * time.Second, Measure: 8 * time.Second})
			plan.Load = load
			users, got := &crowd{wait: time.Second, serve: takes(time.Millisecond), start: time.Now()}, &collected{}
			var population driver.Population = users
			if load.Rate > 0 {
				population = fortyOf{users}
			}
			turns := &record.Interleaving{Of: 2, Turn: 250 * time.Millisecond}
			e := qos.NewEvidence(record.StepPlan{Purpose: record.Fixed, Timing: plan.Timing, Turns: turns, Rules: []record.Rules{plan.Rules}})
			e.Window = driver.NewSimulatedWindow(plan.Timing, turns).Add(plan, population, got).Run(t.Context(), users.start)
			e.Instances[0].Records = got.Window
			if m, _ := qos.Judge(e).Metric(record.Throughput); math.Abs(m.Value-3) > 0.1 {
				t.Errorf("%v gives %v a second, of which %d were measured", load, m.Value, got.work().OK())
			}
		})
	}
}
