package qos

import (
	"math"
	"time"

	"tilemark/internal/record"
)

// keptUp returns the operations that succeeded in a search's step over those that came due meanwhile.
// It counts only instances whose load keeps its pace, since the others slow down with the server.
// The second result is its standard error, if the window was long enough to show that.
func keptUp(e Evidence) (_, stderr *float64) {
	timing := e.Plan.Timing
	// Where servers come or go, operations are lost for other reasons than the load.
	steady := e.Plan.Change == nil && timing.Passes == 0
	if e.Plan.Purpose == record.Fixed || !steady || e.Window <= 0 || timing.Measure < record.Slices {
		return nil, nil
	}
	var due, ok float64
	var backlog record.Backlog
	for i, rules := range e.Plan.Rules {
		if rules.Think != nil {
			continue
		}
		records := e.Instances[i].Records
		for _, op := range rules.Operations {
			if tally := records.Tallies.Of(op.Name); op.Class.Queues() {
				due += float64(tally.Due())
				ok += float64(tally.OK())
			}
		}
		for edge, count := range records.Backlog {
			backlog[edge] += count
		}
	}
	if due == 0 {
		return nil, nil
	}
	rate := due / e.Window.Seconds()
	share := max(0, 1-queuedShare(backlog, rate, timing, e.Window))
	// Operations that time out are both failures and backlog, so only the greater loss counts.
	if ok < due {
		share = min(share, ok/due)
	}
	return new(record.Round(share)), queuedError(backlog, rate, timing, e.Window)
}

// queuedError returns the standard error of queuedShare, from how the backlog's growth differed between slices.
// A server that works in fits and starts, as one does that collects garbage, has a large one.
func queuedError(backlog record.Backlog, rate float64, timing record.Timing, window time.Duration) *float64 {
	const leastSlices = 3
	slice := timing.Measure / record.Slices
	reached := min(record.Slices, int(window/slice))
	if reached < leastSlices {
		return nil
	}
	// Whole numbers give the same sums on every processor.
	var sum, squares int64
	for i := range reached {
		growth := backlog[i+1] - backlog[i]
		sum += growth
		squares += growth * growth
	}
	n := int64(reached)
	ofMean := math.Sqrt(float64(n*squares-sum*sum) / float64(n*n*(n-1)))
	return new(record.Round(ofMean / rate / slice.Seconds()))
}

// queuedShare returns the share of a rate of arrivals by which the backlog grew, in the slices that a window reached.
func queuedShare(backlog record.Backlog, rate float64, timing record.Timing, window time.Duration) float64 {
	slice := timing.Measure / record.Slices
	reached := min(record.Slices, int(window/slice))
	if reached > 0 {
		return float64(backlog[reached]-backlog[0]) / rate / (float64(reached) * slice.Seconds())
	}
	// The window was cut at once, so there is only the queue that it began with. In seconds of arrivals,
	// that is share × warm-up + share² × ramp / 2, since it began when the ramp passed the capacity.
	queue, warmup := float64(backlog[0])/rate, timing.Warmup.Seconds()
	if queue == 0 || timing.Lead() == 0 {
		return 0
	}
	return 2 * queue / (warmup + math.Sqrt(warmup*warmup+2*timing.Ramp.Seconds()*queue))
}
