package search

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"tilemark/internal/record"
)

// reading is what one trial says of the capacity at the time when it ran.
type reading struct {
	// trial is its index.
	trial    int
	capacity float64
	// near is true if the trial ran near that capacity. Only such readings show how the speed moved,
	// since an operation costs more far under it, and a server may thrash far over it.
	near bool
}

const (
	// A trial that failed, and kept up with less than this share of its load, was overloaded.
	behind = 0.99
	// Users who each get less than this share of what they got at the lightest load have saturated their server.
	slowed = 0.95
	// A server that is overloaded with less than this share of its CPUs in use lacks something else.
	cpuBound = 0.8
	// A trial that carries less than this share of another's load, or of the CPU time that there is, is much lighter.
	lighter = 0.65
	// A trial whose load is within this factor of its reading is near it.
	nearness = 1.3
)

func (t Trial) overloaded() bool { return t.Verdict == record.Fail && t.paced() && t.KeptUp < behind }

// paced reports whether the load is known to have kept its pace, whatever the replies did.
func (t Trial) paced() bool { return t.KeptUp > 0 }

// carried returns the part of the load that the server kept up with.
func (t Trial) carried() float64 {
	if t.paced() {
		return t.Load * t.KeptUp
	}
	return t.Load
}

// evidence is what the measurements of a search's trials say of the capacity.
type evidence struct {
	trials []Trial
	// lightest is the trial at the lowest load that passed, if any did.
	lightest Trial
	// full is the share of the CPUs that is in use when the server can do no more.
	// idle is the part of it that does not grow with the load. A cost that falls with batching looks the same.
	full, idle float64
	readings   []reading
}

func evidenceOf(trials []Trial) evidence {
	e := evidence{trials: trials}
	for _, t := range trials {
		if t.Verdict == record.Pass && (e.lightest.Load == 0 || t.Load < e.lightest.Load) {
			e.lightest = t
		}
		if t.overloaded() {
			e.full = max(e.full, t.Busy)
		}
	}
	// A trial that passed with more in use shows that the overloaded ones were denied some of their CPUs.
	for _, t := range trials {
		if e.full > 0 && t.Verdict == record.Pass {
			e.full = max(e.full, t.Busy)
		}
	}
	if e.full == 0 {
		e.full = 1
	}
	e.idle = fixedCost(trials)
	e.readings = e.read()
	return e
}

// fixedCost returns where a line through the CPU use of the heaviest trial and of a much lighter one meets no load.
func fixedCost(trials []Trial) float64 {
	var heavy, light Trial
	for _, t := range trials {
		if t.Verdict != record.Invalid && t.Busy > 0 && t.carried() > heavy.carried() {
			heavy = t
		}
	}
	for _, t := range trials {
		if t.Verdict == record.Pass && t.Busy > 0 && t.Load > light.Load && t.Load < lighter*heavy.carried() {
			light = t
		}
	}
	if light.Load == 0 {
		return 0
	}
	// The bound keeps a change of speed between the two from passing for a cost that hardly grows with the load.
	const mostFixed = 0.4
	slope := (heavy.Busy - light.Busy) / (heavy.carried() - light.Load)
	return min(max(0, light.Busy-slope*light.Load), mostFixed*heavy.Busy)
}

// read returns the reading of each trial that has one.
func (e evidence) read() (readings []reading) {
	// Users who wait for replies can go on long after the CPUs are full, so their latency says more than their cost.
	waiting := slices.ContainsFunc(e.trials, func(t Trial) bool { return !t.paced() && e.saturated(t) })
	for i, t := range e.trials {
		if t.Verdict == record.Invalid {
			continue
		}
		if capacity, ok := e.byThroughput(t); ok {
			near := t.Load <= capacity*nearness && capacity <= t.Load*nearness
			readings = append(readings, reading{i, capacity, near})
		} else if capacity, ok := e.byCost(t); ok && !waiting && t.Busy >= lighter*e.full {
			readings = append(readings, reading{i, capacity, true})
		}
	}
	return readings
}

// byCost returns the load that would fill the CPUs, at what a trial's operations cost.
func (e evidence) byCost(t Trial) (float64, bool) {
	if t.Busy <= e.idle || e.full < cpuBound {
		return 0, false
	}
	return t.carried() * (e.full - e.idle) / (t.Busy - e.idle), true
}

// byThroughput returns the capacity that a trial shows in which the server could do no more.
func (e evidence) byThroughput(t Trial) (float64, bool) {
	if t.overloaded() {
		return t.carried(), true
	}
	light := e.lightest
	heavier := t.Load > light.Load && t.Pressure > light.Pressure
	if t.paced() || !heavier || t.Throughput == 0 || light.Throughput == 0 || light.Pressure >= 1 {
		return 0, false
	}
	// Users who wait for replies slow down with their server. Once it is saturated, each adds the same to the latency.
	saturating := light.Load * t.Throughput / light.Throughput
	if saturating > slowed*t.Load {
		return 0, false
	}
	return saturating + (t.Load-saturating)*(1-light.Pressure)/(t.Pressure-light.Pressure), true
}

// saturated reports whether the server could do no more in a trial.
func (e evidence) saturated(t Trial) bool {
	_, ok := e.byThroughput(t)
	return ok
}

// variation returns the standard deviation of the near readings, as a fraction. It is zero with fewer than two.
func (e evidence) variation() float64 {
	var logs []float64
	for _, r := range e.readings {
		if r.near {
			logs = append(logs, math.Log(r.capacity))
		}
	}
	if len(logs) < 2 {
		return 0
	}
	return stat.StdDev(logs, nil)
}
