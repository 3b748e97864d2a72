package record

import (
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize/english"
)

// Profile sets how long steps last, how fine a search is and how much data is stored.
type Profile string

// The profiles.
const (
	Quick    Profile = "quick"
	Standard Profile = "standard"
)

// Percentile is a rank between 0 and 100, such as 99.9.
type Percentile float64

// String reads like "p99.9".
func (p Percentile) String() string { return "p" + strconv.FormatFloat(float64(p), 'f', -1, 64) }

// Tail returns the fraction of samples that may lie above the percentile.
func (p Percentile) Tail() float64 { return (100 - float64(p)) / 100 }

// Limit is the latency that an operation must keep at a percentile.
type Limit struct {
	Percentile Percentile    `json:"percentile"`
	Within     time.Duration `json:"within_ns"`
}

// Class says how an operation arises, and so which rules of judging apply to it.
type Class string

// The classes of operation.
const (
	// Foreground operations are a user's own actions. Every rule applies.
	Foreground Class = "foreground"
	// Background operations come in bursts, so the test of the mix leaves them out.
	Background Class = "background"
	// Poll is a background operation that waits for news. It belongs to the
	// window in which it returns, and is never backlog.
	Poll Class = "poll"
	// Delivery times news on its way from one user to another. It has a limit,
	// but is no part of the mix, the throughput or the backlog.
	Delivery Class = "delivery"
	// Group is the operations that name it, together. It has their limit, and counts for nothing else.
	Group Class = "group"
	// Apart is an outcome that is neither a failure nor throughput, such as a
	// purchase that short stock rolled back. It must stay under its Share of the users' operations.
	Apart Class = "apart"
)

// InMix reports whether operations of the class count towards shares and throughput.
func (c Class) InMix() bool { return c != Delivery && c != Apart && c != Group }

// Queues reports whether an unfinished operation of the class is backlog.
func (c Class) Queues() bool { return c == Foreground || c == Background || c == Apart }

// OperationRule is what one operation is held to.
type OperationRule struct {
	Name   string  `json:"name"`
	Class  Class   `json:"class"`
	Limits []Limit `json:"limits,omitempty"`
	// Share is the operation's intended fraction of the mix, and Tolerance the
	// fraction of itself by which it may be off. Without a tolerance it is not tested.
	Share     float64 `json:"share,omitempty"`
	Tolerance float64 `json:"tolerance,omitempty"`
	// Expected is the number of independent samples a second that the load should yield.
	Expected float64 `json:"expected_per_second,omitempty"`
	// Follows names another operation, each of which sets off a burst of this one.
	// When samples are few, a burst counts as one sample.
	Follows string `json:"follows,omitempty"`
	// Group names the rule under which it is counted again.
	Group string `json:"group,omitempty"`
	// Required is true if a step without a sample of the operation cannot pass.
	Required bool `json:"required,omitempty"`
}

// Part is what an instance is in its step.
type Part struct {
	Workload string `json:"workload"`
	// Load is the instance's own, which for a lone workload is the step's.
	Load Load `json:"load"`
	// Tile counts from 1, and is 0 outside a tile.
	Tile int `json:"tile,omitempty"`
	// Fraction is how much of its tile runs. It is 0 for an instance that has no part in the score.
	Fraction float64 `json:"fraction,omitempty"`
}

// Scale is the size of a step's deployment, in a study that varies it. At most one field is set.
type Scale struct {
	// CPUs are those of the workload's node.
	CPUs      int `json:"cpus,omitempty"`
	Instances int `json:"instances,omitempty"`
}

// Size returns the number of CPUs or instances, or 0 in a study that varies neither.
func (s Scale) Size() int { return s.CPUs + s.Instances }

// String reads like "4 CPUs" or "1 instance".
func (s Scale) String() string {
	if s.CPUs > 0 {
		return english.Plural(s.CPUs, "CPU", "CPUs")
	}
	return english.Plural(s.Instances, "instance", "")
}

// Rules is what one instance of a workload is held to in one step.
type Rules struct {
	Instance string `json:"instance"`
	Part
	Operations []OperationRule `json:"operations"`
	Gauges     []GaugeRule     `json:"gauges,omitempty"`
	// Bursts, if set, is one period of the instance's active users. It repeats from the start of the window.
	Bursts Path `json:"bursts,omitempty"`
	// Think is the users' mean pause after a reply, or nil if they keep their pace whatever the replies do.
	Think *time.Duration `json:"think_ns,omitempty"`
	// Timeout is how long after it was due an operation is given up.
	Timeout time.Duration `json:"timeout_ns"`
	// ErrorBudget is the share of the operations that may fail, if the study sets that. Failures other than timeouts
	// are then held only to it, and not to the limits.
	ErrorBudget *float64 `json:"error_budget,omitempty"`
	// QueueLimit, if set, is how long 95% of the work that the application acknowledges before doing it may wait.
	QueueLimit time.Duration `json:"queue_limit_ns,omitempty"`
	// Overloaded marks a tenant that is meant to miss its limits. Only its audit counts.
	Overloaded bool `json:"overloaded,omitempty"`
	// Literal marks a user's own service. Its limits are its own, so it is never pooled with other instances.
	Literal bool `json:"literal,omitempty"`
	// FewConnections is true if the driver's own cap on a rate's connections could cause a miss.
	FewConnections bool `json:"few_connections,omitempty"`
}

// UsualSuccess is the percentile of a workload's operations that must succeed, unless it has an ErrorBudget.
const UsualSuccess Percentile = 99.5

// Success returns the percentile of the operations that must succeed.
func (r Rules) Success() Percentile {
	if r.ErrorBudget == nil {
		return UsualSuccess
	}
	return Percentile(100 - float64(100**r.ErrorBudget))
}

// Tightest returns the shortest latency that any limit allows.
func (r Rules) Tightest() (tightest time.Duration, ok bool) {
	for _, op := range r.Operations {
		for _, limit := range op.Limits {
			if !ok || limit.Within < tightest {
				tightest, ok = limit.Within, true
			}
		}
	}
	return tightest, ok
}

// Relaxed returns the rules with every limit and the timeout so many times as long.
func (r Rules) Relaxed(times float64) Rules {
	relax := func(d time.Duration) time.Duration { return time.Duration(float64(d) * times) }
	r.Timeout, r.QueueLimit = relax(r.Timeout), relax(r.QueueLimit)
	r.Operations = slices.Clone(r.Operations)
	for i := range r.Operations {
		limits := slices.Clone(r.Operations[i].Limits)
		for j := range limits {
			limits[j].Within = relax(limits[j].Within)
		}
		r.Operations[i].Limits = limits
	}
	return r
}
