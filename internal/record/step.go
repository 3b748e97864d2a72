package record

import (
	"fmt"
	"math"
	"time"
)

// Verdict is the outcome of judging.
type Verdict string

// The verdicts.
const (
	Pass      Verdict = "pass"
	Fail      Verdict = "fail"
	Invalid   Verdict = "invalid"    // the fault may be ours, so nothing is concluded
	NotJudged Verdict = "not-judged" // an operation without a limit, or without samples
)

// Millis is a latency in milliseconds.
type Millis float64

// ToMillis converts a duration, keeping whole microseconds.
func ToMillis(d time.Duration) Millis { return Millis(d.Microseconds()) / 1000 }

// String gives about three significant digits: "0.42 ms", "340 ms", "2.15 s".
func (m Millis) String() string {
	value, unit := float64(m), "ms"
	if value >= 999.5 {
		value, unit = value/1000, "s"
	}
	if value >= 999.5 {
		return fmt.Sprintf("%.0f %s", value, unit)
	}
	return fmt.Sprintf("%.3g %s", math.Round(value*1000)/1000, unit)
}

// Rule names one of the conditions that a step must meet.
type Rule string

// The rules of judging.
const (
	LimitRule    Rule = "limit"
	ErrorsRule   Rule = "errors"
	MixRule      Rule = "mix"
	BacklogRule  Rule = "backlog"
	AuditRule    Rule = "audit"
	InfraRule    Rule = "infra"    // an infrastructure operation failed
	RecoveryRule Rule = "recovery" // the limits were not met again after a change
	NodeRule     Rule = "node"     // a node died, or its disk filled
)

// Cause says what broke in a step that failed.
type Cause struct {
	// Rules lists every rule that was missed.
	Rules    []Rule `json:"rules"`
	Instance string `json:"instance,omitempty"`
	// Operation is the one that broke first: the furthest beyond its limit or,
	// where only a backlog grew, the nearest to it.
	Operation string `json:"operation,omitempty"`
	// Narrow is true if the step missed by so little that it might pass another time.
	Narrow bool `json:"narrow,omitempty"`
}

// LimitResult is how an operation fared against one limit.
type LimitResult struct {
	Percentile Percentile `json:"percentile"`
	Limit      Millis     `json:"limit_ms"`
	Measured   *Millis    `json:"measured_ms,omitempty"`
	// Missed counts the operations that failed or were slower than the limit.
	Missed  int64   `json:"missed"`
	Verdict Verdict `json:"verdict"`
}

// Pressure returns the measured latency as a fraction of the limit.
func (l LimitResult) Pressure() (float64, bool) {
	if l.Measured == nil {
		return 0, false
	}
	return float64(*l.Measured / l.Limit), true
}

// JobLimit is how a job fared against one limit. Tools do not count what missed it.
type JobLimit struct {
	Percentile Percentile `json:"percentile"`
	Limit      Millis     `json:"limit_ms"`
	Measured   *Millis    `json:"measured_ms,omitempty"`
	Verdict    Verdict    `json:"verdict"`
}

// Operation is one operation's result in one step.
type Operation struct {
	Instance string `json:"instance"`
	Name     string `json:"name"`
	Class    Class  `json:"class"`
	Group    string `json:"group,omitempty"`
	Due      int64  `json:"due"`
	OK       int64  `json:"ok"`
	Failed   int64  `json:"failed"`
	// Share is the operation's fraction of the mix, and IntendedShare what the workload aims at.
	Share         *float64      `json:"share,omitempty"`
	IntendedShare float64       `json:"intended_share,omitempty"`
	P50           *Millis       `json:"p50_ms,omitempty"`
	P90           *Millis       `json:"p90_ms,omitempty"`
	P99           *Millis       `json:"p99_ms,omitempty"`
	Max           *Millis       `json:"max_ms,omitempty"`
	Limits        []LimitResult `json:"limits,omitempty"`
	Failures      []Failure     `json:"failures,omitempty"`
	Verdict       Verdict       `json:"verdict"`
}

// Nearest returns the operation and the limit under the most pressure.
func Nearest(operations []Operation) (nearest Operation, limit LimitResult, found bool) {
	var highest float64
	for _, op := range operations {
		for _, l := range op.Limits {
			if p, ok := l.Pressure(); ok && (!found || p > highest) {
				nearest, limit = op, l
				highest, found = p, true
			}
		}
	}
	return nearest, limit, found
}

// InstanceResult is how one instance fared in one step.
type InstanceResult struct {
	Name string `json:"name"`
	Part
	// Verdict is by the instance's own records and audit alone.
	Verdict Verdict `json:"verdict"`
	// Throughput is in successful operations a second.
	Throughput *float64 `json:"throughput,omitempty"`
	// Ratio is that throughput over what the same users would achieve with instant replies.
	Ratio *float64 `json:"ratio,omitempty"`
	// P99 is that of all a tenant's operations together, but for polls and deliveries.
	P99 *Millis `json:"p99_ms,omitempty"`
}

