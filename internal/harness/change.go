package harness

import (
	"context"
	"fmt"
	"slices"
	"time"

	"tilemark/internal/agent"
	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/record"
	"tilemark/internal/study"
)

// changer has nodes join, leave or die under load. While it is at work, it alone touches the deployment's nodes.
type changer struct {
	*deployment
	step record.StepPlan
	ramp time.Time
	// watch is told of each node that joins.
	watch func(*member)

	events []record.Event
	joined []record.Node
	// over is closed once the load has stopped. A change under way is then finished, but no other begun.
	over chan struct{}
}

// begin returns a function that waits for the changer. If a change fails, an alarm ends the window.
func (c *changer) begin(ctx context.Context, alarms chan<- struct{}) (wait func() error) {
	c.over = make(chan struct{})
	done := make(chan error, 1)
	go func() {
		err := c.work(ctx)
		if err != nil {
			raise(alarms)
		}
		done <- err
	}()
	return func() error {
		close(c.over)
		return <-done
	}
}

// until waits for a time after the start of the window, and reports whether that is still open.
func (c *changer) until(ctx context.Context, offset time.Duration) bool {
	select {
	case <-c.over:
		return false
	default:
	}
	select {
	case <-time.After(time.Until(c.ramp.Add(c.step.Timing.Lead() + offset))):
		return ctx.Err() == nil && c.elapsed() < c.step.Timing.Measure
	case <-c.over:
	case <-ctx.Done():
	}
	return false
}

func (c *changer) elapsed() time.Duration { return time.Since(c.ramp) - c.step.Timing.Lead() }

func (c *changer) work(ctx context.Context) error {
	switch elastic := c.plan.Study.Elastic; {
	case c.step.Change == nil:
	case elastic == nil:
		victim := c.nodes[slices.IndexFunc(c.nodes, func(m *member) bool { return string(m.spec.Name) == c.step.Change.Destroys })]
		if !c.until(ctx, c.plan.failoverAt()) {
			break
		}
		return c.fail(ctx, victim)
	case elastic.Rule != nil:
		return c.followRule(ctx, *elastic.Rule)
	default:
		for _, resize := range elastic.Schedule {
			if !c.until(ctx, resize.At) {
				break
			}
			if err := c.resize(ctx, resize.Count); err != nil {
				return err
			}
		}
	}
	return nil
}

// fail evicts or destroys a node. Recovery counts from the event's start, so no work of ours may delay the failure.
func (c *changer) fail(ctx context.Context, victim *member) error {
	victim.dismissed.Store(true)
	if victim.spec.Replica {
		return c.timed(record.Evicted, victim, func() error { return c.evict(ctx, victim) })
	}
	c.keepLogs(ctx, []*member{victim})
	return c.timed(record.Destroyed, victim, func() error { return c.destroy(ctx, []*member{victim}) })
}

func (c *changer) timed(kind record.EventKind, m *member, change func() error) error {
	began := time.Now()
	if err := change(); err != nil {
		return fmt.Errorf("the %s of %v failed: %w", kind, m, err)
	}
	c.events = append(c.events, record.Event{Kind: kind, Node: string(m.spec.Name), At: began.Sub(c.ramp).Seconds(), Seconds: time.Since(began).Seconds()})
	return nil
}

// present returns the nodes of the changing role, the earliest first.
func (c *changer) present() []*member {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(m *member) bool { return m.spec.Role != c.plan.changing })
}

// resize changes one node at a time. The last to come is the first to go.
func (c *changer) resize(ctx context.Context, count int) (err error) {
	planned := slices.DeleteFunc(slices.Clone(c.instances[0].nodes), func(n node.Demand) bool { return n.Spec.Role != c.plan.changing })
	for present := c.present(); err == nil && len(present) != count && c.until(ctx, 0); present = c.present() {
		last := present[len(present)-1]
		if len(present) > count {
			err = c.timed(record.Left, last, func() error { return c.leave(ctx, last) })
			continue
		}
		newcomer := &member{spec: planned[len(present)].Spec, owner: last.owner, deployed: last.deployed}
		err = c.timed(record.Joined, newcomer, func() error { return c.join(ctx, newcomer) })
	}
	return err
}

