package driver

import (
	"maps"
	"slices"
	"time"

	"tilemark/internal/record"
)

// legRecorder sums a path's measured outcomes by the leg in which each was due, however late it ended.
type legRecorder struct {
	plan Plan
	// starts holds the start of each leg, as an offset from the start of the step.
	starts []time.Duration
	// current holds the legs that have had an outcome since the last take, by their index.
	current map[int]*legCounts
}

type legCounts struct {
	operations []counter
	backlog    record.Backlog
}

func newLegRecorder(plan Plan) *legRecorder {
	r := &legRecorder{plan: plan, current: map[int]*legCounts{}}
	from := plan.Timing.Lead()
	for _, leg := range plan.Path {
		r.starts = append(r.starts, from)
		from += leg.For
	}
	return r
}

func (r *legRecorder) count(o *outcome) {
	class, at := r.plan.Rules.Operations[o.op].Class, o.due
	if class == record.Poll {
		at = o.finished // as it belongs to the window in which it returns
	}
	leg, onEdge := slices.BinarySearch(r.starts, at)
	if !onEdge {
		leg = max(0, leg-1)
	}
	counts := r.current[leg]
	if counts == nil {
		counts = &legCounts{operations: make([]counter, len(r.plan.Rules.Operations))}
		r.current[leg] = counts
	}
	counts.operations[o.op].add(o)
	if class.Queues() {
		countBacklog(&counts.backlog, r.starts[leg], r.plan.Path[leg].For, o)
	}
}

// take returns all that was counted since the last take.
func (r *legRecorder) take() (records []record.LegRecord) {
	for _, leg := range slices.Sorted(maps.Keys(r.current)) {
		counts := r.current[leg]
		measured := takeTallies(r.plan.Rules, counts.operations)
		records = append(records, record.LegRecord{Leg: leg + 1, Measured: measured, Backlog: counts.backlog})
	}
	clear(r.current)
	return records
}
