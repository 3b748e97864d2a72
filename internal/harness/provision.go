package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"tilemark/internal/agent"
	"tilemark/internal/driver"
	"tilemark/internal/node"
	"tilemark/internal/record"
)

// provision brings the nodes and drivers to what a step needs. An instance whose nodes stand as it needs them is kept.
// All others are removed, so that they hold no memory.
func (d *deployment) provision(ctx context.Context, step record.StepPlan) error {
	d.instances = d.plan.instances(levelOf(step))
	unwanted := map[string][]*member{}
	for _, m := range d.nodes {
		unwanted[m.owner] = append(unwanted[m.owner], m)
	}
	var missing []*member
	for i, in := range d.instances {
		var wanted []*member
		for _, n := range in.nodes {
			if !n.Spare {
				wanted = append(wanted, &member{spec: n.Spec, instance: i, owner: in.name, deployed: step.Number})
			}
		}
		if !slices.EqualFunc(unwanted[in.name], wanted, func(a, b *member) bool { return a.spec == b.spec }) {
			missing = append(missing, wanted...)
			continue
		}
		for _, m := range unwanted[in.name] {
			m.instance = i
		}
		delete(unwanted, in.name)
	}
	leaving := slices.Concat(slices.Collect(maps.Values(unwanted))...)
	if err := errors.Join(d.stop(ctx, d.serversIn(leaving)), d.remove(ctx, leaving)); err != nil {
		return err
	}
	if step.Timing.Passes > 0 { // so that their start is no part of the nodes'
		if err := d.addDrivers(ctx); err != nil {
			return err
		}
	}
	added, err := d.add(ctx, missing)
	if err == nil && d.plan.batch() == nil {
		err = d.startServing(ctx, added, step)
	}
	if onlyLimit(err) != nil {
		// A search goes on at a lower load, which must not take these for nodes that serve.
		d.heldAtLimit = len(d.nodes)
		err = errors.Join(err, d.stop(ctx, d.serversIn(added)), d.remove(ctx, added))
	}
	return err
}

func (d *deployment) startServing(ctx context.Context, added []*member, step record.StepPlan) error {
	if err := d.serve(ctx, d.serversIn(added), step); err != nil {
		return err
	}
	return d.addDrivers(ctx)
}

// add creates nodes, and seats their servers.
func (d *deployment) add(ctx context.Context, wanted []*member) ([]*member, error) {
	// Told of them all at once, a platform places them alike in every run.
	specs := make([]node.Spec, len(wanted))
	for i, m := range wanted {
		specs[i] = m.spec
	}
	if err := d.plan.Platform.Lease(ctx, d.id, specs); err != nil {
		return nil, err
	}
	added, err := d.create(ctx, wanted)
	d.nodes = append(d.nodes, added...)
	for _, m := range added {
		for _, s := range d.instances[m.instance].seats {
			if s.in == m.spec.Name && d.plan.batch() == nil {
				d.servers = append(d.servers, &server{seat: s, member: m})
			}
		}
	}
	return added, err
}

// remove keeps the logs of nodes, and removes them.
func (d *deployment) remove(ctx context.Context, nodes []*member) error {
	d.keepLogs(ctx, nodes)
	return d.destroy(ctx, nodes)
}

// destroy removes nodes at once, and their logs with them.
func (d *deployment) destroy(ctx context.Context, nodes []*member) error {
	for _, m := range nodes {
		m.agent.Close()
	}
	d.nodes = slices.DeleteFunc(slices.Clone(d.nodes), func(m *member) bool { return slices.Contains(nodes, m) })
	d.servers = slices.DeleteFunc(slices.Clone(d.servers), func(s *server) bool { return slices.Contains(nodes, s.member) })
	return together(ctx, nodes, func(ctx context.Context, _ int, m *member) error {
		ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
		defer cancel()
		err := abandonableDo(ctx, func() error { return m.node.Remove(ctx) })
		if errors.Is(err, errAbandoned) {
			return fmt.Errorf("removing %v: %w", m, err)
		}
		return err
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

// longestArrival returns how long an instance's users can take to connect, if every one takes all its time.
func longestArrival(in instance, rules record.Rules) time.Duration {
	each := rules.Timeout
	if in.unit.description.Pass != nil {
		each += 10 * time.Minute // such a user also waits for a desktop to start
	}
	return driver.LongestArrival(max(rules.Load.Users, in.needs.Drivers.Descriptors), each)
}

// arrive has every driver connect its share of a step's users.
func (d *deployment) arrive(ctx context.Context, step record.StepPlan) error {
	loads := make([]agent.Load, len(d.instances))
	for i, in := range d.instances {
		loads[i] = agent.Load{Instance: in.forAgent(), Secret: d.secret, Plan: driver.Plan{
			Step: step.Number, Seed: in.seed, Profile: step.Profile, Load: step.Rules[i].Load, Path: step.Path, Timing: step.Timing, Rules: step.Rules[i],
		}}
	}
	for _, s := range d.servers {
		load, seats := &loads[s.instance], d.instances[s.instance].seats
		if load.Deployed = max(load.Deployed, s.deployed); s.role.Role == seats[len(seats)-1].role.Role {
			load.Endpoints = append(load.Endpoints, s.entrances()...)
		}
	}
	all := deal(d.instances, len(d.drivers))
	err := each(ctx, d.drivers, "connecting users", func(ctx context.Context, n int, m *member) error {
		assignment := agent.Assignment{Step: step.Number, Timing: step.Timing, Driver: n, Memory: staggered(all[n].memory, n)}
		m.shares = all[n].shares
		var longest time.Duration
		for _, i := range slices.Sorted(maps.Keys(m.shares)) {
			load := loads[i]
			load.Plan.Share = m.shares[i]
			assignment.Loads = append(assignment.Loads, load)
			longest += longestArrival(d.instances[i], step.Rules[i])
		}
		return m.agent.Arrive(ctx, assignment, longest)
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
