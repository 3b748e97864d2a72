package platform

import (
	"context"
	"time"

	"k8s.io/utils/cpuset"

	"tilemark/internal/host/machine"
	"tilemark/internal/node"
	"tilemark/internal/record"
)

// Capabilities is what a platform can do beyond creating nodes. What it cannot do is nil or false.
// A platform that wraps another copies the other's value whole, and then changes the fields that it must.
type Capabilities struct {
	// UnsupportedOps is set if the platform can migrate or clone nodes. It says why for each operation that cannot be
	// done. The run must have a node.
	UnsupportedOps func(ctx context.Context, run node.RunID) map[record.InfraKind]string
	// Images is true if a node can start from Spec.Image.
	Images bool
	// Evicts is true if the platform replaces a replica that is evicted.
	Evicts bool
	// Exclusive names a setting of its hosts that each run makes for all, if there is one.
	// Deployments that stand at the same time cannot differ in that, nor each put it back.
	Exclusive string
	// Outages is set if its nodes keep working while the controller cannot reach it.
	Outages OutageReporter
	// Observer is set if it keeps counters of its own, and Meter if it records its hosts' power.
	Observer Observer
	Meter    Metered
	// Machine returns the system of a host that Describe gave, or nil if it cannot reach that one.
	Machine func(host record.Host) machine.Machine

	// CreateEngine is Create for a node that starts a Docker engine in place of an agent.
	// The engine listens with the identity, and obeys only clients that its authority signed.
	CreateEngine func(ctx context.Context, spec node.Spec, identity node.Identity) (Node, error)

	// PinBeside is set if the platform can pin nodes on the controller's machine, where the drivers run too. It is
	// called before a Lease of the same nodes, and chooses their CPUs. It only leaves cores for those that are drivers.
	// It returns the CPUs of all of the run's nodes that are pinned on the controller's machine.
	PinBeside func(ctx context.Context, run node.RunID, nodes []node.Spec) (cpuset.CPUSet, error)
	// Avoid keeps a run's drivers off the cores of some CPUs, in place of those that it was given before.
	Avoid func(run node.RunID, cpus cpuset.CPUSet) error

	// Disconnect closes the connections that the platform keeps open. The platform is not used afterwards.
	Disconnect func()
}

// OutageReporter knows when the controller could not reach a platform.
type OutageReporter interface {
	// LostSince reports whether the platform has been out of reach at any time since a moment.
	LostSince(moment time.Time) bool
}

// Disconnect closes a platform's connections, if it has any. It does nothing for a nil platform.
func Disconnect(p Platform) {
	if p == nil {
		return
	}
	if disconnect := p.Capabilities().Disconnect; disconnect != nil {
		disconnect()
	}
}
