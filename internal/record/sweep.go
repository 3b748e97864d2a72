package record

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// Point is where a job lies in a sweep. Outstanding is each worker's, and BlockSize is absent if there are several.
type Point struct {
	Workers     int   `json:"workers,omitempty"`
	Outstanding int   `json:"outstanding,omitempty"`
	BlockSize   int64 `json:"block_size,omitempty"`
}

// Words returns its parts, like "4 KiB", "2 workers" and "16 outstanding".
func (p Point) Words() (words []string) {
	if p.BlockSize > 0 {
		words = append(words, strings.Replace(humanize.IBytes(uint64(p.BlockSize)), ".0 ", " ", 1))
	}
	if p.Workers > 0 {
		words = append(words, english.Plural(p.Workers, "worker", ""))
	}
	if p.Outstanding > 0 {
		words = append(words, humanize.Comma(int64(p.Outstanding))+" outstanding")
	}
	return words
}

// JobAt names a job with its point, if it has one.
func JobAt(job string, p Point) string {
	return strings.Join(append([]string{job}, p.Words()...), ", ")
}

// Warmup describes the rounds in which a job runs before its window.
// They go on until the rates of the last Needed rounds are steady, or there have been Most rounds.
type Warmup struct {
	Round  time.Duration `json:"round_ns"`
	Needed int           `json:"needed"`
	Most   int           `json:"most"`
}

// The names of a sweep's metrics.
const (
	// MaxThroughput is the most among the points that met the limits.
	MaxThroughput = "max_throughput"
	// KneeThroughput and KneeLatency are those of the point at which a curve bends.
	KneeThroughput = "knee_throughput"
	KneeLatency    = "knee_latency"
	// HostCPUPerOperation is the CPU time of all that the hosts did, over the operations.
	HostCPUPerOperation = "host_cpu_per_operation"
	CacheHitRate        = "cache_hit_rate"
	// HeldBack is the share of requests that a filter of shares queued.
	HeldBack = "held_back"
)

// Sweep is one curve of throughput against latency. Its subject lacks what varies along it.
type Sweep struct {
	Of     Subject
	Points []SweepPoint
}

// SweepPoint is a point with its mean latency.
type SweepPoint struct {
	Of         Subject
	Throughput float64
	Latency    Millis
}

// Sweeps returns the curves among some metrics.
// They run along the outstanding I/Os or, where those do not vary, the workers.
func Sweeps(metrics []Metric) (sweeps []Sweep) {
	latencies, depths := map[Subject]Millis{}, map[[2]string][]int{}
	for _, m := range metrics {
		if m.Name == MeanLatency && m.Of.Workers > 0 && m.Of.Instance == "" && m.Of.Operation == "" {
			test := [2]string{m.Of.Variant, m.Of.Job}
			latencies[m.Of] = Millis(m.Value)
			depths[test] = append(depths[test], m.Of.Outstanding)
		}
	}
	for _, m := range metrics {
		if m.Name != Throughput || latencies[m.Of] <= 0 {
			continue
		}
		of := m.Of
		if all := depths[[2]string{of.Variant, of.Job}]; slices.Min(all) < slices.Max(all) {
			of.Outstanding = 0
		} else {
			of.Workers = 0
		}
		i := slices.IndexFunc(sweeps, func(s Sweep) bool { return s.Of == of })
		if i < 0 {
			i = len(sweeps)
			sweeps = append(sweeps, Sweep{Of: of})
		}
		sweeps[i].Points = append(sweeps[i].Points, SweepPoint{m.Of, m.Value, latencies[m.Of]})
	}
	return sweeps
}

// Knee returns the point with the most throughput for its latency.
// Beyond it, load adds more to latency than to throughput.
// A curve of under three points has none, and nor has one whose best is its last, since that may not have bent yet.
func (s Sweep) Knee() (SweepPoint, bool) {
	if len(s.Points) < 3 {
		return SweepPoint{}, false
	}
	knee := slices.MaxFunc(s.Points, func(a, b SweepPoint) int {
		return cmp.Compare(a.Throughput/float64(a.Latency), b.Throughput/float64(b.Latency))
	})
	return knee, knee != s.Points[len(s.Points)-1]
}
