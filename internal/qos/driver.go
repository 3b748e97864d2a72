package qos

import (
	"time"

	"github.com/dustin/go-humanize"

	"tilemark/internal/record"
)

// lagOf returns the driver's lag at p99: the worse of its lateness for operations and for its beat.
func lagOf(w record.Window) (time.Duration, bool) {
	lag, scheduled := w.Lag.At(99)
	stall, beating := w.Stall.At(99)
	return max(lag, stall), scheduled || beating
}

// saturated is the share of its CPUs from which a driver may be what limits the load.
const saturated = 0.95

func busiestDriver(usage []record.Usage) (share float64) {
	for _, u := range usage {
		if u.Driver && u.CPULimit > 0 {
			share = max(share, u.CPUs/u.CPULimit)
		}
	}
	return share
}

func (c check) shortage() {
	var short record.Failure
	for _, tally := range c.records.Tallies {
		for _, f := range tally.Failures {
			if f.Class == record.Shortage {
				short.Count, short.Example = short.Count+f.Count, f.Example
			}
		}
	}
	if short.Count > 0 {
		c.doubts = append(c.doubts, c.sentence(
			"The driver ran out of descriptors, ports or memory in %s operations (%s), which says nothing about the target. "+
				"Raise the limit (ulimit -n), or raise drivers.count.", humanize.Comma(short.Count), short.Example))
	}
}

// contentFails reports whether wrong content alone breaks the rule on errors. No lateness can cause that.
func (c check) contentFails(operations []record.Operation) bool {
	var due, wrong int64
	for _, op := range operations {
		due += op.Due
		for _, f := range op.Failures {
			if f.Class == record.BadContent {
				wrong += f.Count
			}
		}
	}
	return tooMany(wrong, due, succeeding, c.rules.Literal)
}

// longStall is far beyond what a driver with CPU to spare is ever held up by.
const longStall = 50 * time.Millisecond

// lateness doubts a step whose miss the driver could have caused. It also doubts
// a user's own fixed load whose figures a stalled driver has shaped: they are
// its result, and back-to-back users lose throughput in a stall but miss no limit.
func (c check) lateness(missed bool) {
	const mend = "Give the driver more CPU, or stop what competes with it."
	tightest, limited := c.rules.Tightest()
	against := "the tightest limit"
	if !limited {
		tightest, against = c.rules.Timeout, "the timeout"
	}
	lag, _ := lagOf(c.records)
	switch {
	case missed && lag > tightest/10:
		c.doubts = append(c.doubts, c.sentence("The driver ran %v late (p99), over a tenth of %s (%v), so the miss may be its own. %s",
			record.ToMillis(lag), against, record.ToMillis(tightest), mend))
	case missed && c.busiest >= saturated:
		c.doubts = append(c.doubts, c.sentence("The driver used %s of its CPUs, so the miss may be its own. %s", percent(min(c.busiest, 1)), mend))
	case c.rules.Literal && c.plan.Purpose == record.Fixed && lag > longStall && lag > c.slowest()/10:
		c.doubts = append(c.doubts, c.sentence("The driver ran %v late (p99), so the figures describe the driver as much as the target. %s",
			record.ToMillis(lag), mend))
	}
}

// slowest returns the p99 of all operations together.
func (c check) slowest() time.Duration {
	var all record.Histogram
	for _, tally := range c.records.Tallies {
		all = all.Merge(tally.Distribution())
	}
	p99, _ := all.At(99)
	return p99
}
