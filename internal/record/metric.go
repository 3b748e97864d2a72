package record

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
	// ScalingEfficiency is throughput for each CPU or instance, over the same at the study's smallest size.
	ScalingEfficiency = "scaling_efficiency"
)

// MaximumName returns the name of the metric that a search on the axis yields.
func (a Axis) MaximumName() string { return "max_" + string(a) }

// Subject says what a metric is about, where there is a choice.
type Subject struct {
	Variant string  `json:"variant,omitempty"`
	Users   int     `json:"users,omitempty"`
	Rate    float64 `json:"rate,omitempty"`
	Tiles   float64 `json:"tiles,omitempty"`
	Scale
	Instance  string `json:"instance,omitempty"`
	Operation string `json:"operation,omitempty"`
}

// Subject returns the subject of a metric measured at this load.
func (l Load) Subject() Subject { return Subject{Users: l.Users, Rate: l.Rate, Tiles: l.Tiles} }

// Metric is one figure. What was not measured has no Metric.
type Metric struct {
	Name   string    `json:"name"`
	Of     Subject   `json:"of"`
	Unit   Unit      `json:"unit"`
	Better Direction `json:"better"`
	// Headline metrics decide a gate.
	Headline bool `json:"headline"`
	// Value is the mean of Samples, which has one value for each repeat.
	Value   float64   `json:"value"`
	Samples []float64 `json:"samples"`
	// AtLeast marks a maximum from a search that stopped short of a real failure.
	AtLeast bool `json:"at_least,omitempty"`
}

// NewMetric returns a metric with one sample.
func NewMetric(name string, of Subject, unit Unit, better Direction, value float64) Metric {
	return Metric{Name: name, Of: of, Unit: unit, Better: better, Value: value, Samples: []float64{value}}
}
