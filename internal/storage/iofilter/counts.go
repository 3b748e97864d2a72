package iofilter

import (
	"fmt"
	"strings"
	"sync/atomic"

	"tilemark/internal/node"
)

// Counts is what filters count as they work.
type Counts struct {
	hits, misses, passed, held, outages, behind atomic.Int64
}

// Tally is Counts at one moment.
type Tally struct {
	// Hits and Misses count the pages that were looked for in a cache.
	Hits   int64 `json:"cache_hits"`
	Misses int64 `json:"cache_misses"`
	// Passed counts the requests that shares let through at once, and Held those that it queued.
	Passed int64 `json:"shares_passed"`
	Held   int64 `json:"shares_held"`
	// Outages counts the times that a replica was lost, and Behind is how much of it may now differ.
	Outages int64      `json:"mirror_outages"`
	Behind  node.Bytes `json:"mirror_behind_bytes"`
}

// Tally reads the counts.
func (c *Counts) Tally() Tally {
	return Tally{
		Hits:    c.hits.Load(),
		Misses:  c.misses.Load(),
		Passed:  c.passed.Load(),
		Held:    c.held.Load(),
		Outages: c.outages.Load(),
		Behind:  node.Bytes(c.behind.Load()),
	}
}

// Since returns what has been counted after an earlier tally.
func (t Tally) Since(earlier Tally) Tally {
	return Tally{
		Hits:    t.Hits - earlier.Hits,
		Misses:  t.Misses - earlier.Misses,
		Passed:  t.Passed - earlier.Passed,
		Held:    t.Held - earlier.Held,
		Outages: t.Outages - earlier.Outages,
		Behind:  t.Behind,
	}
}

// Plus returns the sum of two chains' tallies.
func (t Tally) Plus(o Tally) Tally {
	return Tally{
		Hits:    t.Hits + o.Hits,
		Misses:  t.Misses + o.Misses,
		Passed:  t.Passed + o.Passed,
		Held:    t.Held + o.Held,
		Outages: t.Outages + o.Outages,
		Behind:  t.Behind + o.Behind,
	}
}

// HitRate returns the share of lookups that hit. It is unknown until a cache has been asked for something.
func (t Tally) HitRate() (share float64, known bool) { return shareOf(t.Hits, t.Misses) }

// HeldShare returns the share of requests that were queued. It is unknown until the shares filter has had one.
func (t Tally) HeldShare() (share float64, known bool) { return shareOf(t.Held, t.Passed) }

func shareOf(some, others int64) (float64, bool) {
	return float64(some) / float64(max(1, some+others)), some+others > 0
}

// String has a line for each filter that has something to say.
func (t Tally) String() string {
	var lines strings.Builder
	if share, known := t.HitRate(); known {
		fmt.Fprintf(&lines, "cache: hit rate %.1f%% (%d hits, %d misses)\n", 100*share, t.Hits, t.Misses)
	}
	if share, known := t.HeldShare(); known {
		fmt.Fprintf(&lines, "shares: %.1f%% of %d requests were held back\n", 100*share, t.Held+t.Passed)
	}
	if t.Outages > 0 || t.Behind > 0 {
		fmt.Fprintf(&lines, "mirror: %v behind; outages: %d\n", t.Behind, t.Outages)
	}
	return lines.String()
}
