package harness

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"tilemark/internal/agent"
	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/record"
	"tilemark/internal/result"
	"tilemark/internal/telemetry"
)

// counters has agents count through a step, and stores what they counted. An agent that does not answer has no counters.
type counters struct {
	*repeat
	// ctx bounds the step, and over is closed at its end.
	ctx    context.Context //nolint:containedctx // it lives for one call of measure
	over   chan struct{}
	step   int
	ramp   time.Time
	writer *result.StepWriter

	running sync.WaitGroup
	mu      sync.Mutex
	// read holds the hosts that some member reads.
	read map[string]bool
	err  error
	// moves holds those that the platform made, once the counters have stopped. unseen is why some of its news may be missing.
	moves  []record.Move
	unseen error
}

// collectEvery is seldom, since a call costs an agent as much as many samples.
const collectEvery = 30 * time.Second

func (r *repeat) startCounters(ctx context.Context, step int, ramp time.Time, writer *result.StepWriter) *counters {
	c := &counters{repeat: r, ctx: ctx, over: make(chan struct{}), step: step, ramp: ramp, writer: writer, read: map[string]bool{}}
	// Drivers go first: they are the likeliest to see their host's links, and are never destroyed.
	members := slices.Concat(r.deployment.drivers, r.deployment.nodes)
	for _, m := range members {
		c.add(m)
	}
	c.pollHosts(members)
	c.watchOthers()
	if observer, ok := r.plan.tested.(platform.Observer); ok {
		c.running.Go(func() { c.observe(observer.Observe(r.deployment.id, ramp)) })
	}
	return c
}

// pollHosts has the platform of guests count each host that no agent does. Guests may come to any of them.
func (c *counters) pollHosts(members []*member) {
	for _, m := range members {
		guest, ok := m.node.(platform.Guest)
		for _, host := range c.hosts {
			if !ok || !c.claim(host.Name) {
				continue
			}
			c.running.Go(func() {
				pollHost(c.ctx, guest, host, c.ramp, c.wait, func(sample record.Counters) {
					sample.Name = c.plan.Redact(sample.Name)
					c.store(sample)
				})
			})
		}
	}
}

// claim reports whether the caller is the first to offer to read a host.
func (c *counters) claim(host string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	taken := c.read[host]
	c.read[host] = true
	return !taken
}

func (c *counters) add(m *member) {
	order := agent.Counting{Step: c.step, Own: agent.Counted{Kind: record.OfNode, Name: string(m.spec.Name)}}
	if m.spec.Role == node.Driver {
		order.Own.Kind = record.OfDriver
	}
	if _, guest := m.node.(platform.Guest); guest {
		order.Kernel = &agent.Counted{Kind: record.OfGuest, Name: order.Own.Name}
	} else if c.claim(m.node.Describe().Host) {
		order.Kernel = &agent.Counted{Kind: record.OfHost, Name: c.plan.Redact(m.node.Describe().Host)}
		order.Others = &agent.Watching{Scope: c.scope(), Unless: telemetry.ProcessView()}
	}
	c.running.Go(func() {
		ctx, cancel := context.WithTimeout(c.ctx, sampleTimeout)
		order.In = time.Until(c.ramp)
		err := m.agent.Count(ctx, order)
		cancel()
		for have, last := 0, false; err == nil && !last; {
			if last = !c.wait(collectEvery); m.dismissed.Load() || m.silent.Load() {
				return
			}
			ctx, cancel := context.WithTimeout(c.ctx, sampleTimeout)
			news, _ := m.agent.Counters(ctx, c.step, have, last) // what did not come is asked for again
			cancel()
			have += len(news)
			c.store(news...)
		}
	})
}

// wait reports whether the step is still going after some time.
func (c *counters) wait(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-c.over:
	case <-c.ctx.Done():
	}
	return false
}

// observe collects what a platform counts and does by itself.
func (c *counters) observe(o platform.Observation) {
	for last := false; !last; {
		last = !c.wait(collectEvery)
		ctx, cancel := context.WithTimeout(c.ctx, platform.Silence)
		news, err := o.Counters(ctx) // what did not come is asked for again
		cancel()
		for i := range news {
			news[i].Name = c.plan.Redact(news[i].Name)
		}
		c.store(news...)
		c.unseen = err
	}
	ctx, cancel := context.WithTimeout(c.ctx, platform.Silence)
	defer cancel()
	moves, err := o.Moves(ctx)
	for _, move := range moves {
		move.From.Host, move.To.Host = c.plan.Redact(move.From.Host), c.plan.Redact(move.To.Host)
		c.moves = append(c.moves, move)
	}
	c.unseen = cmp.Or(err, c.unseen)
}

func (c *counters) store(news ...record.Counters) {
	err := c.writer.AppendCounters(news...)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.err = cmp.Or(c.err, err)
}

// stop collects the rest. Its error is the run folder's.
func (c *counters) stop() error {
	close(c.over)
	c.running.Wait()
	if c.unseen != nil && c.ctx.Err() == nil {
		c.note(fmt.Sprintf("Step %d may lack some of the platform's own counters and moves: %v.", c.step, c.unseen))
	}
	return c.err
}
