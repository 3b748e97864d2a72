package probe

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"slices"
	"sync"
	"time"

	"tilemark/internal/agent"
	"tilemark/internal/deploy"
	"tilemark/internal/host/machine"
	"tilemark/internal/host/telemetry"
	"tilemark/internal/platform"
	"tilemark/internal/record"
	"tilemark/internal/step"
)

// Counters stores, for every second, the counters of each node, driver and host, and what other programs did there.
type Counters struct {
	// UserService is true if a part of what is under test is the user's own, and runs in no node.
	UserService bool
}

// collectEvery is long, since a call costs an agent as much as many samples.
const collectEvery = 30 * time.Second

// counting is the counters of one step.
type counting struct {
	w     *step.Window
	scope telemetry.Scope
	// stopped is closed when the last counters are to be collected.
	stopped chan struct{}
	running sync.WaitGroup

	mu sync.Mutex
	// claimed holds the hosts that something reads.
	claimed map[string]bool
	// others holds the samples of other programs until the end of a step in short turns.
	others []record.Counters
	// unstored is the first error of the run folder.
	unstored error
}

// Start implements step.Probe.
func (p Counters) Start(ctx context.Context, w *step.Window) func() error {
	c := &counting{
		w: w, scope: telemetry.Scope{Run: w.Deployment.ID, UserService: p.UserService},
		stopped: make(chan struct{}), claimed: map[string]bool{},
	}
	// Drivers go first: they are the likeliest to see their host's links, and are never destroyed.
	members := slices.Concat(w.Deployment.Drivers(), w.Deployment.Nodes())
	for _, m := range members {
		c.count(ctx, m)
	}
	w.OnJoin(func(m *deploy.Member) { c.count(ctx, m) })
	w.OnMark(func(ctx context.Context, mark agent.Mark) {
		ctx, cancel := context.WithTimeout(ctx, deploy.SampleTimeout)
		defer cancel()
		_ = deploy.InParallel(ctx, members, func(ctx context.Context, _ int, m *deploy.Member) error {
			_ = m.Agent.Mark(ctx, mark) // a node that is gone fails its job
			return nil
		})
	})
	// A platform counts too seldom to tell one variant's short turns from another's.
	alone := w.Plan().Turns == nil
	if i := slices.IndexFunc(members, (*deploy.Member).IsGuest); i >= 0 && alone {
		c.pollHosts(ctx, members[i].Capabilities.Guest)
	}
	if w.WatchController {
		c.watchController(ctx)
	}
	if observer := w.Deployment.Capabilities.Observer; observer != nil && alone {
		c.running.Go(func() { c.observe(ctx, observer.Observe(w.Deployment.ID, w.Start)) })
	}
	return func() error {
		close(c.stopped)
		c.running.Wait()
		c.storeOthers()
		return c.unstored
	}
}

// count collects a member's counters, and its kernel's unless another member reads those.
func (c *counting) count(ctx context.Context, m *deploy.Member) {
	order := agent.Counting{
		Step: c.w.Plan().Number, Turns: c.w.Plan().Turns, Marked: c.w.Plan().JobInTurns(),
		Own: agent.Counted{Kind: record.OfNode, Name: string(m.Spec.Name)},
	}
	if m.IsDriver() {
		order.Own.Kind = record.OfDriver
	}
	if m.IsGuest() {
		order.Kernel = &agent.Counted{Kind: record.OfGuest, Name: order.Own.Name}
	} else if c.claim(m.Host()) {
		order.Kernel = &agent.Counted{Kind: record.OfHost, Name: m.Host()}
		order.Others = &agent.Watching{Scope: c.scope, Unless: telemetry.ProcessView()}
	}
	c.running.Go(func() {
		asking, cancel := context.WithTimeout(ctx, deploy.SampleTimeout)
		order.In = time.Until(c.w.Start)
		err := m.Agent.Count(asking, order)
		cancel()
		for have, last := 0, false; err == nil && !last; {
			last = !c.wait(ctx, collectEvery)
			if m.Gone() {
				return
			}
			asking, cancel := context.WithTimeout(ctx, deploy.SampleTimeout)
			counters, _ := m.Agent.Counters(asking, order.Step, have, last) // what did not come is asked for again
			cancel()
			have += len(counters)
			c.store(counters...)
		}
	})
}

