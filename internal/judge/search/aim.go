package search

import (
	"math"
	"slices"

	"tilemark/internal/record"
)

// higher returns the next load to probe while none has failed. It aims just beyond the capacity,
// since a step far beyond that is slow to load and to drain.
func (s state) higher() float64 {
	const (
		mostGrowth = 4
		// beyond is how far past full CPUs it aims, since an operation usually gets cheaper on the way there.
		beyond = 1.04
		// A pass with more than this share of the CPUs in use seems to leave no room.
		nearlyFull = 0.9
	)
	pass := s.trials[s.below.latestPass]
	least := s.reach(pass.Load)
	var aim float64
	if capacity, ok := s.byThroughput(pass); ok {
		aim = capacity * (1 + least/2)
	} else if capacity, ok := s.byCost(pass); ok {
		aim = capacity * beyond
		// Each further pass that seemed to leave no room doubles the least step, since the cost has proved no guide.
		full := s.count(func(t Trial) bool { return t.Verdict == record.Pass && t.Busy > nearlyFull })
		least = min(1, doubled(least, full-1))
	} else {
		aim = 2 * pass.Load
	}
	return max(s.round(min(aim, mostGrowth*pass.Load)), s.over(pass.Load, least))
}

// closed reports whether the lowest failure is so near the capacity that no more probes are needed.
func (s state) closed(e estimate) bool {
	if s.below != nil {
		gap := s.resolutionAt(s.below.load)
		if e.firm {
			gap = s.reach(s.below.load)
		} else if e.capacity > 0 {
			gap = s.gap(s.below.load)
		}
		if _, open := s.between(s.below.load, s.above.load, gap); !open {
			return true
		}
	}
	if !e.firm {
		return false
	}
	// What is a little too far is left to the first confirming step, which bounds the search too if it fails.
	const slack = 1.6
	load := s.confirmable(e)
	return s.above.load <= load*(1+slack*s.reach(load)) || s.down(s.above.load) <= load
}

// within returns the next load to probe under the lowest failure.
func (s state) within(e estimate) float64 {
	switch {
	case e.capacity == 0 && s.below == nil:
		return min(s.round(s.above.load/3), s.down(s.above.load))
	case e.capacity == 0:
		middle, _ := s.between(s.below.load, s.above.load, 0)
		return middle
	}
	// A firm estimate lacks only a failure just above it. Any other is put to the test from just below.
	reach := s.reach(e.capacity)
	aim := s.confirmable(e) * (1 + 0.9*reach)
	if !e.firm {
		aim = e.capacity / (1 + s.gap(e.capacity)/4)
	}
	// Probes that keep falling on one side show that the estimate is off, so each then moves twice as far as the last.
	passes, misses := s.streak()
	highest := s.under(s.above.load, doubled(reach, misses-2))
	if s.below == nil {
		return min(s.round(max(aim, s.above.load/10)), highest)
	}
	lowest := s.over(s.below.load, doubled(reach, passes-2))
	middle := math.Sqrt(s.below.load * s.above.load)
	aim = min(max(aim, min(lowest, middle)), max(highest, middle))
	return min(max(s.round(aim), s.up(s.below.load)), s.down(s.above.load))
}

// candidate returns the first load to confirm, which lies within reach of the lowest failure.
func (s state) candidate(e estimate) float64 {
	if e.capacity == 0 {
		return s.below.load
	}
	load := s.round(s.confirmable(e))
	if s.below != nil && s.Confirmations == 1 && s.below.load <= load*(1+widestGap) {
		load = max(load, s.below.load)
	}
	return min(max(load, s.under(s.above.load, s.reach(s.above.load))), s.down(s.above.load))
}

// lower returns the load to confirm after one that did not pass. It goes to the estimate,
// but steps down by more with each failure, however high that stays.
func (s state) lower() float64 {
	resolution := s.resolutionAt(s.above.load)
	least := resolution * float64(s.setbacks) / 2
	if s.setbacks > 2 {
		least = doubled(max(resolution, widestGap), s.setbacks-3)
	}
	e := s.estimate()
	if e.capacity == 0 {
		return s.under(s.above.load, max(least, resolution, widestGap))
	}
	stride, reach := s.above.load/s.confirmable(e)-1, s.reach(s.above.load)
	// To pass just out of reach would cost another round of confirming steps.
	if stride < 2*reach {
		stride = min(stride, reach)
	}
	return s.under(s.above.load, max(least, min(stride, 1)))
}

// streak counts the latest trials that all passed, or else those that all missed.
func (s state) streak() (passes, misses int) {
	for _, t := range slices.Backward(s.trials) {
		switch pass := t.Verdict == record.Pass; {
		case pass && misses == 0:
			passes++
		case !pass && passes == 0:
			misses++
		default:
			return passes, misses
		}
	}
	return passes, misses
}

func (s state) count(match func(Trial) bool) (n int) {
	for _, t := range s.trials {
		if match(t) {
			n++
		}
	}
	return n
}

// doubled doubles a value so many times, if that is more than none.
func doubled(value float64, times int) float64 { return math.Ldexp(value, max(0, times)) }
