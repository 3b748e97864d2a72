package record

import (
	"fmt"
	"slices"
	"time"
)

// EventKind is what happened to a node under load.
type EventKind string

// The kinds of event.
const (
	Joined    EventKind = "join"
	Left      EventKind = "leave"
	Destroyed EventKind = "destroy"
	// Evicted lasts until the node's replacement serves.
	Evicted EventKind = "evict"
)

// Loss names what befell the node, or returns "" if that was no loss.
func (k EventKind) Loss() string {
	return map[EventKind]string{Destroyed: "loss", Evicted: "eviction"}[k]
}

// Event is one change to a deployment during a step.
type Event struct {
	Kind EventKind `json:"kind"`
	Node string    `json:"node"`
	// At counts seconds from the start of the ramp. Seconds is how long the change took.
	At      float64 `json:"at"`
	Seconds float64 `json:"seconds"`
}

// Disruption is a rise of the load or the loss of a node. The limits must be met again between From and To.
type Disruption struct {
	// Key is the same in every run of a study: "destroy", "evict", or "leg-2" for a rise. Name is for people.
	Key, Name string
	From, To  time.Duration
}

// Disruptions returns the rises of a step's path, and its losses of nodes.
func Disruptions(path Path, events []Event, lead, window time.Duration) (all []Disruption) {
	var at time.Duration
	for i, leg := range path {
		if i > 0 && leg.Amount() > path[i-1].Amount() {
			all = append(all, Disruption{
				Key: fmt.Sprint("leg-", i+1), Name: fmt.Sprintf("rise to %v at %v", leg.Load, at),
				From: at, To: at + leg.For,
			})
		}
		at += leg.For
	}
	for _, event := range events {
		if loss := event.Kind.Loss(); loss != "" {
			all = append(all, Disruption{
				Key: string(event.Kind), Name: loss + " of " + event.Node,
				From: time.Duration(event.At*float64(time.Second)) - lead, To: window,
			})
		}
	}
	return all
}

// Change says how a step's deployment is meant to change.
// Such a step is judged by whether it comes to meet its limits again.
type Change struct {
	// Nodes is how many the changing role starts with.
	Nodes int `json:"nodes"`
	// Destroys names the node of a failover. In an elastic step it is empty.
	Destroys string `json:"destroys,omitempty"`
	// Instance names the one that changes, in a step that may have several.
	Instance string `json:"instance,omitempty"`
}

// Changing returns the index of the instance whose load or deployment changes in the step.
func (p StepPlan) Changing() int {
	if p.Change == nil {
		return 0
	}
	return max(0, slices.IndexFunc(p.Rules, func(rules Rules) bool { return rules.Instance == p.Change.Instance }))
}

// IntervalSeconds is the length of the parts of a window by which a changing load or deployment is judged.
const IntervalSeconds = 10

// Together is the tenancy of a step that runs all tenants.
const Together = "together"

// Alone returns the tenancy of a step that runs only one.
func Alone(tenant string) string { return tenant + " alone" }

// The names of the metrics of tenants, elasticity and failover.
const (
	// IsolationThroughput and IsolationP99 are a tenant's figure among the others, over the same alone.
	IsolationThroughput = "isolation_throughput"
	IsolationP99        = "isolation_p99"
	// Fairness is Jain's index of the tenants' ratios.
	Fairness = "fairness"
	// Elasticity is the share of a window's intervals that met the limits.
	Elasticity = "elasticity"
	// Recovery is the time from a rise of the load, or the loss of a node, until the limits were met for good.
	Recovery         = "recovery"
	NodeSeconds      = "node_seconds"
	FailedOperations = "failed_operations"
	LostWrites       = "lost_writes"
	// Replacement is the time from a node's eviction until another served in its place.
	Replacement = "replacement"
)
