// Package platform is the interface to what is under test: something on which
// nodes can be created. It knows of no workload.
package platform

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"tilemark/internal/node"
	"tilemark/internal/record"
	"tilemark/internal/study"
)

// LeaseTerm is how long a run counts as live after it last renewed its lease.
const LeaseTerm = time.Minute

// Kind is one kind of platform, as a study names it.
type Kind struct {
	Name string
	// Open decodes the study's "platform" section and checks the nodes' settings
	// against the kind. It reports faults through the sections, and creates nothing.
	Open func(settings study.Section, nodes []study.NodeSettings) Platform
}

// Platform creates and destroys nodes. Its methods may be called concurrently.
type Platform interface {
	// Check says whether the platform can hold these nodes, all at once. Those
	// of them that the run has already created count with what they now hold.
	// The run is empty before there is one. Check leaves nothing behind. It returns at least one finding,
	// and a Blocker with a remedy for too much CPU, memory or disk, as Room.Check does.
	Check(ctx context.Context, run node.RunID, demands []node.Demand) []Finding

	// Lease marks a run as live. It is called before the run's first Create, and again well
	// within every LeaseTerm. The nodes are those about to be created, to be placed in that order.
	// Destroying all that List shows of the run ends the lease.
	Lease(ctx context.Context, run node.RunID, nodes []node.Spec) error

	// Create starts a node and returns once its agent listens. Whatever it makes
	// is labelled with the run before it exists, so that List finds it even
	// after a failure, a cancellation or a crash. If ctx ends, its error wraps that of ctx.
	Create(ctx context.Context, spec node.Spec, identity node.Identity) (Node, error)

	// List returns all that carries our label, of any run, in an order in which it can be destroyed.
	List(ctx context.Context) ([]Resource, error)

	// Destroy removes a resource that List returned. One that is already gone is no error.
	Destroy(ctx context.Context, resource Resource) error

	// Describe returns the platform's hosts.
	Describe(ctx context.Context) ([]record.Host, error)

	// Capabilities returns what else the platform can do. It contacts nothing.
	Capabilities() Capabilities
}

// Node is a node that was created.
type Node interface {
	// Dial connects the controller to the node's agent.
	Dial(ctx context.Context) (net.Conn, error)
	// Address returns the HOST:PORT at which load reaches a port on which the node listens.
	Address(port int) string
	// Describe says how the node was set up.
	Describe() record.Node
	// Inspect returns the node's present state. It works after the node has died.
	Inspect(ctx context.Context) (State, error)
	// Remove ends the node and frees its memory and data, while its run goes on.
	// Its name can then be used again. A second call is no error, and leaves alone a new node of that name.
	Remove(ctx context.Context) error
	// Capabilities returns what else can be done with the node. It contacts nothing.
	Capabilities() NodeCapabilities
}

// State is what a platform knows of a node without its agent's help.
type State struct {
	Running bool
	// Exit says how a node ended, such as "was killed by SIGKILL (out of memory)".
	Exit string
	// Interrupted is true if something other than its load or its run ended it, such as an eviction.
	// Its end then says nothing of what the platform carries.
	Interrupted bool
	// Log is the end of the node's output, at most a mebibyte.
	Log []byte
}

// OutOfMemory is part of the Exit of a node that was killed for lack of memory.
const OutOfMemory = "out of memory"

// RanOutOfMemory reports whether the node was killed for lack of memory, whether by its ceiling or by its host.
func (s State) RanOutOfMemory() bool { return strings.Contains(s.Exit, OutOfMemory) }

// Exit returns a State's Exit for a status as a shell gives it.
func Exit(status int) string {
	if name := unix.SignalName(syscall.Signal(status - 128)); status > 128 && name != "" {
		return "was killed by " + name
	}
	return fmt.Sprint("exited with status ", status)
}

// Resource is something that a run created.
type Resource struct {
	Run node.RunID
	// Kind is the platform's own word for it, such as "process" or "folder".
	Kind string
	// ID identifies it to the platform and to a person.
	ID string
	// Host is where it is, on a platform of several. Drivers is true if that is among the drivers' own hosts.
	Host    string
	Drivers bool
	// Live is true while its run holds the lease.
	Live bool
	// Independent is true if it can be destroyed at the same time as those like it that are listed beside it.
	Independent bool
}

// DestroyRun destroys all that a platform lists of one run.
func DestroyRun(ctx context.Context, p Platform, run node.RunID) error {
	resources, err := p.List(ctx)
	_, left := DestroyAll(ctx, p, slices.DeleteFunc(resources, func(r Resource) bool { return r.Run != run }))
	return errors.Join(err, left)
}

// DestroyAll removes resources in their order, and returns those that it removed. It goes on past a failure, and
// its error names each resource that is left.
func DestroyAll(ctx context.Context, p Platform, resources []Resource) (removed []Resource, all error) {
	const mostAtOnce = 256
	for len(resources) > 0 {
		n := 1
		for n < min(len(resources), mostAtOnce) && resources[0].Independent && resources[n].Independent {
			n++
		}
		gone, err := Gather(resources[:n], func(r Resource) ([]Resource, error) {
			if err := p.Destroy(ctx, r); err != nil {
				return nil, fmt.Errorf("could not remove %v: %w", r, err)
			}
			return []Resource{r}, nil
		})
		removed = append(removed, gone...)
		all = errors.Join(all, err)
		resources = resources[n:]
	}
	return removed, all
}

// String reads like "volume x on host y".
func (r Resource) String() string {
	if r.Host == "" {
		return r.Kind + " " + r.ID
	}
	return fmt.Sprintf("%s %s on %s", r.Kind, r.ID, r.Host)
}