// pollHosts has the platform of guests count each host that no agent does. Guests may come to any of them.
func (c *counting) pollHosts(ctx context.Context, guest platform.Guest) {
	wait := func(d time.Duration) bool { return c.wait(ctx, d) }
	for _, host := range c.w.Hosts {
		if c.claim(host.Name) {
			c.running.Go(func() {
				pollHost(ctx, guest, host, c.w.Start, wait, func(sample record.Counters) { c.store(sample) })
			})
		}
	}
}

// watchController has the controller watch its own machine. That covers the nodes and drivers there, in containers
// and guests too, and costs none of them any time. Agents watch the machines that it cannot see.
func (c *counting) watchController(ctx context.Context) {
	name, err := os.Hostname()
	if err != nil || telemetry.ProcessView() == "" {
		return // it has no /proc, and so no nodes or drivers either
	}
	scope := c.scope
	scope.MayHoldPlatform = !slices.ContainsFunc(c.w.Hosts, func(h record.Host) bool { return machine.IsThis(h.Name) })
	ctx, stop := context.WithCancel(ctx)
	c.running.Go(func() {
		<-c.stopped
		stop()
	})
	watcher := telemetry.NewWatcher("/", os.Getpid(), scope)
	c.running.Go(func() { watcher.Watch(ctx, name, c.w.Start, func(sample record.Counters) { c.store(sample) }) })
	if plan := c.w.Plan(); scope.UserService && plan.Turns != nil && !plan.JobInTurns() {
		c.running.Go(func() {
			share := serviceOutOfTurn(ctx, plan.Turns, plan.Timing, c.w.Start, watcher.ServiceTimes)
			c.w.Amend(func(account *record.Account) { account.ServiceOutOfTurn = share })
		})
	}
}

// observe collects what a platform counts and does by itself.
func (c *counting) observe(ctx context.Context, o platform.Observation) {
	var unseen error
	for last := false; !last; {
		last = !c.wait(ctx, collectEvery)
		asking, cancel := context.WithTimeout(ctx, platform.CallTimeout)
		var counters []record.Counters
		counters, unseen = o.Counters(asking) // what did not come is asked for again
		cancel()
		c.store(counters...)
	}
	asking, cancel := context.WithTimeout(ctx, platform.CallTimeout)
	defer cancel()
	moves, err := o.Moves(asking)
	c.w.Amend(func(account *record.Account) { account.Moves = moves })
	unseen = cmp.Or(err, unseen)
	if unseen != nil && ctx.Err() == nil {
		c.w.Out.Note(fmt.Sprintf("Step %d may lack some of the platform's own counters and moves: %v.",
			c.w.Plan().Number, unseen))
	}
}

// claim reports whether the caller is the first to offer to read a host.
func (c *counting) claim(host string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	taken := c.claimed[host]
	c.claimed[host] = true
	return !taken
}

// wait reports whether the step is still going after some time.
func (c *counting) wait(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-c.stopped:
	case <-ctx.Done():
	}
	return false
}

func (c *counting) store(counters ...record.Counters) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var now []record.Counters
	for _, sample := range counters {
		if sample.Kind == record.OfOthers && c.w.Plan().Turns != nil {
			c.others = append(c.others, sample)
		} else {
			now = append(now, sample)
		}
	}
	c.unstored = cmp.Or(c.unstored, c.w.Out.AppendCounters(now))
}

// storeOthers stores what other programs did beside short turns. They were watched by the wall clock, since they
// disturb all variants alike, so their samples are spread evenly over the step clock.
func (c *counting) storeOthers() {
	if len(c.others) == 0 {
		return
	}
	plan := c.w.Plan()
	from, length := 0.0, (plan.Timing.Lead() + c.w.Evidence.Window).Seconds()
	if plan.JobInTurns() { // its warm-up came before
		from, length = plan.Timing.Lead().Seconds(), c.w.Evidence.Window.Seconds()
	}
	pace := length / time.Since(c.w.Start).Seconds()
	for i, sample := range c.others {
		c.others[i].Ended = math.Round(1000*(from+sample.Ended*pace)) / 1000
		c.others[i].Seconds = record.Round(sample.Seconds * pace)
	}
	c.unstored = cmp.Or(c.unstored, c.w.Out.AppendCounters(c.others))
}
