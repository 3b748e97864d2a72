package record

import (
	"regexp"
	"slices"
)

// Unit is a metric's base unit. Reports scale it for reading.
type Unit string

// The units of metrics. An Axis gives the unit of a load.
const (
	OpsPerSecond Unit = "ops/s"
	Milliseconds Unit = "ms"
	Ratio        Unit = "ratio"

	BytesPerSecond Unit = "B/s"
	FlopsPerSecond Unit = "flop/s"
	Count          Unit = "count"
	Seconds        Unit = "s"
	// CPUsPerGigabit is CPUs kept busy for each Gbit/s.
	CPUsPerGigabit Unit = "CPUs/(Gbit/s)"
)

// Direction says which way a metric improves.
type Direction string

// The directions.
const (
	Higher Direction = "higher"
	Lower  Direction = "lower"
)

// The names of metrics, beside those of maxima and percentiles.
const (
	// Throughput is successful operations a second.
	Throughput = "throughput"
	// Bandwidth is bytes a second, and MeanLatency is in milliseconds. Jobs and imported tools give them.
	Bandwidth   = "bandwidth"
	MeanLatency = "mean_latency"
	// AppScore is the sum of a passing step's tiles' scores, in tiles.
	AppScore = "app_score"
	// InfraScore and Score are those of a passing step that had all four infrastructure operations.
	InfraScore = "infra_score"
	Score      = "score"
	// Duration and Downtime are the mean and the longest of one kind of those.
	Duration = "duration"
	Downtime = "downtime"
	// LineRateShare is a network's bandwidth over the most that its link can carry.
	LineRateShare = "line_rate_share"
	// HostCPUPerGigabit is the CPUs that both ends' hosts kept busy, for each Gbit/s.
	HostCPUPerGigabit = "host_cpu_per_gigabit"
	// ScalingEfficiency is throughput for each CPU or instance, over the same at the study's smallest size.
	ScalingEfficiency = "scaling_efficiency"
)

// The names of figures that only comparisons have. They are drawn from the operations of steps.
const (
	// FailureRate is the share of the operations that failed.
	FailureRate = "failure_rate"
	// MaxLatency is that of the slowest operation.
	MaxLatency = "max_latency"
)

var percentileName = regexp.MustCompile(`^p\d+(\.\d+)?$`)

// IsPercentile reports whether a metric's name is that of a percentile of latency, such as "p99.9".
func IsPercentile(name string) bool { return percentileName.MatchString(name) }

// MaximumName returns the name of the metric that a search on the axis yields.
func (a Axis) MaximumName() string { return "max_" + string(a) }

// Metric is one figure. What was not measured has no Metric.
type Metric struct {
	Name   string    `json:"name"`
	Of     Subject   `json:"of"`
	Unit   Unit      `json:"unit"`
	Better Direction `json:"better"`
	// A gate passes only if it can rule out a loss in every Headline metric.
	Headline bool `json:"headline"`
	// Value is the mean of Samples, which has one value for each repeat.
	Value   float64   `json:"value"`
	Samples []float64 `json:"samples"`
	// Only a search's maximum and its scores have a Range.
	Range
	// AtLeast marks a maximum from a search that stopped short of a real failure.
	AtLeast bool `json:"at_least,omitempty"`
	// Resolution is that of the search behind the figure, as a fraction of it. No comparison is finer.
	Resolution float64 `json:"resolution,omitempty"`
}

// NewMetric returns a metric with one sample.
func NewMetric(name string, of Subject, unit Unit, better Direction, value float64) Metric {
	return Metric{Name: name, Of: of, Unit: unit, Better: better, Value: value, Samples: []float64{value}}
}

// Key is what pairs a metric with the same figure of another repeat or run.
type Key struct {
	Name string
	Of   Subject
}

// Key returns the metric's name and subject.
func (m Metric) Key() Key { return Key{m.Name, m.Of} }

// Pool joins the metrics of several repeats. A figure that one repeat gives twice
// is one sample, their mean, since the two are not independent.
func Pool(repeats ...[]Metric) []Metric {
	var once []Metric
	for _, metrics := range repeats {
		for _, m := range Join(metrics) {
			m.Samples = []float64{m.Value}
			once = append(once, m)
		}
	}
	return Join(once)
}

// Join makes one metric, with all their samples, of those that have one key.
func Join(metrics []Metric) (joined []Metric) {
	places, ranges := map[Key]int{}, map[Key][]Range{}
	for _, m := range metrics {
		ranges[m.Key()] = append(ranges[m.Key()], m.Range)
		i, seen := places[m.Key()]
		if !seen {
			m.Samples = slices.Clone(m.Samples)
			places[m.Key()] = len(joined)
			joined = append(joined, m)
			continue
		}
		j := &joined[i]
		j.Samples = append(j.Samples, m.Samples...)
		j.AtLeast = j.AtLeast || m.AtLeast
		j.Resolution = max(j.Resolution, m.Resolution)
		j.Value = Mean(j.Samples)
		j.Range = joinRanges(ranges[m.Key()], j.Samples)
	}
	return joined
}

// Mean is exact for equal samples, and cannot overflow for those of one sign.
func Mean(samples []float64) (mean float64) {
	for i, sample := range samples {
		mean += (sample - mean) / float64(i+1)
	}
	return mean
}
