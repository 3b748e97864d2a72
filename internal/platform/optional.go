package platform

import (
	"context"
	"errors"
	"time"

	"k8s.io/utils/cpuset"

	"tilemark/internal/host/machine"
	"tilemark/internal/node"
	"tilemark/internal/record"
)

// Operator is a Platform that can migrate or clone nodes. If it can migrate them, they are Movable.
type Operator interface {
	// UnsupportedOps says why, for each operation that cannot be done. The run must have a node.
	UnsupportedOps(ctx context.Context, run node.RunID) map[record.InfraKind]string
}

// ErrSetup marks a Move or a Create that the platform refused outright, and would at any load.
var ErrSetup = errors.New("the platform is not set up for it")

// Refused marks an error as ErrSetup does, and leaves its words as they are.
func Refused(err error) error { return refused{err} }

type refused struct{ error }

func (r refused) Unwrap() []error { return []error{r.error, ErrSetup} }

// OutageReporter is a Platform whose nodes work on while the controller cannot reach it.
type OutageReporter interface {
	// LostSince reports whether it has been out of reach since a moment.
	LostSince(moment time.Time) bool
}

// Movable is a Node that can be migrated while it runs.
type Movable interface {
	// Move migrates the node, to a place of the platform's choice, and gives that up when ctx ends.
	// It returns how long the node was paused, if that is known.
	Move(ctx context.Context, kind record.InfraKind) (downtime *time.Duration, err error)
	// Locate asks the platform where the node is running now.
	Locate(ctx context.Context) (record.Location, error)
}

// EngineHost is a Platform whose nodes can hold containers. They are Movable and PackageListers.
type EngineHost interface {
	Operator
	// CreateEngine is Create for a node that starts a Docker engine in place of an agent.
	// The engine listens with the identity, and obeys only clients that its authority signed.
	CreateEngine(ctx context.Context, spec node.Spec, identity node.Identity) (Node, error)
}

// PackageLister is a Node that may have been started from the appliance.
type PackageLister interface {
	// Packages returns the list in PackagesFile, which is empty if the node has none.
	Packages(ctx context.Context) ([]byte, error)
}

// Guest is a Node whose kernel is not its host's, and so cannot see what the host spends on it.
type Guest interface {
	// HostBusy returns the time that all CPUs of one of its platform's hosts have spent at work. It need not run there.
	HostBusy(ctx context.Context, host string) (time.Duration, error)
}

// Neighbour is a Node that some others reach more directly than load does.
type Neighbour interface {
	AddressFor(other Node, port int) string
}

// AddressFor returns the HOST:PORT at which one node reaches a port of another.
func AddressFor(from, to Node, port int) string {
	if neighbour, ok := to.(Neighbour); ok {
		return neighbour.AddressFor(from, port)
	}
	return to.Address(port)
}

// Pinning is a Platform that can pin nodes to CPUs of the controller's machine, on which the drivers run too.
type Pinning interface {
	// PinBeside comes before a Lease of the same nodes, and chooses their CPUs. Those of them that are drivers are not
	// the platform's to create: it only leaves cores for them. It returns the CPUs of all of the run's nodes that are
	// pinned on the controller's machine, which are none if it does not pin or its hosts are elsewhere.
	PinBeside(ctx context.Context, run node.RunID, nodes []node.Spec) (cpuset.CPUSet, error)
}

// Avoiding is a Platform for drivers on the controller's machine.
type Avoiding interface {
	// Avoid keeps a run's drivers off the cores of some CPUs, in place of those that it was given before.
	Avoid(run node.RunID, cpus cpuset.CPUSet) error
}

// Connected is a Platform that keeps connections open.
type Connected interface {
	// Disconnect closes them. The platform is not used afterwards.
	Disconnect()
}

// Disconnect closes a platform's connections, if it has any.
func Disconnect(p Platform) {
	if connected, ok := p.(Connected); ok {
		connected.Disconnect()
	}
}

// Networked is a Node on a network of the run's own, on which nodes can hold further addresses.
type Networked interface {
	// SpareAddress returns the nth that no node is given, counting from 0, or "" if load could not reach it.
	SpareAddress(n int) string
}

// HostAccess is a Platform that can reach its hosts' systems.
type HostAccess interface {
	// Machine returns nil if it cannot reach that of a host that Describe gave.
	Machine(host record.Host) machine.Machine
}

// Evicting is a Platform that replaces a replica when it is evicted. Its replicas are Evictable.
type Evicting interface{ Evicts() }

// Evictable is a Node that its platform can be asked to clear from its host.
type Evictable interface {
	// Evict returns once the platform has agreed. The node then has a few seconds to finish its work.
	// Remove waits for its end, and a Create of the same name for its replacement.
	Evict(ctx context.Context) error
}
