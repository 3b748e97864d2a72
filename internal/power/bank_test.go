package power

import (
	"context"
	"errors"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"tilemark/internal/record"
)

// script is a meter whose answer depends on the time since it was opened.
type script struct {
	began  time.Time
	answer func(ctx context.Context, at time.Duration) (record.Watts, error)
}

func (s script) read(ctx context.Context) (record.Reading, error) {
	return watts(s.answer(ctx, time.Since(s.began)))
}

func (script) origin() origin { return origin{} }

func scripted(t *testing.T, answer func(context.Context, time.Duration) (record.Watts, error)) bench {
	c := Config{Meter: record.Meter{Name: "m", Covers: record.CoversServer, Host: "a", Every: 1}}
	return bench{Bank: &Bank{[]meter{{c, poll(c, script{time.Now(), answer})}}}, t: t}
}

func TestAStepAsTheWindowOpensIsNotBlurred(t *testing.T) {
	for _, from := range []time.Duration{0, 2 * time.Second, 2010 * time.Millisecond, 2500 * time.Millisecond, 2990 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			b := scripted(t, func(_ context.Context, at time.Duration) (record.Watts, error) {
				// The mean of the last second.
				return record.Watts(100 + 200*min(max((at-from).Seconds(), 0), 1)), nil
			})
			wantWatts(t, b.step(from, 3*time.Second), 300)
		})
	}
}

func TestAMeterThatMisbehaves(t *testing.T) {
	type answer = func(context.Context) (record.Watts, error)
	gives := func(w record.Watts) answer { return func(context.Context) (record.Watts, error) { return w, nil } }
	fails := func(context.Context) (record.Watts, error) { return 0, errors.New("busy") }
	hangs := func(ctx context.Context) (record.Watts, error) { <-ctx.Done(); return 0, context.Cause(ctx) }
	slow := func(context.Context) (record.Watts, error) { time.Sleep(1700 * time.Millisecond); return 200, nil }
	for name, c := range map[string]struct {
		from, to float64
		answer   answer
		reason   string
	}{
		"zero":                   {30, 31, gives(0), "0 W"},
		"zero before the window": {0, 10, gives(0), ""},
		"all ones":               {30, 31, gives(4294967295), "4294967295 W"},
		"sixteen ones":           {30, 31, gives(65535), "65535 W"},
		"negative":               {30, 31, gives(-1), "-1 W"},
		"NaN":                    {0, 99, gives(record.Watts(math.NaN())), "NaN"},
		"fails for 5%":           {30, 33, fails, ""},
		"fails for more":         {30, 34, fails, "4.0 s of the window's 60.0 s, which is over 5%: busy"},
		"fails at the start":     {0, 14, fails, "over 5%"},
		"fails at the end":       {66, 99, fails, "over 5%"},
		"hangs once":             {30, 31, hangs, ""},
		"hangs":                  {30, 99, hangs, "no answer came within 2s"},
		"is slow":                {0, 99, slow, `raise "every"`},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				got := scripted(t, func(ctx context.Context, at time.Duration) (record.Watts, error) {
					if at.Seconds() >= c.from && at.Seconds() < c.to {
						return c.answer(ctx)
					}
					return 200, nil
				}).step(10*time.Second, time.Minute)
				if c.reason == "" {
					wantWatts(t, got, 200)
				} else {
					wantAbsent(t, got, c.reason)
				}
			})
		})
	}
}

func TestAMeterThatIgnoresItsDeadlineHoldsNothingUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		b := scripted(t, func(context.Context, time.Duration) (record.Watts, error) { <-release; return 200, nil })
		began := time.Now()
		wantAbsent(t, b.step(0, 10*time.Second), "no answer")
		if err := b.Close(); err != nil || time.Since(began) > 10*time.Second+2*endTimeout {
			t.Errorf("it took %v: %v", time.Since(began), err)
		}
		close(release)
		wantWatts(t, b.step(0, 10*time.Second), 200)
	})
}

func TestPollsKeepToAStartInTheFuture(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := scripted(t, func(context.Context, time.Duration) (record.Watts, error) { return 5, nil })
		stop := b.Record(t.Context(), time.Now().Add(300*time.Millisecond))
		time.Sleep(1800 * time.Millisecond)
		if got := show(stop()); got != `[{"meter":"m","at":0,"watts":5},{"meter":"m","at":1,"watts":5},{"meter":"m","at":1.5,"watts":5}]` {
			t.Error(got)
		}
	})
}
