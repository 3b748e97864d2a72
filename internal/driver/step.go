package driver

import (
	"context"
	"hash/fnv"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"tilemark/internal/record"
)

// Step is one driver's part in one step of one instance.
type Step struct {
	plan     Plan
	sink     Sink
	recorder *recorder
	users    []User
	seed     uint64
	shape    shape

	start time.Time
	// end is the end of the window, as an offset from start. Cut brings it forward.
	end atomic.Int64
	// holds counts what the step waits for: the window itself, each user that
	// has turns left in it, and each open ticket that belongs to it.
	holds    atomic.Int64
	released chan struct{}
	release1 sync.Once
	cut      chan struct{}
	cut1     sync.Once
	// quiet is closed when no more turns are to be started outside the window.
	quiet chan struct{}
	// working is the goroutines that take turns, and running all others.
	working, running sync.WaitGroup
	// closeWindow gives up the window's own hold, once.
	closeWindow func()
}

// NewStep seats a population's users for a step.
func NewStep(plan Plan, population Population, sink Sink) *Step {
	name := fnv.New64a()
	name.Write([]byte(plan.Rules.Instance))
	s := &Step{
		plan: plan, sink: sink, shape: shapeOf(plan), recorder: newRecorder(plan),
		seed:     rand.NewPCG(plan.Seed^name.Sum64(), uint64(plan.Step)).Uint64(),
		released: make(chan struct{}), cut: make(chan struct{}), quiet: make(chan struct{}),
	}
	s.closeWindow = sync.OnceFunc(s.release)
	s.end.Store(int64(plan.Timing.Total()))
	s.users = population.Users(s)
	return s
}

// Plan returns what the step was asked to do.
func (s *Step) Plan() Plan { return s.plan }

func (s *Step) rand(stream uint64) *rand.Rand {
	// Neighbouring PCG seeds give related first draws, so the stream is scrambled first.
	scrambler := rand.NewPCG(s.seed, stream*0x9e3779b97f4a7c15)
	return rand.New(rand.NewPCG(scrambler.Uint64(), scrambler.Uint64()))
}

// Run makes the load from start until every operation of the window has
// finished, or until ctx ends. It returns the length of the window.
func (s *Step) Run(ctx context.Context, start time.Time) time.Duration {
	s.start = start
	load, abort := context.WithCancel(ctx)
	defer abort()

	s.hold()
	s.startUsers(load)
	s.running.Go(s.beat)
	s.running.Go(func() {
		newAlarm(s).wait(s.plan.Timing.Total())
		s.closeWindow()
	})
	stopped := make(chan struct{})
	var reporting sync.WaitGroup
	reporting.Go(func() { s.report(stopped) })

	select {
	case <-s.cut:
		s.end.Store(int64(min(max(s.now(), s.plan.Timing.Lead()), s.plan.Timing.Total())))
		close(s.quiet)
		s.awaitRelease(ctx)
	case <-s.released:
		close(s.quiet)
	case <-ctx.Done():
		close(s.quiet)
	}
	// What is still under way belongs to no window. It gets a moment to end in good order.
	impatience := time.AfterFunc(lastMoment, abort)
	s.working.Wait()
	impatience.Stop()
	abort()
	s.running.Wait()
	close(stopped)
	reporting.Wait()
	return time.Duration(s.end.Load()) - s.plan.Timing.Lead()
}

const lastMoment = time.Second

func (s *Step) startUsers(ctx context.Context) {
	if s.plan.Load.Axis() == record.Rate {
		s.hold()
		s.working.Go(func() { s.dispatch(ctx) })
		return
	}
	for i, user := range s.users {
		n, batch := i*s.plan.Share.Of+s.plan.Share.Index, s.recorder.nextBatch()
		s.hold()
		s.working.Go(func() { s.takeTurns(ctx, user, n, batch) })
	}
}

// goesOn reports whether an operation that is due after the window is to be started.
func (s *Step) goesOn() bool {
	s.closeWindow()
	select {
	case <-s.quiet:
		return false
	case <-s.released:
		return false
	default:
		return true
	}
}

func (s *Step) awaitRelease(ctx context.Context) {
	select {
	case <-s.released:
	case <-ctx.Done():
	}
}

// Cut ends the window now. What was already due still runs, and nothing more.
func (s *Step) Cut() { s.cut1.Do(func() { close(s.cut) }) }

func (s *Step) now() time.Duration { return time.Since(s.start) }

func (s *Step) pastWindow(t time.Duration) bool { return t >= time.Duration(s.end.Load()) }

func (s *Step) inWindow(t time.Duration) bool { return t >= s.plan.Timing.Lead() && !s.pastWindow(t) }

func (s *Step) hold() { s.holds.Add(1) }

func (s *Step) release() {
	if s.holds.Add(-1) == 0 {
		s.release1.Do(func() { close(s.released) })
	}
}

// report hands over a record after every second, and a last one when the load has stopped.
func (s *Step) report(stopped <-chan struct{}) {
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	for at := 0; ; at = max(at+1, int(s.now()/time.Second)) {
		timer.Reset(time.Duration(at+1)*time.Second - s.now())
		select {
		case <-timer.C:
			s.sink.Second(s.recorder.take(at))
		case <-stopped:
			s.sink.Second(s.recorder.take(at))
			return
		}
	}
}

// errUnstarted is the outcome of an operation that could not be started in time.
var errUnstarted = Failf(record.Unstarted, "its timeout passed before it could start")
