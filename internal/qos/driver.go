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

// driver looks for faults that may be the driver's own. Lag matters only if it could explain a miss.
func (c check) driver(missed bool) {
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
	tightest, limited := c.rules.Tightest()
	if !limited {
		tightest = c.rules.Timeout
	}
	if lag, ok := lagOf(c.records); ok && missed && lag > tightest/10 {
		c.doubts = append(c.doubts, c.sentence(
			"The driver ran %v late (p99), over a tenth of the tightest limit (%v), so the miss may be its own. "+
				"Give the driver more CPU, or stop what competes with it.", record.ToMillis(lag), record.ToMillis(tightest)))
	}
}
