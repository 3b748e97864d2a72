package toolout

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

var fioPercentiles = []struct {
	kind
	percent float64
}{{p50, 50}, {p99, 99}, {latency("p99.9"), 99.9}}

// fioStats is one direction of one job. fio 3 gives latency in nanoseconds, and fio 2 in microseconds.
type fioStats struct {
	IOPS         float64    `json:"iops"`
	KiBPerSecond float64    `json:"bw"`
	BytesPerSec  float64    `json:"bw_bytes"`
	Runtime      float64    `json:"runtime"`
	IOs          float64    `json:"total_ios"`
	CompletionNS fioLatency `json:"clat_ns"`
	TotalNS      fioLatency `json:"lat_ns"`
	CompletionUS fioLatency `json:"clat"`
	TotalUS      fioLatency `json:"lat"`
	// parts are what a total was made of. Not every version gives the total percentiles of its own.
	parts []fioStats
}

type fioLatency struct {
	Mean        float64            `json:"mean"`
	Percentiles map[string]float64 `json:"percentile"`
	Bins        map[string]float64 `json:"bins"`
	perMS       float64
}

func inEitherUnit(ns, us fioLatency) fioLatency {
	if us.Mean == 0 && us.Percentiles == nil {
		ns.perMS = 1e6
		return ns
	}
	us.perMS = 1e3
	us.Bins = nil // fio 2 keys its bins by index, not by time
	return us
}

func (s fioStats) completion() fioLatency { return inEitherUnit(s.CompletionNS, s.CompletionUS) }
func (s fioStats) total() fioLatency      { return inEitherUnit(s.TotalNS, s.TotalUS) }
func (s fioStats) idle() bool             { return s.IOPS == 0 && s.KiBPerSecond == 0 && s.BytesPerSec == 0 }

// addFioStats adds the figures of jobs that ran at once.
func addFioStats(r *reading, t *trial, operation string, stats []fioStats) error {
	stats = slices.DeleteFunc(stats, fioStats.idle)
	if len(stats) == 0 {
		return nil
	}
	byRuntime := func(a, b fioStats) int { return cmp.Compare(a.Runtime, b.Runtime) }
	shortest, longest := slices.MinFunc(stats, byRuntime).Runtime, slices.MaxFunc(stats, byRuntime).Runtime
	// A copy runs faster once the others have ended, so the sum of such rates was never sustained.
	unequal := shortest > 0 && shortest < 0.99*longest
	if unequal {
		r.note("The copies of the job %s ran for unequal times, so its rates are their I/O over the longest time, "+
			"as with group_reporting.", quote(t.name))
	}
	var ops, bytes float64
	for _, s := range stats {
		if min(s.IOPS, s.KiBPerSecond, s.BytesPerSec, s.Runtime, s.IOs) < 0 {
			return fmt.Errorf("the fio job %s has a negative rate or count", quote(t.name))
		}
		share := 1.0
		if unequal {
			share = s.Runtime / longest
		}
		ops += share * s.IOPS
		bytes += share * cmp.Or(s.BytesPerSec, s.KiBPerSecond*1024)
	}
	t.add(throughput, operation, ops)
	t.add(bandwidth, operation, bytes)
	mean := fioMean(stats, fioStats.completion)
	if mean == 0 {
		mean = fioMean(stats, fioStats.total)
		if mean != 0 {
			r.note("The mean latency of the job %s is total latency, since the file has no completion latency.",
				quote(t.name))
		}
	}
	t.add(meanLatency, operation, mean)
	addFioPercentiles(r, t, operation, stats)
	return nil
}

// fioMean weighs each job by its I/Os. It is 0 unless every job measured latency.
func fioMean(stats []fioStats, which func(fioStats) fioLatency) float64 {
	var mean, ios float64
	for _, s := range stats {
		l, weight := which(s), cmp.Or(s.IOs, s.IOPS*s.Runtime/1000, 1)
		if l.Mean <= 0 {
			return 0
		}
		ios += weight
		mean += (l.Mean/l.perMS - mean) * (weight / ios)
	}
	return mean
}

func (s fioStats) hasPercentiles() bool {
	return s.completion().hasPercentiles() || s.total().hasPercentiles()
}

func (l fioLatency) hasPercentiles() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(l.Percentiles)), func(v float64) bool { return v > 0 })
}

func addFioPercentiles(r *reading, t *trial, operation string, stats []fioStats) {
	if !stats[0].hasPercentiles() {
		stats = slices.DeleteFunc(stats[0].parts, fioStats.idle)
	}
	if !slices.ContainsFunc(stats, fioStats.hasPercentiles) {
		return
	}
	which, name := fioStats.completion, "completion latency"
	if !stats[0].completion().hasPercentiles() {
		which, name = fioStats.total, "total latency"
	}
	at := which(stats[0]).percentile
	if len(stats) > 1 {
		merged := mergeFioBins(stats, which)
		if merged == nil {
			r.note("The percentiles of the job %s are left out, since those of its %d parts cannot be combined; "+
				"run fio 3 with --output-format=json+.", quote(t.name), len(stats))
			return
		}
		at = merged.percentile
	}
	t.settings["percentiles"] = name
	if name == "total latency" {
		r.note("The percentiles of the job %s are of total latency, since the file has none of completion latency.",
			quote(t.name))
	}
	for _, p := range fioPercentiles {
		t.add(p.kind, operation, at(p.percent))
	}
}

// percentile is in milliseconds, and 0 if fio was not asked for it.
func (l fioLatency) percentile(percent float64) float64 {
	for _, key := range slices.Sorted(maps.Keys(l.Percentiles)) {
		if p, _ := number(key); p == percent {
			return l.Percentiles[key] / l.perMS
		}
	}
	return 0
}

// fioBins counts I/Os by their latency in milliseconds.
type fioBins map[float64]float64

// mergeFioBins returns nil unless every job has bins.
func mergeFioBins(stats []fioStats, which func(fioStats) fioLatency) fioBins {
	merged := fioBins{}
	for _, s := range stats {
		l := which(s)
		if len(l.Bins) == 0 {
			return nil
		}
		for key, count := range l.Bins {
			value, ok := number(key)
			if !ok || !(value >= 0) || count < 0 {
				return nil
			}
			merged[value/l.perMS] += count
		}
	}
	return merged
}

func (b fioBins) percentile(percent float64) float64 {
	values := slices.Sorted(maps.Keys(b))
	var all, below float64
	for _, value := range values {
		all += b[value]
	}
	for _, value := range values {
		below += b[value]
		// The comparison is in whole thousandths, so that 99.9% of 1000 is 999.
		if below > 0 && below*1000 >= percent*10*all {
			return value
		}
	}
	return 0
}
