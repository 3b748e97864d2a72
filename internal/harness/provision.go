package harness

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"tilemark/internal/agent"
	"tilemark/internal/driver"
	"tilemark/internal/node"
	"tilemark/internal/record"
	"tilemark/internal/workload"
)

// provision brings the nodes and drivers to what a step needs. Nodes that it does
// not need are removed, so that they hold no memory, and those that stand are kept.
func (d *deployment) provision(ctx context.Context, step record.StepPlan) error {
	d.instances = d.plan.instances(Level{step.Load, step.Scale})
	unwanted := map[node.Spec]*member{}
	for _, m := range d.nodes {
		unwanted[m.spec] = m
	}
	var kept, missing []*member
	for i, in := range d.instances {
		for _, spec := range in.nodes {
			if m := unwanted[spec]; m != nil {
				m.instance, kept = i, append(kept, m)
				delete(unwanted, spec)
			} else {
				missing = append(missing, &member{spec: spec, instance: i, deployed: step.Number})
			}
		}
	}
	if err := d.remove(ctx, slices.Collect(maps.Values(unwanted))); err != nil {
		return err
	}
	// Told of them all at once, a platform places them alike in every run.
	specs := make([]node.Spec, len(missing))
	for i, m := range missing {
		specs[i] = m.spec
	}
	if err := d.plan.Platform.Lease(ctx, d.id, specs); err != nil {
		return err
	}
	added, err := d.create(ctx, missing)
	if d.nodes = slices.Concat(kept, added); err != nil || d.plan.batch() != nil {
		return err
	}
	if err := d.serve(ctx, added, step); err != nil {
		return err
	}
	return d.addDrivers(ctx)
}

func (d *deployment) serve(ctx context.Context, nodes []*member, step record.StepPlan) error {
	return each(ctx, nodes, "starting the application", func(ctx context.Context, _ int, m *member) (err error) {
		in := d.instances[m.instance]
		m.ports, err = m.agent.Serve(ctx, agent.Application{Instance: d.plan.forAgent(in), Role: m.spec.Role, Seed: in.seed, Profile: step.Profile})
		return err
	})
}

// remove keeps the logs of nodes, and removes them.
func (d *deployment) remove(ctx context.Context, nodes []*member) error {
	d.keepLogs(ctx, nodes)
	for _, m := range nodes {
		m.agent.Close()
	}
	d.nodes = slices.DeleteFunc(d.nodes, func(m *member) bool { return slices.Contains(nodes, m) })
	return together(ctx, nodes, func(ctx context.Context, _ int, m *member) error {
		ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
		defer cancel()
		return m.node.Remove(ctx)
	})
}

// keepLogs reads what logs it can, even after ctx has ended.
func (d *deployment) keepLogs(ctx context.Context, members []*member) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), inspectTimeout+time.Duration(len(members))*10*time.Millisecond)
	defer cancel()
	logs := make([][]byte, len(members))
	_ = together(ctx, members, func(ctx context.Context, i int, m *member) error {
		state, _ := m.inspect(ctx)
		logs[i] = state.Log
		return nil
	})
	for i, m := range members {
		if logs[i] != nil {
			d.logs[m.spec.Name] = append(d.logs[m.spec.Name], d.plan.Redact(string(logs[i]))...)
		}
	}
}

func (d *deployment) addDrivers(ctx context.Context) error {
	var wanted []*member
	for n, needed := len(d.drivers), d.plan.drivers(d.instances); n < needed; n++ {
		wanted = append(wanted, &member{spec: d.plan.driverSpec(len(d.lost) + n + 1)})
	}
	added, err := d.create(ctx, wanted)
	d.drivers = append(d.drivers, added...)
	return err
}

// prepare has nodes ready their data for a step, in parallel.
func (d *deployment) prepare(ctx context.Context, nodes []*member, step record.StepPlan) error {
	return each(ctx, nodes, "loading data", func(ctx context.Context, _ int, m *member) error {
		return m.agent.Prepare(ctx, agent.Preparation{Step: step.Number, Load: step.Rules[m.instance].Load})
	})
}

// arrive has every driver connect its share of a step's users.
func (d *deployment) arrive(ctx context.Context, step record.StepPlan) error {
	loads := make([]agent.Load, len(d.instances))
	for i, in := range d.instances {
		loads[i] = agent.Load{Instance: d.plan.forAgent(in), Plan: driver.Plan{
			Step: step.Number, Seed: in.seed, Profile: step.Profile, Load: step.Rules[i].Load, Path: step.Path, Timing: step.Timing, Rules: step.Rules[i],
		}}
	}
	for _, m := range d.nodes {
		load := &loads[m.instance]
		load.Endpoints, load.Deployed = append(load.Endpoints, m.endpoints()...), max(load.Deployed, m.deployed)
	}
	all := deal(d.instances, len(d.drivers))
	err := each(ctx, d.drivers, "connecting users", func(ctx context.Context, n int, m *member) error {
		assignment := agent.Assignment{Step: step.Number, Timing: step.Timing, Driver: n, Memory: staggered(all[n].memory, n)}
		m.shares = all[n].shares
		for _, i := range slices.Sorted(maps.Keys(m.shares)) {
			load := loads[i]
			load.Plan.Share = m.shares[i]
			assignment.Loads = append(assignment.Loads, load)
		}
		return m.agent.Arrive(ctx, assignment)
	})
	if err == nil {
		return nil
	}
	// The driver only sees that it gets no answer. A dead node is the reason.
	return cmp.Or(together(ctx, d.nodes, func(ctx context.Context, _ int, m *member) error {
		if death := m.obituary(ctx); death != "" {
			return fmt.Errorf("while connecting users, %s", death)
		}
		return nil
	}), err)
}

func (m *member) endpoints() (endpoints []workload.Endpoint) {
	for _, service := range slices.Sorted(maps.Keys(m.ports)) {
		endpoints = append(endpoints, workload.Endpoint{Role: m.spec.Role, Node: m.spec.Name, Service: service, Address: m.node.Address(m.ports[service])})
	}
	return endpoints
}
