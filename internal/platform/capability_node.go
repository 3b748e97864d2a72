package platform

import (
	"context"
	"time"

	"tilemark/internal/record"
)

// NodeCapabilities is what can be done with a node beyond removing it. What cannot be done is nil.
type NodeCapabilities struct {
	Mover   Movable
	Evictor Evictable
	// Guest is set if the node's kernel is not its host's.
	Guest   Guest
	Image   PackageLister
	Network Networked
	// AddressFor is set if some other nodes reach this one more directly than load does.
	AddressFor func(other Node, port int) string
}

// Movable is a node that can be migrated while it runs.
type Movable interface {
	// Move migrates the node, to a place of the platform's choice, and gives that up when ctx ends.
	// It returns how long the node was paused, if that is known.
	Move(ctx context.Context, kind record.InfraKind) (downtime *time.Duration, err error)
	// Locate asks the platform where the node is running now.
	Locate(ctx context.Context) (record.Location, error)
}

// Evictable is a node that its platform can be asked to clear from its host.
type Evictable interface {
	// Evict returns once the platform has agreed. The node then has a few seconds to finish its work.
	// Remove waits for its end, and a Create of the same name for its replacement.
	Evict(ctx context.Context) error
}

// Guest is a node whose kernel is not its host's, and so cannot see what the host spends on it.
type Guest interface {
	// HostBusy returns the time that all CPUs of one of its platform's hosts have spent at work. It need not run there.
	HostBusy(ctx context.Context, host string) (time.Duration, error)
}

// PackageLister is a node that may have been started from the appliance.
type PackageLister interface {
	// Packages returns the list in PackagesFile, which is empty if the node has none.
	Packages(ctx context.Context) ([]byte, error)
}

// Networked is a node on a network of the run's own, on which nodes can hold further addresses.
type Networked interface {
	// SpareAddress returns the nth that no node is given, counting from 0, or "" if load could not reach it.
	SpareAddress(n int) string
}

// AddressFor returns the HOST:PORT at which one node reaches a port of another.
func AddressFor(from, to Node, port int) string {
	if direct := to.Capabilities().AddressFor; direct != nil {
		return direct(from, port)
	}
	return to.Address(port)
}
