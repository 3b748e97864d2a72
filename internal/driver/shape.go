package driver

import (
	"math"
	"sort"
	"time"

	"tilemark/internal/record"
)

// shape is a step's load over time. It is pure: offsets go in, and offsets come out.
type shape struct {
	ramp time.Duration
	// stretches follow the ramp. The last one has no end.
	stretches []stretch
}

// stretch is a time of steady load.
type stretch struct {
	from   time.Duration
	amount float64
	// before is how many arrivals a rate has made by then.
	before float64
}

// shapeOf takes a plan whose timing is by the step clock.
func shapeOf(plan Plan, turns *record.Interleaving) shape {
	legs := plan.Path
	if len(legs) == 0 {
		legs = plan.Rules.Bursts.Through(plan.Timing)
	}
	if len(legs) == 0 {
		legs = record.Path{{Load: plan.Load}}
	}
	first := stretch{from: plan.Timing.Ramp, amount: legs[0].Amount()}
	first.before = first.amount * first.from.Seconds() / 2
	s := shape{ramp: plan.Timing.Ramp, stretches: []stretch{first}}
	begins := plan.Timing.Lead()
	for i, leg := range legs[1:] {
		begins += legs[i].For
		from := turns.LoadAtStep(begins)
		last := s.stretches[i]
		before := last.before + last.amount*(from-last.from).Seconds()
		s.stretches = append(s.stretches, stretch{from, leg.Amount(), before})
	}
	return s
}

// arrival returns when the nth arrival of a rate is due, counting from 0. The
// rate rises steadily through the ramp, and arrivals are evenly spaced after it.
func (s shape) arrival(n int64) time.Duration {
	i := sort.Search(len(s.stretches), func(i int) bool { return s.stretches[i].before > float64(n) })
	if i == 0 {
		return time.Duration(float64(s.ramp) * math.Sqrt(float64(n)/s.stretches[0].before))
	}
	in := s.stretches[i-1]
	return in.from + time.Duration(math.Round((float64(n)-in.before)/in.amount*float64(time.Second)))
}

// joins returns when the nth user joins the ramp. One that is not in the first load does not take part in it.
func (s shape) joins(n int) time.Duration {
	return time.Duration(float64(s.ramp) * min(1, float64(n)/s.stretches[0].amount))
}

// never is later than any step's end.
const never = 365 * 24 * time.Hour

// present returns the first time, from t on, at which the nth user is part of the load.
func (s shape) present(n int, t time.Duration) time.Duration {
	i := max(0, sort.Search(len(s.stretches), func(i int) bool { return s.stretches[i].from > t })-1)
	if float64(n) < s.stretches[i].amount {
		return t
	}
	for _, later := range s.stretches[i+1:] {
		if float64(n) < later.amount {
			return later.from
		}
	}
	return never
}
