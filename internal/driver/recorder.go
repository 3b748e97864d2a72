package driver

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"tilemark/internal/record"
)

// outcome is one finished operation. Times are offsets from the start of the step.
type outcome struct {
	op            Op
	due, finished time.Duration
	lag           time.Duration
	measured      bool
	err           error
}

// noLag is the lag of an operation that has no schedule.
const noLag time.Duration = -1

// batch gathers the outcomes of some users, so that they seldom meet at the recorder's lock.
type batch struct {
	recorder *recorder
	mu       sync.Mutex
	outcomes []outcome
}

const batchSize = 128

func (b *batch) add(o outcome) {
	b.mu.Lock()
	b.outcomes = append(b.outcomes, o)
	if len(b.outcomes) >= batchSize {
		b.flush()
	}
	b.mu.Unlock()
}

// flush needs b.mu held.
func (b *batch) flush() {
	b.recorder.mu.Lock()
	defer b.recorder.mu.Unlock()
	for i := range b.outcomes {
		b.recorder.count(&b.outcomes[i])
	}
	clear(b.outcomes)
	b.outcomes = b.outcomes[:0]
}

// recorder sums the outcomes of the current second. Its size depends on the
// number of operations alone.
type recorder struct {
	plan         Plan
	batches      []*batch
	batchesDealt atomic.Uint64

	mu                   sync.Mutex
	measured, unmeasured []counter
	lag                  histogram
	backlog              record.Backlog
	// legs is nil without a path.
	legs *legRecorder
	// halves has no turns unless the step takes short ones.
	halves halfTurns
	// noted holds what the next record has besides outcomes, such as gauges and files.
	noted record.Second
}

// counter is a record.Tally in the making.
type counter struct {
	latency, waited histogram
	failures        []record.Failure
}

func newRecorder(plan Plan, turns *record.Interleaving) *recorder {
	ops := len(plan.Rules.Operations)
	r := &recorder{plan: plan, measured: make([]counter, ops), unmeasured: make([]counter, ops)}
	r.halves.turns = turns
	if len(plan.Path) > 1 {
		r.legs = newLegRecorder(plan)
	}
	for range 4*runtime.GOMAXPROCS(0) - 3 {
		r.batches = append(r.batches, &batch{recorder: r})
	}
	return r
}

func (r *recorder) nextBatch() *batch { return r.batches[r.batchesDealt.Add(1)%uint64(len(r.batches))] }

// count needs r.mu held.
func (r *recorder) count(o *outcome) {
	if name := r.plan.Rules.Operations[o.op].Group; name != "" {
		inGroup := *o
		isGroup := func(rule record.OperationRule) bool { return rule.Name == name }
		inGroup.op = Op(slices.IndexFunc(r.plan.Rules.Operations, isGroup))
		inGroup.lag = noLag
		r.count(&inGroup)
	}
	c := &r.unmeasured[o.op]
	if o.measured {
		c = &r.measured[o.op]
		if o.lag != noLag {
			r.lag.add(o.lag)
		}
		if r.legs != nil {
			r.legs.count(o)
		}
		if r.halves.turns != nil && o.err == nil && r.plan.Rules.Operations[o.op].Class.Queues() {
			r.halves.count(o)
		}
	}
	if r.plan.Rules.Operations[o.op].Class.Queues() {
		countBacklog(&r.backlog, r.plan.Timing.Lead(), r.plan.Timing.Measure, o)
	}
	at, class := o.due, r.plan.Rules.Operations[o.op].Class
	if class == record.Poll {
		at = o.finished
	}
	if r.halves.turns != nil && class.InMix() && at >= r.plan.Timing.Lead() && at < r.plan.Timing.Total() {
		r.noted.Offered++
	}
	// A record covers only the step clock's seconds.
	if o.measured || o.err != nil || r.onStepClock(at) {
		c.add(o)
	}
}

func (r *recorder) onStepClock(at time.Duration) bool {
	_, running := r.halves.turns.StepAtLoad(at)
	return running
}

func (c *counter) add(o *outcome) {
	if o.err == nil {
		c.latency.add(o.finished - o.due)
		return
	}
	class := ClassOf(o.err)
	if class == record.TimedOut || class == record.Unstarted {
		c.waited.add(o.finished - o.due)
	}
	if i := slices.IndexFunc(c.failures, func(f record.Failure) bool { return f.Class == class }); i >= 0 {
		c.failures[i].Count++
	} else {
		c.failures = append(c.failures, record.Failure{Class: class, Count: 1, Example: example(o.err)})
	}
}

// countBacklog adds an operation to each edge of a stretch's slices at which it was due but unfinished.
func countBacklog(backlog *record.Backlog, from, length time.Duration, o *outcome) {
	slice := max(1, length/record.Slices)
	edge := 0
	if o.due >= from {
		edge = int((o.due-from)/slice) + 1
	}
	for ; edge <= record.Slices && from+time.Duration(edge)*slice < o.finished; edge++ {
		backlog[edge]++
	}
}

func (r *recorder) note(change func(*record.Second)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.noted)
}

// take returns all that was counted since the last take.
func (r *recorder) take(at int) record.Second {
	for _, b := range r.batches {
		b.mu.Lock()
		b.flush()
		b.mu.Unlock()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	second := r.noted
	second.Instance = r.plan.Rules.Instance
	second.At = at
	second.Lag = r.lag.take()
	second.Backlog = r.backlog
	second.Halves = r.halves.take()
	second.Measured = takeTallies(r.plan.Rules, r.measured)
	second.Unmeasured = takeTallies(r.plan.Rules, r.unmeasured)
	if r.legs != nil {
		second.Legs = r.legs.take()
	}
	r.backlog, r.noted = record.Backlog{}, record.Second{}
	return second
}

// takeTallies empties the counters of the rules' operations.
func takeTallies(rules record.Rules, counters []counter) (tallies record.Tallies) {
	for op := range counters {
		c := &counters[op]
		tally := record.Tally{
			Operation: rules.Operations[op].Name,
			Latency:   c.latency.take(), Waited: c.waited.take(), Failures: c.failures,
		}
		c.failures = nil
		if tally.Due() > 0 {
			tallies = append(tallies, tally)
		}
	}
	return tallies
}
