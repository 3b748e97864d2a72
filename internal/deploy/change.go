package deploy

import (
	"context"
	"errors"

	"tilemark/internal/agent"
	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/record"
)

// This file has the changes that actions make to a deployment under load.

// Add creates a node in the same instance as beside, which may have been destroyed. StartServing then has it serve.
func (d *Deployment) Add(ctx context.Context, spec node.Spec, beside *Member) (*Member, error) {
	m := &Member{Spec: spec, Instance: beside.Instance, CreatedIn: beside.CreatedIn, owner: beside.owner}
	_, err := d.addNodes(ctx, []*Member{m})
	return m, err
}

// StartServing starts an added node's servers on the step's data, and sends them requests.
func (d *Deployment) StartServing(ctx context.Context, m *Member, step record.StepPlan) error {
	servers := d.serversIn([]*Member{m})
	d.mu.Lock()
	for _, s := range servers {
		if s.Index == 0 { // the first sets its role up, which its replacement must not do again
			s.Index = s.Role.Most
		}
	}
	d.mu.Unlock()
	if err := d.startServers(ctx, servers, step); err != nil {
		return err
	}
	if err := d.callServers(ctx, servers, "joining", assign(agent.Attach, step)); err != nil {
		return err
	}
	return d.rewireAround(ctx, m)
}

// Drain sends a node no more requests.
func (d *Deployment) Drain(ctx context.Context, m *Member) error {
	m.ExpectLoss()
	return d.rewireAround(ctx, m)
}

// Quiesce has a drained node's servers stop touching the data.
func (d *Deployment) Quiesce(ctx context.Context, m *Member, step record.StepPlan) error {
	return d.callServers(ctx, d.serversIn([]*Member{m}), "leaving", assign(agent.Quiesce, step))
}

// KeepLog reads a node's log, which is lost once the node is destroyed.
func (d *Deployment) KeepLog(ctx context.Context, m *Member) { d.keepLogs(ctx, []*Member{m}) }

// Destroy removes a node at once, with no word to its servers or their peers.
func (d *Deployment) Destroy(ctx context.Context, m *Member) error {
	m.ExpectLoss()
	return d.destroy(ctx, []*Member{m})
}

// rewireAround tells the servers that follow a node's role of their present peers.
func (d *Deployment) rewireAround(ctx context.Context, m *Member) error {
	return d.rewire(ctx, d.serversThat(func(s *server) bool {
		return s.Instance == m.Instance && s.Member != m && s.Role.Follows(m.Spec.Role)
	}))
}

// Clone makes a node like another, has it serve, and destroys it. It returns the host on which it ran.
func (d *Deployment) Clone(ctx context.Context, like *Member, name node.Name, step record.StepPlan) (string, error) {
	clone := &Member{Spec: like.Spec, Instance: like.Instance, owner: like.owner, clone: true}
	clone.Spec.Name = name
	if err := d.createOne(ctx, clone); err != nil {
		return "", err
	}
	defer clone.Agent.Close()
	host := clone.Host()
	var servers []*server
	if slots := d.topology.Instances[like.Instance].Servers; len(slots) > 0 { // the nodes of a job have none
		servers = append(servers, &server{Slot: slots[0], Member: clone})
	}
	err := d.startServers(ctx, servers, step)
	if err == nil {
		err = d.loadData(ctx, servers, step)
	}
	ctx, cancel := platform.WithGracePeriod(ctx)
	defer cancel()
	if err != nil && clone.interrupted(ctx) {
		err = errors.Join(platform.ErrInconclusive, err)
	}
	return host, errors.Join(err, clone.Node.Remove(ctx))
}
