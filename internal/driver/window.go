package driver

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"tilemark/internal/record"
)

// Window is the clock that all of a driver's instances share in a step. None
// stops its load while another still has operations of the window under way.
type Window struct {
	// timing is by the load clock. turns is nil unless the step takes short turns with other variants.
	timing record.Timing
	turns  *record.Interleaving
	// sockets is false in simulated time, which cannot have real ones.
	sockets bool
	steps   []*Step
	// pacer is nil in simulated time, and where the system has no precise timer.
	pacer *pacer

	start time.Time
	// end is the end of the window, as an offset from start. Cut brings it forward.
	end atomic.Int64
	// holds counts what the window waits for: its own end, each user that
	// has operations left in it, and each open ticket that belongs to it.
	holds       atomic.Int64
	released    chan struct{}
	releaseOnce sync.Once
	cut         chan struct{}
	cutOnce     sync.Once
	// quiet is closed when no more operations are to be started outside the window.
	quiet chan struct{}
	// working is the goroutines that run users' scheduled operations, and running all others.
	working, running sync.WaitGroup
	// closeWindow gives up the window's own hold, once.
	closeWindow func()

	stalling sync.Mutex
	stall    histogram
}

// NewWindow returns a window without users.
func NewWindow(timing record.Timing, turns *record.Interleaving) *Window {
	w := NewSimulatedWindow(timing, turns)
	w.sockets = true
	return w
}

// NewSimulatedWindow returns a window that opens no socket of its own, and so can run in simulated time.
func NewSimulatedWindow(timing record.Timing, turns *record.Interleaving) *Window {
	w := &Window{
		timing: turns.OnLoadClock(timing), turns: turns,
		released: make(chan struct{}), cut: make(chan struct{}), quiet: make(chan struct{}),
	}
	w.closeWindow = sync.OnceFunc(w.release)
	w.end.Store(int64(w.latestEnd()))
	return w
}

// Run makes the load from start until every operation of the window has
// finished, or until ctx ends. It returns the length of the window.
func (w *Window) Run(ctx context.Context, start time.Time) time.Duration {
	w.start = start
	load, abort := context.WithCancel(ctx)
	defer abort()

	w.startPacer()
	w.hold()
	for _, s := range w.steps {
		s.startUsers(load)
	}
	w.running.Go(w.heartbeat)
	w.running.Go(func() {
		newAlarm(w).wait(w.latestEnd())
		w.closeWindow()
	})
	stopped := make(chan struct{})
	var reporting sync.WaitGroup
	reporting.Go(func() { w.report(stopped) })

	select {
	case <-w.cut:
		w.end.Store(int64(min(max(w.now(), w.timing.Lead()), w.latestEnd())))
		close(w.quiet)
		w.awaitRelease(ctx)
	case <-w.released:
		close(w.quiet)
	case <-ctx.Done():
		close(w.quiet)
	}
	// What is still under way belongs to no window. It gets a moment to end in good order.
	drainTimer := time.AfterFunc(drainTimeout, abort)
	w.working.Wait()
	drainTimer.Stop()
	abort()
	w.running.Wait()
	close(stopped)
	reporting.Wait()
	opened, _ := w.turns.StepAtLoad(w.timing.Lead())
	closed, _ := w.turns.StepAtLoad(time.Duration(w.end.Load()))
	return closed - opened
}

func (w *Window) startPacer() {
	if !w.sockets {
		return
	}
	if timer := newPreciseTimer(); timer != nil {
		w.pacer = &pacer{start: w.start, timer: timer}
		w.running.Go(func() { w.pacer.run(w.quiet) })
	}
}

func (w *Window) latestEnd() time.Duration { return w.timing.Total() + w.timing.Overtime }

const drainTimeout = time.Second

// continuesPastWindow reports whether an operation that is due after the window is to be started.
func (w *Window) continuesPastWindow() bool {
	w.closeWindow()
	select {
	case <-w.quiet:
		return false
	case <-w.released:
		return false
	default:
		return true
	}
}

func (w *Window) awaitRelease(ctx context.Context) {
	select {
	case <-w.released:
	case <-ctx.Done():
	}
}

// Cut ends the window now. What was already due still runs, and nothing more.
func (w *Window) Cut() { w.cutOnce.Do(func() { close(w.cut) }) }

func (w *Window) pastWindow(t time.Duration) bool { return t >= time.Duration(w.end.Load()) }

func (w *Window) inWindow(t time.Duration) bool {
	_, measured := w.turns.StepAtLoad(t)
	return measured && t >= w.timing.Lead() && !w.pastWindow(t)
}

func (w *Window) hold() { w.holds.Add(1) }

func (w *Window) release() {
	if w.holds.Add(-1) == 0 {
		w.releaseOnce.Do(func() { close(w.released) })
	}
}

// report hands over the records after every second of the step clock, and the last ones when the load has stopped.
func (w *Window) report(stopped <-chan struct{}) {
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	for at := 0; ; at = max(at+1, int(w.turns.StepAtWall(time.Since(w.start))/time.Second)) {
		timer.Reset(w.turns.WallAtStep(time.Duration(at+1)*time.Second) - time.Since(w.start))
		select {
		case <-timer.C:
			w.handOver(at)
		case <-stopped:
			w.handOver(at)
			return
		}
	}
}

func (w *Window) handOver(at int) {
	w.stalling.Lock()
	stall := w.stall.take()
	w.stalling.Unlock()
	for _, s := range w.steps {
		second := s.recorder.take(at)
		second.Stall = stall
		s.sink.Second(second)
	}
}
