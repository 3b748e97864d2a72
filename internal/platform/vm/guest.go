package vm

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/guestnet"
)

// Machine is one guest as its hypervisor has it. It embeds its Guest, which has most methods of a platform.Node.
// A guest is created by the steps from Template to Finish, in this order. If one fails, Explain and Delete follow.
type Machine interface {
	platform.Node
	platform.Movable
	platform.Guest
	platform.PackageLister

	// Template returns the template that the machine is cloned from.
	Template() Template
	// Start clones the template, configures the clone and powers it on. The guest's Addresses are set by its end.
	Start(ctx context.Context) error
	// Boot says how to wait for the machine's agent.
	Boot() Boot
	// Probe looks once at a machine that has been booting for some time. It fails if the machine never will listen.
	// While the machine runs and the guest has no IP, it also returns the address that it finds, if any.
	Probe(ctx context.Context, booting time.Duration) (state platform.State, ip string, err error)
	// Finish is called once the agent listens. It removes the seed, which holds the node's key, from the host.
	Finish(ctx context.Context) error

	// Explain marks the error of a step as a platform.Limit, or as whatever else the hypervisor knows it to be.
	Explain(ctx context.Context, err error) error
	// Delete powers the machine off, and frees all that it has, however few of the steps were taken.
	Delete(ctx context.Context) error
}

// Guest is the part of a node that is the same on every hypervisor.
type Guest struct {
	// Name is the machine's, on its hypervisor. Spec has the node's amounts, with a guest's defaults.
	Name string
	Spec node.Spec
	// Addresses are those that the hypervisor has assigned to it.
	Addresses *guestnet.Assignment
	// IP is where it is reached. It is empty until the guest has reported one.
	IP string

	machine Machine
	removed atomic.Bool
}

// create takes the machine through its steps, until its agent listens.
func (g *Guest) create(ctx context.Context, from *templates) error {
	if err := from.provide(ctx, g.machine.Template()); err != nil {
		return err
	}
	if err := g.machine.Start(ctx); err != nil {
		return err
	}
	if err := g.boot(ctx); err != nil {
		return err
	}
	return g.machine.Finish(ctx)
}

// undo removes a guest whose creation failed or was cancelled, since it would keep its name from the next try.
// It returns the error for Create.
func (g *Guest) undo(ctx context.Context, cause error) error {
	ctx, cancel := platform.WithGracePeriod(ctx)
	defer cancel()
	cause = g.machine.Explain(ctx, cause)
	return errors.Join(cause, g.Remove(ctx))
}

// Address implements platform.Node.
func (g *Guest) Address(port int) string { return net.JoinHostPort(g.IP, strconv.Itoa(port)) }

// Dial implements platform.Node. It does not ask the hypervisor, whose outage need not end a step.
func (g *Guest) Dial(ctx context.Context) (net.Conn, error) {
	var dialer net.Dialer
	return dialer.DialContext(ctx, "tcp", g.Address(platform.FirstPort))
}

// Remove implements platform.Node.
func (g *Guest) Remove(ctx context.Context) error {
	if g.Removed() {
		return nil
	}
	if err := g.machine.Delete(ctx); err != nil {
		return fmt.Errorf("removing guest %s: %w", g.Name, err)
	}
	g.removed.Store(true)
	return nil
}

// Removed reports whether the guest has been removed. Its name may then be a later guest's.
func (g *Guest) Removed() bool { return g.removed.Load() }

// Capabilities implements platform.Node.
func (g *Guest) Capabilities() platform.NodeCapabilities {
	return platform.NodeCapabilities{Mover: g.machine, Guest: g.machine, Image: g.machine}
}
