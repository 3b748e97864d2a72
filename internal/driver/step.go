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
	quiet   chan struct{}
	running sync.WaitGroup
}

// NewStep seats a population's users for a step.
func NewStep(plan Plan, population Population, sink Sink) *Step {
	name := fnv.New64a()
	name.Write([]byte(plan.Rules.Instance))
	s := &Step{
		plan: plan, sink: sink, recorder: newRecorder(plan),
		seed:     rand.NewPCG(plan.Seed^name.Sum64(), uint64(plan.Step)).Uint64(),
		released: make(chan struct{}), cut: make(chan struct{}), quiet: make(chan struct{}),
	}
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

	s.holds.Store(int64(len(s.users)) + 1)
	for i, user := range s.users {
		joins := s.plan.Timing.Ramp * time.Duration(i) / time.Duration(len(s.users))
		batch := s.recorder.nextBatch()
		s.running.Go(func() { s.takeTurns(load, user, joins, batch) })
	}
	s.running.Go(func() { s.beat(load) })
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
	abort()
	s.running.Wait()
	close(stopped)
	reporting.Wait()
	return time.Duration(s.end.Load()) - s.plan.Timing.Lead()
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

// beatInterval is short enough to see a stall of a tenth of any sensible window.
const beatInterval = 10 * time.Millisecond

// beat holds the step open for the length of its window, and meanwhile records
// how late the driver wakes. A beat that a stall swallowed counts too.
func (s *Step) beat(ctx context.Context) {
	defer s.release()
	alarm := newAlarm(s)
	for due := s.plan.Timing.Lead(); !s.pastWindow(due) && ctx.Err() == nil; due += beatInterval {
		if now := alarm.wait(due); now >= due {
			s.recorder.stalled(now - due)
		}
	}
	alarm.wait(time.Duration(s.end.Load()))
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