func (c *changer) join(ctx context.Context, m *member) error {
	added, err := c.add(ctx, []*member{m})
	if err != nil {
		return err
	}
	c.watch(m)
	c.joined = append(c.joined, m.node.Describe())
	servers := c.serversIn(added)
	for _, s := range servers {
		if s.index == 0 { // the first sets a tier up, which its replacement must not do again
			s.index = s.role.most
		}
	}
	if err := c.serve(ctx, servers, c.step); err != nil {
		return err
	}
	if err := c.eachServer(ctx, servers, "joining", assign(agent.Follow, c.step)); err != nil {
		return err
	}
	return c.rewire(ctx)
}

// A server that leaves has some time for its last requests, and then to answer the polls that still wait.
const lastRequests, lastPolls = 2500 * time.Millisecond, 500 * time.Millisecond

func (c *changer) leave(ctx context.Context, m *member) error {
	m.dismissed.Store(true)
	if err := c.rewire(ctx); err != nil {
		return err
	}
	c.until(ctx, c.elapsed()+lastRequests)
	if err := c.eachServer(ctx, c.serversIn([]*member{m}), "leaving", assign(agent.Rest, c.step)); err != nil {
		return err
	}
	c.until(ctx, c.elapsed()+lastPolls)
	return c.remove(ctx, []*member{m})
}

// evict has a server leave in the time that its platform gives it, and the platform's replacement join.
func (c *changer) evict(ctx context.Context, m *member) error {
	if err := m.node.(platform.Evictable).Evict(ctx); err != nil {
		return err
	}
	if err := c.leave(ctx, m); err != nil {
		return err
	}
	return c.join(ctx, &member{spec: m.spec, owner: m.owner, deployed: m.deployed})
}

func (c *changer) rewire(ctx context.Context) error {
	stage := c.instances[0].unit.roles[c.plan.changing].tier.Stage
	next := slices.DeleteFunc(slices.Clone(c.servers), func(s *server) bool { return s.role.tier.Stage != stage+1 })
	return c.eachServer(ctx, next, "telling it of its servers", func(ctx context.Context, s *server) error {
		return s.agent.Rewire(ctx, agent.Rewiring{Server: s.name, Peers: c.peersOf(s)})
	})
}

func (c *changer) followRule(ctx context.Context, rule study.CPURule) error {
	for c.until(ctx, 0) {
		present := c.present()
		busy, known := c.busy(ctx, present, rule.Every)
		count := len(present)
		switch {
		case !known:
			continue
		case busy > float64(rule.Above)*float64(count) && count < rule.Most:
			count++
		case busy < float64(rule.Below)*float64(count-1) && count > c.step.Change.Nodes:
			count--
		}
		if err := c.resize(ctx, count); err != nil {
			return err
		}
	}
	return nil
}

// busy watches nodes for a time, and returns how many nodes' worth of CPU they used.
func (c *changer) busy(ctx context.Context, nodes []*member, period time.Duration) (sum float64, known bool) {
	s := &sampler{early: c.over}
	usage, start := make([]record.Usage, len(nodes)), time.Now()
	_ = together(ctx, nodes, func(ctx context.Context, i int, n *member) error { // a node that does not answer has no usage
		usage[i] = s.read(ctx, n, start, period)
		return nil
	})
	known = c.until(ctx, start.Add(period).Sub(c.ramp)-c.step.Timing.Lead())
	for i, u := range usage {
		sum, known = sum+u.CPUs/float64(nodes[i].spec.CPUs), known && u.Node != ""
	}
	return sum, known
}
