package harness

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"tilemark/internal/agent"
	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/record"
)

// deployment is the nodes and drivers of one execution.
type deployment struct {
	plan      *Plan
	id        node.RunID
	authority *agent.Authority
	// stopLease ends the renewal of the lease, and waits for that.
	stopLease func()

	// instances are those of the present step, and nodes theirs.
	instances []instance
	nodes     []*member
	servers   []*server
	// heldAtLimit is how many nodes there were when a limit of the setup was last met.
	heldAtLimit int
	// secret is known to the nodes and drivers alone.
	secret string
	// infraKinds is nil until the platform has been asked which it can do.
	infraKinds []record.InfraKind
	// logs holds those of the nodes that have been removed, and files what their services left, by node and name.
	logs  map[node.Name][]byte
	files map[[2]string][]byte
	// versions holds those of the services.
	versions map[string]string
	mu       sync.Mutex
	// drivers are those at work. A lost one is replaced, and moves to lost.
	drivers, lost []*member
}

func newDeployment(plan *Plan) *deployment {
	return &deployment{
		plan: plan, id: node.RunID(strings.ToLower(rand.Text()[:10])), secret: rand.Text(), stopLease: func() {},
		logs: map[node.Name][]byte{}, files: map[[2]string][]byte{}, versions: map[string]string{},
	}
}

func (d *deployment) members() []*member { return slices.Concat(d.nodes, d.lost, d.drivers) }

// parallel bounds the calls that are made to a platform or to agents at once.
const parallel = 32

// together calls do for every member, in parallel, and returns the first error.
func together(ctx context.Context, members []*member, do func(context.Context, int, *member) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallel)
	for i, m := range members {
		group.Go(func() error { return do(ctx, i, m) })
	}
	return group.Wait()
}

// each is together for calls to agents. It explains the error.
func each(ctx context.Context, members []*member, doing string, do func(context.Context, int, *member) error) error {
	return together(ctx, members, func(ctx context.Context, i int, m *member) error { return m.explain(ctx, doing, do(ctx, i, m)) })
}

// open makes the run's keys and takes its lease. Whether or not it succeeds, teardown must follow.
func (d *deployment) open(ctx context.Context) (err error) {
	if d.authority, err = agent.NewAuthority(d.id); err != nil {
		return err
	}
	// Guests have one template, which must also do for the tenants that come later.
	flavour := platform.FlavourOf(d.plan.Demands(d.plan.KnownLevel()))
	var specs []node.Spec
	for _, demand := range d.plan.Demands(d.plan.FirstLevel()) {
		if demand.Spec.Role != node.Driver {
			demand.Spec.Flavour = flavour
		}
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
				ctx, cancel := context.WithTimeout(ctx, platform.LeaseTerm/8)
				_ = d.plan.Platform.Lease(ctx, d.id, nil)
				cancel()
			case <-ctx.Done():
				return
			}
		}
	})
	d.stopLease = func() { cancel(); renewing.Wait() }
	return nil
}

// create makes members in parallel, and returns those that came to exist. After a limit of the setup it starts no more,
// and lets those under way finish, so that their number shows the room that there is.
func (d *deployment) create(ctx context.Context, wanted []*member) ([]*member, error) {
	var limit atomic.Pointer[error]
	err := together(ctx, wanted, func(ctx context.Context, _ int, m *member) error {
		if limit.Load() != nil {
			return nil
		}
		err := d.createOne(ctx, m)
		if onlyLimit(err) != nil {
			limit.CompareAndSwap(nil, &err)
			return nil
		}
		return err
	})
	if met := limit.Load(); err == nil && met != nil {
		err = *met
	}
	return slices.DeleteFunc(wanted, func(m *member) bool { return m.agent == nil }), err
}

// createAttempts bounds how often a node is made whose creation something else has cut short.
const createAttempts = 3

func (d *deployment) createOne(ctx context.Context, m *member) error {
	identity, err := d.authority.Identity(m.spec.Name)
	if err != nil {
		return err
	}
	for attempt := 1; ; attempt++ {
		m.node, err = d.plan.Platform.Create(ctx, m.spec, identity)
		// A clone is timed, so its lane starts the whole operation again.
		if !errors.Is(err, platform.ErrUnseen) || m.clone || attempt == createAttempts {
			break
		}
	}
	if err != nil {
		return fmt.Errorf("creating %v: %w", m, err)
	}
	m.agent = d.authority.Connect(m.spec.Name, m.node.Dial)
	return nil
}

// retire takes a driver out of service. The next step gets a new one.
func (d *deployment) retire(lost *member) {
	d.drivers = slices.DeleteFunc(d.drivers, func(m *member) bool { return m == lost })
	d.lost = append(d.lost, lost)
}

// teardown destroys all that the execution created, even after ctx has ended.
func (d *deployment) teardown(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Minute+time.Duration(len(d.members()))*10*time.Second)
	defer cancel()
	_ = abandonableDo(ctx, func() error { // a platform that hangs here fails the calls below too
		d.stopLease()
		return nil
	})
	for _, m := range d.members() {
		m.agent.Close()
	}
	tested := d.plan.Platform
	resources, unlisted := abandonable(ctx, func() ([]platform.Resource, error) { return tested.List(ctx) })
	if unlisted != nil {
		unlisted = fmt.Errorf("could not look for what is left of run %s: %w", d.id, unlisted)
	}
	own := slices.DeleteFunc(resources, func(r platform.Resource) bool { return r.Run != d.id })
	err := abandonableDo(ctx, func() error {
		_, err := platform.DestroyAll(ctx, tested, own)
		return err
	})
	if errors.Is(err, errAbandoned) {
		err = fmt.Errorf("removing what is left of run %s: %w", d.id, err)
	}
	return errors.Join(unlisted, err)
}
