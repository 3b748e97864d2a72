package agent

import (
	"time"

	"tilemark/internal/record"
)

// Stretch is what the time between two samples is, in a step that takes short turns.
type Stretch int

const (
	// Own is a time that counts as the variant's.
	Own Stretch = iota
	// OutOfTurn is a time in which other variants are measured.
	OutOfTurn
	// Between is a lead-in or a lead-out, which says nothing of either.
	Between
)

// NextSample returns when the next sample is due, from the start of the ramp, and what the time until then is.
func NextSample(turns *record.Interleaving, now time.Duration) (time.Duration, Stretch) {
	if turns == nil {
		// A timer can fire a little early by another's clock, and a starved one very late.
		return (now + time.Second/4).Truncate(time.Second) + time.Second, Own
	}
	now += time.Millisecond
	for cycle := max(0, int(now/turns.Cycle())-1); ; cycle++ {
		start, next := turns.TurnStart(cycle), turns.TurnStart(cycle+1)
		// The last sample out of turn comes early, so that it is before the load even if it is late.
		resumes := next - turns.LeadIn()/2
		for _, edge := range []struct {
			at   time.Duration
			ends Stretch
		}{
			{start + turns.LeadIn(), Between},
			{start + turns.LeadIn() + turns.Turn, Own},
			{min(start+turns.Slot()+turns.LeadIn(), resumes), Between},
			{resumes, OutOfTurn},
		} {
			if edge.at > now {
				return edge.at, edge.ends
			}
		}
	}
}
