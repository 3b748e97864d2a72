package search

import (
	"slices"

	"gonum.org/v1/gonum/stat"

	"tilemark/internal/record"
)

// estimate is the likeliest capacity, once a load is ruled out. It is zero if nothing points to one.
type estimate struct {
	capacity float64
	// firm is true if the lowest failure itself shows how far under it the capacity lies.
	firm bool
}

func (s state) estimate() estimate {
	miss := s.trials[s.above.latestMiss]
	if miss.Verdict != record.Fail {
		return estimate{}
	}
	atLimit, limited := s.byLatency(miss)
	// A slight overload does not account for a latency that is far over its limit.
	unexplained := miss.KeptUp > 0.9 && miss.Pressure > 3
	if s.saturated(miss) && !unexplained {
		capacity, ok := s.meanReading()
		if !ok {
			return estimate{}
		}
		// A tight limit is missed well before the server is saturated.
		tight := limited && miss.paced() && atLimit*(1+s.reach(capacity)) < capacity
		if !tight {
			return estimate{capacity, true}
		}
	}
	switch {
	case limited:
		return estimate{atLimit, miss.Narrow}
	case miss.Narrow:
		return estimate{miss.Load / (1 + s.reach(miss.Load)/2), true}
	}
	return estimate{}
}

// meanReading returns the geometric mean of the readings, in which those that are not near count for little.
func (s state) meanReading() (float64, bool) {
	var capacities, weights []float64
	for _, r := range s.readings {
		// A load that has passed since shows that a much lower reading was of a bad moment.
		if s.below != nil && r.trial < s.below.latestPass && r.capacity*(1+2*widestGap) < s.below.load {
			continue
		}
		weight := 0.1
		if r.near {
			weight = 1
		}
		capacities, weights = append(capacities, r.capacity), append(weights, weight)
	}
	if capacities == nil {
		return 0, false
	}
	return stat.GeometricMean(capacities, weights), true
}

// byLatency returns where a server that keeps up with its load reaches its limit, between a pass and a miss.
// The wait in a queue is inverse to the room that is left, so the inverse of the latency is a straight line.
func (s state) byLatency(miss Trial) (float64, bool) {
	if s.below == nil || miss.Pressure <= 1 {
		return 0, false
	}
	pass := s.trials[s.below.latestPass]
	// A latency far under its limit says nothing of where it will rise, as before a cap on connections.
	const telling = 0.1
	if pass.Pressure < telling || pass.Pressure >= 1 {
		return 0, false
	}
	share := (1/pass.Pressure - 1) / (1/pass.Pressure - 1/miss.Pressure)
	return pass.Load + share*(miss.Load-pass.Load), true
}

// borneOut reports whether more than one step speaks against the lowest load that is ruled out.
// A lone failure may have been an accident, such as a stalled disk.
func (s state) borneOut() bool {
	if s.above.probedEnough() || s.corroborated {
		return true
	}
	highest := s.above.load * (1 + s.reach(s.above.load))
	others := evidenceOf(slices.Delete(slices.Clone(s.trials), s.above.latestMiss, s.above.latestMiss+1))
	if slices.ContainsFunc(others.readings, func(r reading) bool { return r.capacity <= highest }) {
		return true
	}
	if s.below == nil {
		return false
	}
	pass := s.trials[s.below.latestPass]
	foretold, ok := others.byCost(pass)
	return ok && pass.paced() && foretold <= highest
}

const (
	// widestGap is the widest gap that is left open on a steady machine, even if the resolution is finer.
	// A probe is too short to be sure to fail any nearer to the capacity, and confirming steps take minutes.
	widestGap = 0.025
	// mostForNoise bounds what is conceded to a machine whose speed moves, in the gap and in the margin.
	mostForNoise = 0.07
)

// gap returns the fraction to which a bracket is narrowed.
// To narrow it further than the machine's speed moves from step to step would only chase that.
func (s state) gap(load float64) float64 {
	variation := s.variation()
	deviations := 1.5
	if s.Confirmations > 1 { // a result to publish is worth some more steps
		deviations = 0.75
	}
	return max(s.resolutionAt(load), min(deviations*variation, mostForNoise))
}

// reach returns the fraction within which a failure above a confirmed load ends the search.
func (s state) reach(load float64) float64 { return max(s.gap(load), widestGap) }

// confirmable returns the highest load that has a fair chance to pass all its confirming steps.
func (s state) confirmable(e estimate) float64 {
	if s.Confirmations == 1 {
		return e.capacity * 1.01 // the backlog rule lets one short window take that much more
	}
	variation := s.variation()
	return e.capacity / (1 + min(variation/4, mostForNoise))
}
