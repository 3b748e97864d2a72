package driver

import (
	"slices"

	"tilemark/internal/record"
)

// halfTurns sums operations by the half of a turn in which they were due.
type halfTurns struct {
	turns  *record.Interleaving
	halves []record.HalfTurn
}

// count takes a measured operation that succeeded.
func (h *halfTurns) count(o *outcome) {
	due, _ := h.turns.StepAtLoad(o.due)
	half := int(2 * due / h.turns.Turn)
	i := slices.IndexFunc(h.halves, func(known record.HalfTurn) bool { return known.Half == half })
	if i < 0 {
		i = len(h.halves)
		h.halves = append(h.halves, record.HalfTurn{Half: half})
	}
	sum := &h.halves[i]
	sum.Count++
	sum.Latency += o.finished - o.due
	if o.finished/h.turns.Slot() > o.due/h.turns.Slot() {
		sum.Overran++
	}
}

func (h *halfTurns) take() []record.HalfTurn {
	halves := h.halves
	h.halves = nil
	return halves
}
