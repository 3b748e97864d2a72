package platform

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync"

	"k8s.io/utils/cpuset"

	"tilemark/internal/node"
	"tilemark/internal/platform/placement"
	"tilemark/internal/record"
	"tilemark/internal/study"
)

// CeilCPUs rounds CPUs up.
func CeilCPUs(cpus node.CPUs) int { return int(math.Ceil(float64(cpus))) }

// Reserving reports whether a study has any node reserve its CPUs, for which all must be pinned.
func Reserving(nodes []study.NodeSettings) bool {
	return slices.ContainsFunc(nodes, func(n study.NodeSettings) bool { return n.Reserve })
}

// Pins keeps the nodes on one host on the CPUs that placement gives them. Its zero value is ready for use.
type Pins struct {
	// moving is held while running nodes are moved, so that their moves arrive in order.
	moving sync.Mutex

	mu      sync.Mutex
	layouts map[node.RunID]*placement.Layout
	running []*Pin
}

// Pin is one node's place on a host.
type Pin struct {
	pins *Pins
	run  node.RunID
	spec node.Spec
	// move changes the CPUs of the running node, and applied is what it last ran on.
	move    Mover
	applied placement.Share
	// last is the share that the node had when it was released.
	last *placement.Share
}

// Mover puts a running node on other CPUs. A node that has ended is no error.
type Mover func(context.Context, placement.Share) error

// Place chooses CPUs for nodes in their order, and moves the running nodes whose CPUs change as a result.
func (p *Pins) Place(ctx context.Context, run node.RunID, host placement.Topology, specs []node.Spec) error {
	if len(specs) == 0 {
		return nil
	}
	p.mu.Lock()
	if p.layouts == nil {
		p.layouts = map[node.RunID]*placement.Layout{}
	}
	if p.layouts[run] == nil {
		p.layouts[run] = new(placement.NewLayout(host, 0))
	}
	*p.layouts[run] = p.layouts[run].With(specs, cpuset.New())
	p.mu.Unlock()
	return p.settle(ctx, run)
}

// Take returns the place of a node that is about to start, and chooses one if Place has not.
func (p *Pins) Take(ctx context.Context, run node.RunID, host placement.Topology, spec node.Spec) (*Pin, error) {
	pin := &Pin{pins: p, run: run, spec: spec}
	if p.isPlaced(run, spec) {
		return pin, nil
	}
	if err := p.Place(ctx, run, host, []node.Spec{spec}); err != nil {
		pin.Release()
		return nil, err
	}
	return pin, nil
}

func (p *Pins) isPlaced(run node.RunID, spec node.Spec) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.layouts[run] != nil && p.layouts[run].Has(spec)
}

// Exclusive returns the CPUs that a run's nodes have to themselves.
func (p *Pins) Exclusive(run node.RunID) cpuset.CPUSet {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.layouts[run] == nil {
		return cpuset.New()
	}
	return p.layouts[run].Exclusive()
}

// settle moves each of a run's running nodes that is not where the layout has it.
func (p *Pins) settle(ctx context.Context, run node.RunID) error {
	p.moving.Lock()
	defer p.moving.Unlock()
	p.mu.Lock()
	running := slices.Clone(p.running)
	p.mu.Unlock()
	for _, pin := range running {
		if pin.run != run {
			continue
		}
		if err := pin.settle(ctx); err != nil {
			return err
		}
	}
	return nil
}

// settle moves the node if it is not where the layout has it. The caller holds the lock "moving".
func (p *Pin) settle(ctx context.Context) error {
	share := p.Share()
	if share.CPUs.Equals(p.applied.CPUs) && share.Pinned == p.applied.Pinned {
		return nil
	}
	if err := p.move(ctx, share); err != nil {
		return fmt.Errorf("moving %s to %v: %w", p.spec.Name, share, err)
	}
	p.applied = share
	return nil
}

// Share returns the node's present share of the host.
func (p *Pin) Share() placement.Share {
	p.pins.mu.Lock()
	defer p.pins.mu.Unlock()
	if p.last != nil {
		return *p.last
	}
	return p.pins.layouts[p.run].ShareOf(p.spec)
}

// Follow is for a node that has started with a share. It moves the node whenever its share is another, from now on.
func (p *Pin) Follow(ctx context.Context, started placement.Share, move Mover) error {
	p.pins.mu.Lock()
	p.applied, p.move = started, move
	p.pins.running = append(p.pins.running, p)
	p.pins.mu.Unlock()
	p.pins.moving.Lock()
	defer p.pins.moving.Unlock()
	return p.settle(ctx)
}

// Release frees the node's CPUs. It does nothing for a nil Pin, or a second time.
func (p *Pin) Release() {
	if p == nil {
		return
	}
	p.pins.mu.Lock()
	defer p.pins.mu.Unlock()
	if p.last != nil {
		return
	}
	layout := p.pins.layouts[p.run]
	p.last = new(layout.ShareOf(p.spec))
	layout.Drop(p.spec.Name)
	p.pins.running = slices.DeleteFunc(p.pins.running, func(other *Pin) bool { return other == p })
}

// Describe adds the node's place to its description. A nil Pin adds nothing.
func (p *Pin) Describe(described record.Node) record.Node {
	if p == nil {
		return described
	}
	share := p.Share()
	described.Pinned, described.Placement = share.Pinned, share.Placement
	switch {
	case share.Pinned:
		described.Held += fmt.Sprint(", pinned to ", share)
	case p.spec.Role == node.Driver:
		described.Held += fmt.Sprint(", on ", share)
	default:
		described.Held += ", not pinned, since the nodes ask for more CPUs than they can have to themselves"
	}
	return described
}

// CheckPins says whether a host's nodes can be pinned. If it is the controller's machine, drivers may need CPUs too.
func CheckPins(demands []node.Demand, cpus int, controllers bool) []Finding {
	const remedy = "Give the nodes fewer CPUs, or use a larger host."
	const instead = "No node is pinned, and the host's kernel balances them."
	need, capacity := placement.NeedOf(specsOf(demands)), node.CPUs(cpus)
	driven := need
	driven.Drivers = max(1, need.Drivers)
	switch {
	case need.Reserved && controllers && need.Fits(capacity) && !driven.Fits(capacity):
		message := fmt.Sprintf("The nodes take all of the host's %v, so a driver that runs here shares theirs.",
			capacity)
		return []Finding{Warn(CPU, message, "Give the nodes fewer CPUs, or put the drivers on another machine.")}
	case need.Reserved || need.Nodes == 0 && !need.Unbounded:
		return nil // Room.Check covers reservations
	case need.Unbounded:
		return []Finding{Warn(CPU, "A node has no ceiling on its CPUs, so none can have CPUs of its own. "+instead,
			`Give every node "cpus".`)}
	case !need.CanPin(capacity):
		message := fmt.Sprintf("The host's %v are too few to keep nodes of %v apart from each other and any drivers. ",
			capacity, node.CPUs(need.Nodes))
		return []Finding{Warn(CPU, message+instead, remedy)}
	case controllers && !driven.CanPin(capacity):
		message := fmt.Sprintf("The nodes take %d of the host's %v, so they are pinned only if no driver runs here.",
			need.Nodes, capacity)
		return []Finding{Warn(CPU, message, remedy)}
	default:
		return []Finding{OKf(CPU, "Each node is pinned to CPUs of its own.")}
	}
}
