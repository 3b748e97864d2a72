package compare

import "tilemark/internal/record"

// latencies are the figures of an operation's latency that every step states.
var latencies = []struct {
	name string
	of   func(record.Operation) *record.Millis
}{
	{median, func(op record.Operation) *record.Millis { return op.P50 }},
	{"p90", func(op record.Operation) *record.Millis { return op.P90 }},
	{"p99", func(op record.Operation) *record.Millis { return op.P99 }},
	{record.MaxLatency, func(op record.Operation) *record.Millis { return op.Max }},
}

const median = "p50"

// operationID names an operation. Its instance is empty if the step has only one, as in a metric's subject.
type operationID struct{ instance, name string }

// at returns the subject of the operation's figures at a level.
func (id operationID) at(level record.Subject) record.Subject {
	level.Instance, level.Operation = id.instance, id.name
	return level
}

// tally is what one operation did in one repeat.
type tally struct {
	repeat          int
	due, ok, failed int64
	// seconds is zero for a step of passes, which has no rate.
	seconds float64
	// latency holds each figure once for each step, since a repeat may run a load twice.
	latency map[string][]float64
}

// history is what one operation did in each repeat of one side.
type history struct {
	class   record.Class
	repeats []tally
}

// histories is what the operations of some steps did.
type histories struct {
	ids []operationID
	of  map[operationID]history
	// whole counts together all the operations of the mix.
	whole history
}

// historiesOf collects the histories of some steps' operations, except for the instances in without.
func historiesOf(steps []record.Step, without map[string]bool) histories {
	all := histories{of: map[operationID]history{}}
	for _, step := range steps {
		for _, op := range step.Operations {
			if without[op.Instance] {
				continue
			}
			id := operationID{name: op.Name}
			if len(step.Instances) > 1 {
				id.instance = op.Instance
			}
			h, seen := all.of[id]
			if !seen {
				all.ids = append(all.ids, id)
				h.class = op.Class
			}
			t := h.tallyOf(step.Repeat)
			t.count(op)
			t.time(op, step)
			all.of[id] = h
			if op.Class.InMix() {
				all.whole.tallyOf(step.Repeat).count(op)
			}
		}
	}
	return all
}

// tallyOf returns a repeat's tally, which it adds if there is none.
func (h *history) tallyOf(repeat int) *tally {
	for i := len(h.repeats) - 1; i >= 0; i-- {
		if h.repeats[i].repeat == repeat {
			return &h.repeats[i]
		}
	}
	h.repeats = append(h.repeats, tally{repeat: repeat, latency: map[string][]float64{}})
	return &h.repeats[len(h.repeats)-1]
}

func (t *tally) count(op record.Operation) {
	t.due += op.Due
	t.ok += op.OK
	t.failed += op.Failed
}

func (t *tally) time(op record.Operation, step record.Step) {
	if step.Passes == 0 {
		t.seconds += step.Seconds
	}
	for _, kind := range latencies {
		if value := kind.of(op); value != nil {
			t.latency[kind.name] = append(t.latency[kind.name], float64(*value))
		}
	}
}

// series is a figure from some repeats, and the number of each of those.
type series struct {
	samples []float64
	repeats []int
}

// samples returns a figure from each repeat that has it.
func (h history) samples(of func(tally) (float64, bool)) (s series) {
	for _, t := range h.repeats {
		if value, ok := of(t); ok {
			s.samples = append(s.samples, value)
			s.repeats = append(s.repeats, t.repeat)
		}
	}
	return s
}

func (h history) latency(name string) series {
	return h.samples(func(t tally) (float64, bool) { return record.Mean(t.latency[name]), len(t.latency[name]) > 0 })
}

func (h history) throughput() series {
	return h.samples(func(t tally) (float64, bool) { return float64(t.ok) / t.seconds, t.seconds > 0 })
}

func (h history) failureRate() series {
	return h.samples(func(t tally) (float64, bool) { return float64(t.failed) / float64(t.due), t.due > 0 })
}

// total returns the counts of all repeats together.
func (h history) total() (sum tally) {
	for _, t := range h.repeats {
		sum.count(record.Operation{Due: t.due, OK: t.ok, Failed: t.failed})
	}
	return sum
}

// meanDue returns how many operations a repeat had.
func (h history) meanDue() float64 { return float64(h.total().due) / float64(max(1, len(h.repeats))) }
