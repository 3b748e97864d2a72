package qos

import (
	"maps"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"tilemark/internal/record"
)

// lagAt returns the driver's lag at a percentile: the worse of its lateness for operations and for its heartbeat.
func lagAt(w record.Window, p record.Percentile) (time.Duration, bool) {
	lag, scheduled := w.Lag.At(p)
	stall, beating := w.Stall.At(p)
	return max(lag, stall), scheduled || beating
}

// saturated is the share of its CPUs from which a driver may be what limits the load.
const saturated = 0.95

// driverLoad is the share of their CPUs that the drivers used, and the share that they waited for while others had it.
type driverLoad struct{ used, waited float64 }

// driverLoadOf returns the drivers' load on the busiest machine. It assumes that the drivers on one kernel run on
// the same CPUs, where their waits overlap. The time that one may have waited for another is left out, since it
// counts as used.
func driverLoadOf(usage []record.Usage) (busiest driverLoad) {
	// wanted is the most that one driver used and waited for.
	used, wanted := map[string]float64{}, map[string]float64{}
	for _, u := range usage {
		if !u.Driver || u.CPULimit == 0 {
			continue
		}
		used[u.Boot] += u.CPUs / u.CPULimit
		if u.Waiting != nil {
			wanted[u.Boot] = max(wanted[u.Boot], (u.CPUs+*u.Waiting)/u.CPULimit)
		}
	}
	for _, kernel := range slices.Sorted(maps.Keys(used)) {
		load := driverLoad{used[kernel], max(0, wanted[kernel]-used[kernel])}
		if load.used+load.waited > busiest.used+busiest.waited {
			busiest = load
		}
	}
	return busiest
}

func (l driverLoad) saturated() bool { return l.used+l.waited >= saturated }

// starved reports whether the drivers wanted their CPUs all the time, and got less than a third of it.
func (l driverLoad) starved() bool { return l.saturated() && l.waited > 2*l.used }

// blameDriver records that the driver may have made operations slow.
func (c *check) blameDriver(format string, args ...any) {
	c.lagReasons = append(c.lagReasons, c.sentence(format, args...))
}

// connections blames the driver for a miss in which operations waited for one of the driver's own connections,
// while the target did answer.
func (c *check) connections(missed bool) {
	answered := slices.ContainsFunc(c.records.Tallies, func(t record.Tally) bool { return t.OK() > 0 })
	if missed && answered && c.rules.FewConnections && c.records.ConnectionWaits > 0 {
		c.blameDriver("The driver had all its connections in use, so the miss may be its own. " +
			"Set workload.connections, or give every operation a limit at p99.")
	}
}

// shortage invalidates a step in which the driver ran out of descriptors, ports or memory.
func (c *check) shortage() {
	var short record.Failure
	for _, tally := range c.records.Tallies {
		for _, f := range tally.Failures {
			if f.Class == record.Shortage {
				short.Count += f.Count
				short.Example = f.Example
			}
		}
	}
	if short.Count > 0 {
		c.invalidReasons = append(c.invalidReasons, c.sentence(
			"The driver ran out of descriptors, ports or memory in %s operations (%s), "+
				"which says nothing about the target. "+
				"Raise the limit (ulimit -n), or raise drivers.count.", humanize.Comma(short.Count), short.Example))
	}
}

// unready records a gap if users started without what they should have had, and so made less load.
// It does not apply to a user's own service, for which only connections are prepared.
func (c *check) unready() {
	users := int64(c.rules.Load.Users)
	if !c.rules.Literal && int64(c.records.Unready) > record.UsualSuccess.Allowed(users) {
		c.gaps = append(c.gaps, c.sentence(
			"%s users could not be readied before the step, so its load was lighter than it should be.",
			humanize.Comma(int64(c.records.Unready))))
	}
}

// longStall is far beyond what a driver with CPU to spare is ever held up by.
const longStall = 50 * time.Millisecond

// lateness blames the driver for a miss that it could have caused. It also blames it for
// a user's own fixed load whose figures a stalled driver has shaped: they are
// its result, and back-to-back users lose throughput in a stall but miss no limit.
func (c *check) lateness(misses []miss) {
	const remedy = "Give the driver more CPU, or stop what competes with it."
	tightest, limited := c.rules.Tightest()
	against := "the tightest limit"
	if !limited {
		tightest, against = c.rules.Timeout, "the timeout"
	}
	// A pause too short to show at p99 can still decide a limit at p99.9, or the rule on errors.
	rank := record.Percentile(99)
	if slices.ContainsFunc(misses, func(m miss) bool { return m.rule == record.ErrorsRule }) {
		rank = max(rank, c.rules.Success())
	}
	for _, op := range c.rules.Operations {
		for _, limit := range op.Limits {
			rank = max(rank, limit.Percentile)
		}
	}
	lag, _ := lagAt(c.records, rank)
	// Users who think lose throughput to a late driver without missing a limit,
	// and outside a tile their throughput is the result.
	figuresCount := c.rules.Literal || c.rules.Think != nil && c.rules.Tile == 0
	missed, fixedLoad := len(misses) > 0, figuresCount && c.plan.Purpose == record.Fixed
	switch {
	case missed && lag > tightest/10:
		c.blameDriver("The driver ran %v late (%v), over a tenth of %s (%v), so the miss may be its own. %s",
			record.ToMillis(lag), rank, against, record.ToMillis(tightest), remedy)
	case missed && c.drivers.saturated():
		c.blameDriver("The driver was using or waiting for its CPUs %s of the time, so the miss may be its own. %s",
			percent(min(c.drivers.used+c.drivers.waited, 1)), remedy)
	case fixedLoad && c.drivers.used >= saturated && c.repliesSetThePace():
		c.blameDriver("The driver was using its CPUs %s of the time, "+
			"so the throughput is the driver's limit and not the target's. "+
			"Give the driver more CPU, or lower the load.", percent(min(c.drivers.used, 1)))
	case fixedLoad && c.drivers.starved():
		c.blameDriver("The driver was starved: it wanted its CPUs all the time, and got %s. %s",
			percent(c.drivers.used), remedy)
	case fixedLoad && lag > longStall && lag > c.slowest(rank)/10:
		c.blameDriver("The driver ran %v late (%v), so the figures describe the driver as much as the target. %s",
			record.ToMillis(lag), rank, remedy)
	}
}

// repliesSetThePace reports whether users make as much load as they can, and not a planned amount.
func (c *check) repliesSetThePace() bool {
	hasRate := func(op record.OperationRule) bool { return op.Expected > 0 }
	return c.rules.Think != nil || !slices.ContainsFunc(c.rules.Operations, hasRate)
}

// slowest returns a percentile of all operations together.
func (c *check) slowest(rank record.Percentile) time.Duration {
	var all record.Histogram
	for _, tally := range c.records.Tallies {
		all = all.Merge(tally.Distribution())
	}
	latency, _ := all.At(rank)
	return latency
}
