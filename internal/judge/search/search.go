// Package search decides which load to try next. It keeps no state: a decision
// is a pure function of the steps so far, so a resumed run just carries on.
//
// Probes raise the load until one fails, each aimed by what those before it measured. Longer steps
// then confirm a load just under a failure, stepping down until one passes them all.
//
// Run folders are verified by asking it again, so a search that an earlier version ended must still end alike.
package search

import "tilemark/internal/record"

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
	// The rest are measurements, each of which is zero if it is unknown. They aim the search, and decide no verdict.
	// Busy is the busiest node's share of its CPUs, and KeptUp the share of a paced load that was served in time.
	Busy, KeptUp float64
	// KeptUpError is the standard error of KeptUp.
	KeptUpError float64
	// Throughput is in operations a second, and Pressure is the highest latency as a fraction of its limit.
	Throughput, Pressure float64
	// Seconds is the length of its window.
	Seconds float64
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

// bracket raises the load until one fails, and then closes in on the capacity.
func (s state) bracket() Decision {
	switch {
	case s.above == nil && s.Highest > 0 && s.below.load >= s.Highest:
		return s.confirm(s.below.load)
	case s.above == nil:
		return s.probe(s.higher())
	case s.below == nil && s.above.load <= s.Lowest && (s.above.wide || s.above.probedEnough()):
		return Decision{Done: true}
	case s.below == nil && s.above.load <= s.Lowest:
		return s.probe(s.above.load)
	}
	e := s.estimate()
	switch {
	case !s.closed(e):
		return s.probe(s.within(e))
	case !s.borneOut():
		return s.probe(s.above.load)
	}
	return s.confirm(s.candidate(e))
}

// confirmation steps down after a failed confirmation, and climbs back if that left a wide gap.
func (s state) confirmation() Decision {
	if s.confirmed == nil {
		if s.above.load <= s.Lowest {
			return Decision{Done: true}
		}
		return s.confirm(s.lower())
	}
	if s.above != nil {
		// The load was chosen for the gap that the noise allowed then, and steadier steps since do not reopen that.
		then := state{Config: s.Config, evidence: evidenceOf(s.trials[:s.confirmed.firstConfirmation])}
		reach := max(s.reach(s.confirmed.load), then.reach(s.above.load))
		if middle, ok := s.between(s.confirmed.load, s.above.load, reach); ok {
			return s.confirm(middle)
		}
	}
	return Decision{Done: true, Maximum: s.confirmed.load}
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
	// The probes that remain are a guess, for the time that is shown.
	probes := max(2, 4-len(s.trials))
	if s.above != nil {
		probes = 1
		if s.below == nil || s.above.load > nearness*s.below.load {
			probes++
		}
	}
	return Decision{Load: s.clamp(load), Purpose: record.Probe, Probes: probes, Confirmations: s.Confirmations}
}

func (s state) confirm(load float64) Decision {
	return Decision{Load: s.clamp(load), Purpose: record.Confirm, Confirmations: s.Confirmations}
}