// Usage is what one node or driver consumed during a window.
type Usage struct {
	Node   string `json:"node"`
	Role   string `json:"role,omitempty"`
	Driver bool   `json:"driver,omitempty"`
	// Host is where it was at the end of the window. Boot is the same for those that share a kernel, and so its CPUs.
	Host string `json:"host,omitempty"`
	Boot string `json:"boot_id,omitempty"`
	// Instance is the one that a node belongs to.
	Instance string `json:"instance,omitempty"`
	// CPUs is the mean number of CPUs kept busy, out of CPULimit if there is one.
	CPUs     float64 `json:"cpus"`
	CPULimit float64 `json:"cpu_limit,omitempty"`
	// Placement is absent unless it had CPUs of its own.
	Placement *Placement `json:"placement,omitempty"`
	// Waiting is the mean number of its threads that were ready to run, but had no CPU.
	Waiting *float64 `json:"waiting,omitempty"`
	// Memory is the resident memory in bytes at the end of the window. It is absent if it could not be read.
	Memory int64 `json:"memory_bytes,omitempty"`
}

// Step is one load level, measured over one window, with a verdict.
type Step struct {
	Number  int     `json:"number"`
	Purpose Purpose `json:"purpose"`
	RepeatID
	// Job names the job of a step that has one in place of a load.
	Job string `json:"job,omitempty"`
	Point
	// Limits are those on a job's percentiles, and WarmupRates its throughput in each round before its window.
	Limits      []JobLimit `json:"limits,omitempty"`
	WarmupRates []float64  `json:"warmup_rates,omitempty"`
	// Tenancy says which tenants ran, in a study that has any.
	// The load is then the sum of their users, or else of their rates.
	Tenancy string `json:"tenancy,omitempty"`
	Load
	Scale Scale `json:"scale,omitzero"`
	// Path is set if the load changed within the window, and Load is then its peak.
	Path Path `json:"path,omitempty"`
	// Started is when the ramp began, and Seconds the length of the window.
	Started time.Time `json:"started"`
	Seconds float64   `json:"seconds"`
	// Turns is set if the window was made of short turns, which alternated with those of other variants.
	Turns *Turns `json:"turns,omitempty"`
	// Passes is how many passes of each user were to be measured, in a step that lasts whole passes.
	Passes int `json:"passes,omitempty"`
	// EndedEarly marks a window that was cut short because it was certain to fail.
	EndedEarly bool `json:"ended_early,omitempty"`
	// Aborted marks a step that ended its run, as when a node died. A resumed run repeats it.
	Aborted bool    `json:"aborted,omitempty"`
	Verdict Verdict `json:"verdict"`
	// Reasons are sentences, the weightiest first.
	Reasons      []string `json:"reasons"`
	Cause        *Cause   `json:"cause,omitempty"`
	Labels       []Label  `json:"labels,omitempty"`
	DriverLagP99 *Millis  `json:"driver_lag_p99_ms,omitempty"`
	// KeptUp is the operations that succeeded in the window over those that were due in it, which is under 1 while
	// a queue builds. Only a search's steps have it, and only if their load keeps its pace whatever the replies do.
	KeptUp *float64 `json:"kept_up,omitempty"`
	// KeptUpError is its standard error.
	KeptUpError *float64 `json:"kept_up_error,omitempty"`
	Metrics     []Metric `json:"metrics"`
	// Instances is in the order of their operations.
	Instances  []InstanceResult `json:"instances"`
	Operations []Operation      `json:"operations"`
	// Pooled holds each operation over all instances of a workload that has several. Its Instance is the workload.
	Pooled []Operation `json:"pooled,omitempty"`
	// Legs holds the result of each leg of a path that is judged leg by leg.
	Legs  []LegResult      `json:"legs,omitempty"`
	Infra []InfraOperation `json:"infra,omitempty"`
	// Moves are the migrations that the platform made of its own accord.
	Moves []Move  `json:"moves,omitempty"`
	Usage []Usage `json:"usage,omitempty"`
	// Saturated lists the roles whose nodes had no CPU to spare, in a step that failed.
	Saturated []string `json:"saturated,omitempty"`
	Events    []Event  `json:"events,omitempty"`
	// Intervals says whether each interval met the limits, in a step whose load or deployment changed.
	Intervals []bool `json:"intervals,omitempty"`
	// Counters holds each host's, node's and driver's means over the window.
	Counters   []Counters  `json:"counters,omitempty"`
	Bottleneck *Bottleneck `json:"bottleneck,omitempty"`
	// Others is what other programs did on each host whose processes could be seen.
	Others []Interference `json:"others,omitempty"`
	// Power is nil without meters. Idle is the power with the nodes up and no load, after a repeat's last step.
	Power *Power `json:"power,omitempty"`
	Idle  *Power `json:"idle,omitempty"`
}

// Metric returns the step's figure of a name that is about the whole step, and not about an instance or an operation.
func (s Step) Metric(name string) (Metric, bool) {
	for _, m := range s.Metrics {
		if m.Name == name && m.Of.Instance == "" && m.Of.Operation == "" && m.Of.After == "" {
			return m, true
		}
	}
	return Metric{}, false
}

// Subject returns the subject of the step's metrics.
func (s Step) Subject() Subject {
	of := s.Load.Subject()
	of.Scale, of.Point, of.Job, of.Tenancy = s.Scale, s.Point, s.Job, s.Tenancy
	return of
}

// Name returns the step's job or its tenancy, or "" if it is known by its load.
func (s Step) Name() string { return JobAt(s.Job, s.Point) + s.Tenancy }

// Stands reports whether the step counts as evidence.
func (s Step) Stands() bool { return !s.Aborted && (s.Turns == nil || !s.Turns.Superseded) }
