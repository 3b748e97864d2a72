package deploy

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/record"
	"tilemark/internal/topology"
)

// Provision brings the nodes and drivers to what a step needs. An instance whose nodes stand as it needs them is kept.
// All others are removed, so that they hold no memory.
func (d *Deployment) Provision(ctx context.Context, t topology.Topology, step record.StepPlan) error {
	d.setTopology(t)
	d.nodesAtLimit = 0
	missing, unwanted := d.difference(step.Number)
	if err := d.retireNodes(ctx, unwanted); err != nil {
		return err
	}
	if t.DriversFirst {
		if err := d.addDrivers(ctx); err != nil {
			return err
		}
	}
	added, err := d.addNodes(ctx, missing)
	if err == nil {
		err = d.startServers(ctx, d.serversIn(added), step)
	}
	if err == nil {
		err = d.addDrivers(ctx)
	}
	if platform.OnlyLimit(err) != nil {
		// A search goes on at a lower load, which must not take these for nodes that serve.
		d.nodesAtLimit = len(d.Nodes())
		err = errors.Join(err, d.retireNodes(ctx, added))
	}
	return err
}

// NodesAtLimit returns how many nodes there were when the present step met a limit of the setup.
func (d *Deployment) NodesAtLimit() int { return max(d.nodesAtLimit, len(d.Nodes())) }

// difference returns the nodes that the topology lacks, and those that it has no use for.
// It gives the nodes that stay the new index of their instance.
func (d *Deployment) difference(step int) (missing, unwanted []*Member) {
	standing := map[string][]*Member{}
	for _, m := range d.Nodes() {
		standing[m.owner] = append(standing[m.owner], m)
	}
	for i, in := range d.topology.Instances {
		var wanted []*Member
		for _, n := range in.Nodes {
			if !n.Spare {
				wanted = append(wanted, &Member{Spec: n.Spec, Instance: i, CreatedIn: step, owner: in.Name()})
			}
		}
		if !slices.EqualFunc(standing[in.Name()], wanted, func(a, b *Member) bool { return a.Spec == b.Spec }) {
			missing = append(missing, wanted...)
			continue
		}
		for _, m := range standing[in.Name()] {
			m.Instance = i
		}
		delete(standing, in.Name())
	}
	return missing, slices.Concat(slices.Collect(maps.Values(standing))...)
}

// addNodes creates nodes, and gives each its servers, which have yet to start.
func (d *Deployment) addNodes(ctx context.Context, wanted []*Member) ([]*Member, error) {
	// Told of them all at once, a platform places them alike in every run.
	specs := make([]node.Spec, len(wanted))
	for i, m := range wanted {
		specs[i] = m.Spec
	}
	if err := d.platform.Lease(ctx, d.ID, specs); err != nil {
		return nil, err
	}
	added, err := d.create(ctx, wanted)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.nodes = append(d.nodes, added...)
	for _, m := range added {
		for _, slot := range d.topology.Instances[m.Instance].Servers {
			if slot.NodeName == m.Spec.Name {
				d.servers = append(d.servers, &server{Slot: slot, Member: m})
			}
		}
	}
	d.reindex()
	return added, err
}

// create makes members in parallel, and returns those that came to exist. After a limit of the setup it starts no more,
// and lets those under way finish, so that their number shows the room that there is.
func (d *Deployment) create(ctx context.Context, wanted []*Member) ([]*Member, error) {
	var limit atomic.Pointer[error]
	err := InParallel(ctx, wanted, func(ctx context.Context, _ int, m *Member) error {
		if limit.Load() != nil {
			return nil
		}
		err := d.createOne(ctx, m)
		if platform.OnlyLimit(err) != nil {
			limit.CompareAndSwap(nil, &err)
			return nil //nolint:nilerr // the limit is returned below, once those under way have finished
		}
		return err
	})
	if met := limit.Load(); err == nil && met != nil {
		err = *met
	}
	return slices.DeleteFunc(wanted, func(m *Member) bool { return m.Agent == nil }), err
}

// createAttempts bounds how often a node is made whose creation something else has cut short.
const createAttempts = 3

func (d *Deployment) createOne(ctx context.Context, m *Member) error {
	identity, err := d.authority.Identity(m.Spec.Name)
	if err != nil {
		return err
	}
	for attempt := 1; ; attempt++ {
		m.Node, err = d.platform.Create(ctx, m.Spec, identity)
		// A clone is timed, so its lane starts the whole operation again.
		if !errors.Is(err, platform.ErrInconclusive) || m.clone || attempt == createAttempts {
			break
		}
	}
	if err != nil {
		return fmt.Errorf("creating %v: %w", m, err)
	}
	m.Capabilities = m.Node.Capabilities()
	m.Agent = d.authority.Connect(m.Spec.Name, m.Node.Dial)
	return nil
}

// retireNodes stops the servers of nodes, keeps their logs, and removes them.
func (d *Deployment) retireNodes(ctx context.Context, nodes []*Member) error {
	err := d.stopServers(ctx, d.serversIn(nodes))
	d.keepLogs(ctx, nodes)
	return errors.Join(err, d.destroy(ctx, nodes))
}

// destroy removes nodes at once, and their logs with them.
func (d *Deployment) destroy(ctx context.Context, nodes []*Member) error {
	gone := map[*Member]bool{}
	for _, m := range nodes {
		m.Agent.Close()
		gone[m] = true
	}
	d.mu.Lock()
	d.nodes = slices.DeleteFunc(d.nodes, func(m *Member) bool { return gone[m] })
	d.servers = slices.DeleteFunc(d.servers, func(s *server) bool { return gone[s.Member] })
	d.reindex()
	d.mu.Unlock()
	return InParallel(ctx, nodes, func(ctx context.Context, _ int, m *Member) error {
		ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
		defer cancel()
		err := abandonableDo(ctx, func() error { return m.Node.Remove(ctx) })
		if errors.Is(err, errAbandoned) {
			return fmt.Errorf("removing %v: %w", m, err)
		}
		return err
	})
}

// keepLogs reads what logs it can, even after ctx has ended.
func (d *Deployment) keepLogs(ctx context.Context, members []*Member) {
	patience := inspectTimeout + time.Duration(len(members))*10*time.Millisecond
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	_ = InParallel(ctx, members, func(ctx context.Context, _ int, m *Member) error {
		state, _ := m.inspect(ctx)
		if state.Log != nil {
			d.mu.Lock()
			defer d.mu.Unlock()
			d.leftovers.Logs[m.Spec.Name] = append(d.leftovers.Logs[m.Spec.Name], state.Log...)
		}
		return nil
	})
}
