package deploy

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"tilemark/internal/agent"
	"tilemark/internal/driver"
	"tilemark/internal/node"
	"tilemark/internal/record"
	"tilemark/internal/topology"
	"tilemark/internal/workload"
)

func (d *Deployment) addDrivers(ctx context.Context) error {
	var wanted []*Member
	for n := len(d.drivers); n < d.topology.Drivers; n++ {
		wanted = append(wanted, &Member{Spec: d.topology.DriverSpec(len(d.lostDrivers) + n + 1)})
	}
	added, err := d.create(ctx, wanted)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.drivers = append(d.drivers, added...)
	return err
}

// RetireDriver takes a lost driver out of service. The next step gets a new one.
func (d *Deployment) RetireDriver(lost *Member) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.drivers = slices.DeleteFunc(d.drivers, func(m *Member) bool { return m == lost })
	d.lostDrivers = append(d.lostDrivers, lost)
}

// ConnectUsers has every driver connect its share of a step's users.
func (d *Deployment) ConnectUsers(ctx context.Context, step record.StepPlan) error {
	loads := d.loads(step)
	drivers := d.Drivers()
	portions := topology.AssignDrivers(d.Instances(), len(drivers))
	err := CallAll(ctx, drivers, "connecting users", func(ctx context.Context, n int, m *Member) error {
		m.Shares = portions[n].Shares
		assignment := agent.Assignment{
			Step: step.Number, Timing: step.Timing, Turns: step.Turns,
			Driver: n, Memory: staggered(portions[n].Memory, n),
		}
		var longest time.Duration
		for _, i := range slices.Sorted(maps.Keys(m.Shares)) {
			load := loads[i]
			load.Plan.Share = m.Shares[i]
			assignment.Loads = append(assignment.Loads, load)
			longest += longestArrival(d.Instances()[i], step.Rules[i])
		}
		return m.Agent.Connect(ctx, assignment, longest)
	})
	if err == nil {
		return nil
	}
	// The driver only sees that it gets no answer. A dead node is the reason.
	return cmp.Or(InParallel(ctx, d.Nodes(), func(ctx context.Context, _ int, m *Member) error {
		if reason := m.exitReason(ctx); reason != "" {
			return fmt.Errorf("while connecting users, %s", reason)
		}
		return nil
	}), err)
}

// TryUsers has the first driver take one user of each instance through once. The result is in the instances' order.
func (d *Deployment) TryUsers(ctx context.Context, step record.StepPlan) (all [][]workload.Tried, _ error) {
	driver := d.Drivers()[0]
	for _, load := range d.loads(step) {
		tried, err := driver.Agent.Try(ctx, load)
		if err != nil {
			return nil, driver.Explain(ctx, "trying a user", err)
		}
		all = append(all, tried)
	}
	return all, nil
}

// loads returns the whole load of each instance. Users connect to the servers of its last role.
func (d *Deployment) loads(step record.StepPlan) []agent.Load {
	loads := make([]agent.Load, len(d.Instances()))
	for i, in := range d.Instances() {
		loads[i] = agent.Load{Instance: in.Agent, Secret: d.Secret, Plan: driver.Plan{
			Step: step.Number, Seed: in.Seed, Profile: step.Profile, Load: step.Rules[i].Load, Path: step.Path,
			Timing: step.Timing, Rules: step.Rules[i],
		}}
	}
	for _, s := range d.allServers() {
		load, slots := &loads[s.Instance], d.Instances()[s.Instance].Servers
		load.Deployed = max(load.Deployed, s.CreatedIn)
		if s.Role.Role == slots[len(slots)-1].Role.Role {
			load.Endpoints = append(load.Endpoints, s.entrances()...)
		}
	}
	return loads
}

// staggered returns the memory at which a driver collects its garbage. Equal drivers would all do so at once.
func staggered(planned node.Bytes, driver int) node.Bytes {
	return planned * node.Bytes(20-driver%3) / 20
}

// longestArrival returns how long an instance's users can take to connect, if every one takes all its time.
func longestArrival(in topology.Instance, rules record.Rules) time.Duration {
	each := rules.Timeout + in.Needs.Login
	return driver.LongestArrival(max(rules.Load.Users, in.Needs.Drivers.Descriptors), each)
}

// Settle waits for a user's own service to work off the requests that the last step abandoned, and notes in Unsettled
// whether it has. A driver that does not answer is found by the step that needs it.
func (d *Deployment) Settle(ctx context.Context) {
	drivers := d.Drivers()
	if len(drivers) == 0 {
		return // what an earlier repeat found still holds
	}
	var unsettled atomic.Bool
	_ = InParallel(ctx, drivers, func(ctx context.Context, _ int, m *Member) error {
		settled, err := m.Agent.Settle(ctx)
		if err == nil && !settled {
			unsettled.Store(true)
		}
		return nil
	})
	d.Unsettled = unsettled.Load()
}

// SyncStart has a moment chosen, given the notice that the members need. It returns that moment as each member's
// uptime too, whatever their clocks say.
func SyncStart(
	ctx context.Context, members []*Member, choose func(notice time.Duration) time.Time,
) (start time.Time, uptimes []time.Duration, err error) {
	epochs := make([]time.Time, len(members))
	asked := time.Now()
	err = CallAll(ctx, members, "reading its clock", func(ctx context.Context, i int, m *Member) (err error) {
		epochs[i], err = m.Agent.Epoch(ctx)
		return err
	})
	// Telling them all takes less than asking them did.
	start = choose(time.Since(asked) + 100*time.Millisecond)
	for _, epoch := range epochs {
		uptimes = append(uptimes, start.Sub(epoch))
	}
	return start, uptimes, err
}
