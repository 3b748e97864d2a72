// Package vm is the life of a virtual machine, for any hypervisor: its run's lease, the template that it is cloned
// from, its boot, and its removal, also after a failure. It also has the checks and choices that all hypervisors share.
//
// A hypervisor's platform embeds a Lifecycle, and implements Hypervisor and Machine with its own API.
package vm

import (
	"context"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/lease"
)

// Hypervisor is a cluster of hosts that run guests. State is what it keeps for each run.
type Hypervisor[State any] interface {
	// NewState returns the state of a run that has nothing yet. It contacts nothing.
	NewState(run node.RunID) State
	// StoreLease stores the run's lease with a new term, and chooses places for the nodes that are about to be created.
	StoreLease(ctx context.Context, state State, nodes []node.Spec) error
	// NewMachine returns the machine for a guest. It makes nothing on a host.
	NewMachine(ctx context.Context, state State, guest *Guest, seed Seed) (Machine, error)
	// Resources returns all that carries our label, in any order. It need mark only the leases as live.
	Resources(ctx context.Context) ([]platform.Resource, error)
	// Delete removes one of those. One that is already gone is no error.
	Delete(ctx context.Context, resource platform.Resource) error
}

// Seed is what a guest is to start once it has booted.
type Seed struct {
	Identity node.Identity
	// Engine is true for a Docker engine, and false for an agent.
	Engine bool
}

// Lifecycle implements Lease, Create, List and Destroy of platform.Platform for a hypervisor.
// Set its fields before it is used.
type Lifecycle[State any] struct {
	Hypervisor Hypervisor[State]
	Image      Image
	// DestroyOrder lists the kinds of resource in an order in which they can be destroyed. The last is the lease's.
	DestroyOrder []string

	runs lease.Registry[*run[State]]
}

// run is a run whose lease this process holds.
type run[State any] struct {
	state     State
	templates templates
}

// State returns the hypervisor's state for a run, which is the zero value unless this process holds the lease.
func (l *Lifecycle[State]) State(id node.RunID) (state State) {
	if r, held := l.runs.Find(id); held {
		return r.state
	}
	return state
}

// Lease implements platform.Platform. The nodes of its first call decide the flavour of the run's image.
func (l *Lifecycle[State]) Lease(ctx context.Context, id node.RunID, nodes []node.Spec) error {
	r, held := l.runs.Find(id)
	if !held {
		r = l.runs.Hold(id, &run[State]{
			state:     l.Hypervisor.NewState(id),
			templates: templates{image: l.Image, flavour: flavourOf(nodes)},
		})
	}
	return l.Hypervisor.StoreLease(ctx, r.state, nodes)
}

// Create implements platform.Platform.
func (l *Lifecycle[State]) Create(ctx context.Context, spec node.Spec, identity node.Identity) (platform.Node, error) {
	return l.CreateFrom(ctx, spec, Seed{Identity: identity})
}

// CreateFrom is Create for any seed that the hypervisor's machines can start.
func (l *Lifecycle[State]) CreateFrom(ctx context.Context, spec node.Spec, seed Seed) (platform.Node, error) {
	id := seed.Identity.Run
	r, err := l.runs.Require(id)
	if err != nil {
		return nil, err
	}
	g := &Guest{Name: lease.Name(id) + "-" + string(spec.Name), Spec: platform.GuestSized(spec)}
	g.machine, err = l.Hypervisor.NewMachine(ctx, r.state, g, seed)
	if err != nil {
		return nil, err
	}
	if err := g.create(ctx, &r.templates); err != nil {
		return nil, g.undo(ctx, err)
	}
	return g.machine, nil
}

// List implements platform.Platform.
func (l *Lifecycle[State]) List(ctx context.Context) ([]platform.Resource, error) {
	found, err := l.Hypervisor.Resources(ctx)
	return lease.Listing(found, l.DestroyOrder), err
}

// Destroy implements platform.Platform.
func (l *Lifecycle[State]) Destroy(ctx context.Context, resource platform.Resource) error {
	if resource.Kind == l.DestroyOrder[len(l.DestroyOrder)-1] {
		l.runs.End(resource.Run)
	}
	return l.Hypervisor.Delete(ctx, resource)
}
