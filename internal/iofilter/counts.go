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
	return Tally{c.hits.Load(), c.misses.Load(), c.passed.Load(), c.held.Load(), c.outages.Load(), node.Bytes(c.behind.Load())}
}

// Since returns what has been counted after an earlier tally.
func (t Tally) Since(earlier Tally) Tally {
	return Tally{t.Hits - earlier.Hits, t.Misses - earlier.Misses, t.Passed - earlier.Passed, t.Held - earlier.Held, t.Outages - earlier.Outages, t.Behind}
}

// Plus returns the sum of two chains' tallies.
func (t Tally) Plus(o Tally) Tally {
	return Tally{t.Hits + o.Hits, t.Misses + o.Misses, t.Passed + o.Passed, t.Held + o.Held, t.Outages + o.Outages, t.Behind + o.Behind}
}

// HitRate is unknown until a cache has been asked for something.
func (t Tally) HitRate() (share float64, known bool) { return shareOf(t.Hits, t.Misses) }

// HeldShare is unknown until a request has come to shares.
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
