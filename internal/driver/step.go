package driver

import (
	"context"
	"hash/fnv"
	"math/rand/v2"
	"sync/atomic"

	"tilemark/internal/record"
)

// Step is one driver's part in one step of one instance.
type Step struct {
	*Window
	plan     Plan
	sink     Sink
	recorder *recorder
	users    []User
	// spreader is nil unless the population is a Spreader.
	spreader Spreader
	seed     uint64
	shape    shape
	attached atomic.Int64
}

// Add puts a population's users in a window that has not started. The plan must have the timing that made the window.
func (w *Window) Add(plan Plan, population Population, sink Sink) *Step {
	load := shapeOf(plan, w.turns)
	plan.Timing = w.timing
	name := fnv.New64a()
	name.Write([]byte(plan.Rules.Instance))
	stream := uint64(plan.Step)
	if w.turns != nil && !plan.Rules.Literal {
		// Variants whose users make the same choices differ less by chance. A user's own service may be one and the
		// same for them all, and would find each request in its cache.
		stream = w.turns.Seed
	}
	s := &Step{
		Window: w, plan: plan, sink: sink, shape: load, recorder: newRecorder(plan, w.turns),
		seed: rand.NewPCG(plan.Seed^name.Sum64(), stream).Uint64(),
	}
	s.users = population.Users(s)
	s.spreader, _ = population.(Spreader)
	w.steps = append(w.steps, s)
	return s
}

// Plan returns what the step was asked to do.
func (s *Step) Plan() Plan { return s.plan }

func (s *Step) rand(stream uint64) *rand.Rand {
	// Neighbouring PCG seeds give related first draws, so the stream is scrambled first.
	scrambler := rand.NewPCG(s.seed, stream*0x9e3779b97f4a7c15)
	return rand.New(rand.NewPCG(scrambler.Uint64(), scrambler.Uint64()))
}

func (s *Step) startUsers(ctx context.Context) {
	if s.plan.Load.Axis() == record.Rate {
		s.hold()
		s.working.Go(func() { s.dispatch(ctx) })
		return
	}
	for i, user := range s.users {
		n, batch := i*s.plan.Share.Of+s.plan.Share.Index, s.recorder.nextBatch()
		if numbered, ok := user.(Numbered); ok {
			n = numbered.Number()
		}
		s.hold()
		s.working.Go(func() { s.runUser(ctx, user, n, batch) })
	}
}

// errUnstarted is the outcome of an operation that could not be started in time.
var errUnstarted = Failf(record.Unstarted, "its timeout passed before it could start")
