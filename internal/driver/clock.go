package driver

import (
	"time"
)

// All offsets in this package are by the load clock, which stops while other variants have their turns.
// What is under way does not stop with it, so latencies and deadlines go by the wall clock.

// instant is one moment by both clocks.
type instant struct{ load, wall time.Duration }

func (w *Window) instantOf(t time.Time) instant {
	wall := t.Sub(w.start)
	load, _ := w.turns.LoadAtWall(wall)
	return instant{load, wall}
}

func (w *Window) now() time.Duration {
	load, _ := w.turns.LoadAtWall(time.Since(w.start))
	return load
}

// after returns the offset of a later moment, as if the load clock had not stopped since this one.
func (i instant) after(wall time.Duration) time.Duration { return i.load + wall - i.wall }

// alarm is one goroutine's reusable timer.
type alarm struct {
	window *Window
	// woken is for the window's pacer, and timer for a window that has none.
	woken chan bool
	timer *time.Timer
}

func newAlarm(w *Window) *alarm { return &alarm{window: w} }

// wait sleeps until an offset, and then until it is the variant's turn. It returns the time, which is earlier only if
// the step has gone quiet.
func (a *alarm) wait(until time.Duration) instant {
	w := a.window
	for quiet := false; ; {
		wall := time.Since(w.start)
		load, running := w.turns.LoadAtWall(wall)
		if quiet || load >= until && running {
			return instant{load, wall}
		}
		quiet = !a.sleep(w.turns.WallAtLoad(max(load, until)))
	}
}

// sleep reports whether it slept until an offset by the wall clock, and the step did not go quiet first.
func (a *alarm) sleep(until time.Duration) bool {
	if pacer := a.window.pacer; pacer != nil {
		if a.woken == nil {
			a.woken = make(chan bool, 1)
		}
		return pacer.sleep(until, a.woken)
	}
	d := until - time.Since(a.window.start)
	if a.timer == nil {
		a.timer = time.NewTimer(d)
	} else {
		a.timer.Reset(d)
	}
	select {
	case <-a.timer.C:
		return true
	case <-a.window.quiet:
		a.timer.Stop()
		return false
	}
}
