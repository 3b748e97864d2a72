package harness

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"tilemark/internal/agent"
	"tilemark/internal/driver"
	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/record"
	"tilemark/internal/workload"
)

// deployment is the nodes and drivers of one execution.
type deployment struct {
	plan      *Plan
	id        node.RunID
	authority *agent.Authority
	// stopLease ends the renewal of the lease, and waits for that.
	stopLease func()

	nodes []*member
	// drivers are those at work. A lost one is replaced, and moves to lost.
	drivers, lost []*member
}

func newDeployment(plan *Plan) *deployment {
	return &deployment{plan: plan, id: node.RunID(strings.ToLower(rand.Text()[:10])), stopLease: func() {}}
}

func (d *deployment) members() []*member { return slices.Concat(d.nodes, d.lost, d.drivers) }

// parallel bounds the calls that are made to a platform or to agents at once.
const parallel = 32

// each calls do for every member, in parallel, and explains the first error.
func each(ctx context.Context, members []*member, doing string, do func(context.Context, int, *member) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallel)
	for i, m := range members {
		group.Go(func() error { return m.explain(ctx, doing, do(ctx, i, m)) })
	}
	return group.Wait()
}

// provision takes the lease, creates the nodes and starts their applications.
// Whether or not it succeeds, teardown must follow.
func (d *deployment) provision(ctx context.Context) (err error) {
	if d.authority, err = agent.NewAuthority(d.id); err != nil {
		return err
	}
	if err := d.lease(ctx); err != nil {
		return err
	}
	var wanted []*member
	for i := range d.plan.Instances {
		for _, spec := range d.plan.Instances[i].Nodes {
			wanted = append(wanted, &member{spec: spec, instance: &d.plan.Instances[i]})
		}
	}
	if d.nodes, err = d.create(ctx, wanted); err != nil {
		return err
	}
	return each(ctx, d.nodes, "starting the application", func(ctx context.Context, _ int, m *member) (err error) {
		m.ports, err = m.agent.Serve(ctx, agent.Application{
			Instance: m.instance.Instance, Role: m.spec.Role, Seed: d.plan.Study.Seed, Profile: d.plan.Study.Profile,
		})
		return err
	})
}

func (d *deployment) lease(ctx context.Context) error {
	var specs []node.Spec
	for _, demand := range d.plan.Demands(d.plan.FirstLoad()) {
		specs = append(specs, demand.Spec)
	}
	if err := d.plan.Platform.Lease(ctx, d.id, specs); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for tick := time.Tick(platform.LeaseTerm / 4); ; {
			select {
			case <-tick:
				// Three more tries come before the lease runs out, and a platform that is gone fails other calls.
				_ = d.plan.Platform.Lease(ctx, d.id, specs)
			case <-ctx.Done():
				return
			}
		}
	})
	d.stopLease = func() { cancel(); renewing.Wait() }
	return nil
}

// create makes members in parallel, and returns those that came to exist.
func (d *deployment) create(ctx context.Context, wanted []*member) ([]*member, error) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallel)
	for _, m := range wanted {
		group.Go(func() error {
			identity, err := d.authority.Identity(m.spec.Name)
			if err != nil {
				return err
			}
			if m.node, err = d.plan.Platform.Create(ctx, m.spec, identity); err != nil {
				return fmt.Errorf("creating %v: %w", m, err)
			}
			m.agent = d.authority.Connect(m.spec.Name, m.node.Dial)
			return nil
		})
	}
	err := group.Wait()
	return slices.DeleteFunc(wanted, func(m *member) bool { return m.agent == nil }), err
}

// prepare readies the data for a step, and adds drivers if its load needs more.
func (d *deployment) prepare(ctx context.Context, step record.StepPlan) error {
	var wanted []*member
	for n := len(d.drivers); n < d.plan.Drivers(step.Load); n++ {
		wanted = append(wanted, &member{spec: driverSpec(len(d.lost) + n + 1)})
	}
	added, err := d.create(ctx, wanted)
	if d.drivers = append(d.drivers, added...); err != nil {
		return err
	}
	return each(ctx, d.nodes, "loading data", func(ctx context.Context, _ int, m *member) error {
		return m.agent.Prepare(ctx, agent.Preparation{Step: step.Number, Load: step.Load})
	})
}

// arrive has every driver connect its share of a step's users.
func (d *deployment) arrive(ctx context.Context, step record.StepPlan) error {
	err := each(ctx, d.drivers, "connecting users", func(ctx context.Context, n int, m *member) error {
		assignment := agent.Assignment{Step: step.Number, Timing: step.Timing, Driver: n}
		if needs := d.plan.Instances[0].Workload.Needs(step.Load, step.Profile); !needs.Peak {
			assignment.Memory = needs.Drivers.Memory / node.Bytes(len(d.drivers))
		}
		for i, instance := range d.plan.Instances {
			assignment.Loads = append(assignment.Loads, agent.Load{
				Instance: instance.Instance, Endpoints: d.endpoints(instance.Name),
				Plan: driver.Plan{
					Step: step.Number, Seed: d.plan.Study.Seed, Profile: step.Profile, Load: step.Load,
					Path: step.Path, Timing: step.Timing, Rules: step.Rules[i], Share: driver.Share{Index: n, Of: len(d.drivers)},
				},
			})
		}
		return m.agent.Arrive(ctx, assignment)
	})
	// The driver only sees that it gets no answer. A dead node is the reason.
	for _, m := range d.nodes {
		if death := m.obituary(ctx); death != "" {
			return fmt.Errorf("while connecting users, %s", death)
		}
	}
	return err
}

func (d *deployment) endpoints(instance string) (endpoints []workload.Endpoint) {
	for _, m := range d.nodes {
		if m.instance.Name == instance {
			for _, service := range slices.Sorted(maps.Keys(m.ports)) {
				address := net.JoinHostPort(m.node.Address(), strconv.Itoa(m.ports[service]))
				endpoints = append(endpoints, workload.Endpoint{Role: m.spec.Role, Node: m.spec.Name, Service: service, Address: address})
			}
		}
	}
	return endpoints
}

// retire takes a driver out of service. The next step gets a new one.
func (d *deployment) retire(lost *member) {
	d.drivers = slices.DeleteFunc(d.drivers, func(m *member) bool { return m == lost })
	d.lost = append(d.lost, lost)
}

// teardown destroys all that the execution created, even after ctx has ended.
func (d *deployment) teardown(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Minute)
	defer cancel()
	d.stopLease()
	for _, m := range d.members() {
		m.agent.Close()
	}
	_, err := sweep(ctx, d.plan.Platform, func(r platform.Resource) bool { return r.Run == d.id })
	return err
}
