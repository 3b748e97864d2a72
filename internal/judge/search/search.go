// Package search decides which load to try next. It keeps no state: a decision
// is a pure function of the steps so far, so a resumed run just carries on.
//
// Probes grow the load until one fails and then narrow the bracket. Longer steps
// confirm its lower end, stepping down until a load passes them all.
package search

import (
	"math"

	"tilemark/internal/record"
)

// Config is the range and the rigour of a search.
type Config struct {
	Axis record.Axis
	record.SearchPlan
}

// Trial is what the search needs to know of a finished step.
type Trial struct {
	Load    float64
	Purpose record.Purpose
	Verdict record.Verdict
	// Narrow marks a failure that might pass another time.
	Narrow bool
	// Busy is the busiest node's share of its CPUs, or zero if unknown. It only sizes the growth of the load.
	Busy float64
}

// Decision is the next step, or the end of the search.
type Decision struct {
	Done    bool
	Load    float64
	Purpose record.Purpose
	// Probes and Confirmations estimate the steps that remain, this one included.
	Probes, Confirmations int

	// Maximum is the confirmed load of a search that is done, or zero if even the lowest failed.
	Maximum float64
	// Above indexes the trial that rules out the lowest load known not to pass, or is -1.
	Above int
}

// Next decides what follows the trials so far.
func Next(c Config, trials []Trial) Decision {
	s := stateOf(c, trials)
	var d Decision
	switch {
	case len(trials) == 0:
		d = s.probe(c.Start)
	case s.last.undecided(c):
		d = s.again()
	case s.confirming:
		d = s.confirmation()
	default:
		d = s.bracket()
	}
	d.Above = -1
	if s.above != nil {
		d.Above = s.above.latestMiss
	}
	return d
}

// bracket grows or shrinks the load until there is a pass and a failure, then closes the gap.
func (s state) bracket() Decision {
	switch {
	case s.above == nil && s.Highest > 0 && s.below.load >= s.Highest:
		return s.confirm(s.below.load)
	case s.above == nil:
		return s.probe(max(s.round(s.below.load*growth(s.below.busy)), s.up(s.below.load)))
	case s.below == nil && s.above.load <= s.Lowest:
		return Decision{Done: true}
	case s.below == nil:
		return s.probe(min(s.round(s.above.load/3), s.down(s.above.load)))
	}
	if middle, ok := s.between(s.below.load, s.above.load, s.resolutionAt(s.below.load)); ok {
		return s.probe(middle)
	}
	// A wide failure this close above a pass may have been an accident, such as a stalled disk,
	// unless another failure corroborates it.
	if !s.above.probedEnough() && !s.corroborated {
		return s.probe(s.above.load)
	}
	return s.confirm(s.below.load)
}

// growth returns the factor by which to raise a load that passed. It aims at
// full CPUs, since a step far beyond capacity is slow to load and to drain.
func growth(busy float64) float64 {
	if busy <= 0 {
		return 2
	}
	return min(max(1/busy, 1.2), 4)
}

// confirmation steps down after a failed confirmation, by more each time, and
// climbs back if that left a wide gap.
func (s state) confirmation() Decision {
	if s.confirmed == nil {
		if s.above.load <= s.Lowest {
			return Decision{Done: true}
		}
		return s.confirm(min(s.round(s.above.load/(1+s.stride())), s.down(s.above.load)))
	}
	if s.above != nil {
		gap := max(s.resolutionAt(s.confirmed.load), widestGap)
		if middle, ok := s.between(s.confirmed.load, s.above.load, gap); ok {
			return s.confirm(middle)
		}
	}
	return Decision{Done: true, Maximum: s.confirmed.load}
}

// widestGap is the widest gap that is left open even if the resolution is finer,
// since the confirming steps that would close it take minutes.
const widestGap = 0.025

// stride returns the fraction by which to step down: more after a wide failure,
// and doubling with each failure after the third.
func (s state) stride() float64 {
	resolution := max(s.resolutionAt(s.above.load), 0.01)
	stride := min(resolution, 0.023)
	if s.above.wide || s.setbacks > 1 && resolution < widestGap {
		stride *= 2
	}
	return stride * math.Pow(2, max(0, float64(s.setbacks-3)))
}

func (s state) again() Decision {
	if s.confirming {
		d := s.confirm(s.last.load)
		d.Confirmations -= s.last.confirmsPassed
		return d
	}
	return s.probe(s.last.load)
}

func (s state) probe(load float64) Decision {
	// Without a bracket, guess that two more probes will find one a fifth wide.
	probes, gap := 3.0, 1.2
	if s.below != nil && s.above != nil {
		probes, gap = 1, s.above.load/s.below.load
	}
	probes += max(0, math.Ceil(math.Log2(math.Log(gap)/math.Log1p(s.resolutionAt(load)))))
	return Decision{Load: s.clamp(load), Purpose: record.Probe, Probes: int(probes), Confirmations: s.Confirmations}
}

func (s state) confirm(load float64) Decision {
	return Decision{Load: s.clamp(load), Purpose: record.Confirm, Confirmations: s.Confirmations}
}
