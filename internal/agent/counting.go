package agent

import (
	"context"
	"maps"
	"os"
	"sync"
	"time"

	"tilemark/internal/host/telemetry"
	"tilemark/internal/record"
	"tilemark/internal/support/child"
)

// counting is an agent's counters in the present step.
type counting struct {
	mu      sync.Mutex
	step    int
	ramp    time.Time
	sampled time.Time
	// turns is nil unless the step takes short ones. stretch is what the time since the last sample is.
	turns    *record.Interleaving
	stretch  Stretch
	timer    *time.Timer
	samplers []namedSampler
	// stopWatching ends the watch on other programs, and waits for its last sample. It is nil without one.
	stopWatching func()
	// kept holds the counters that the controller has not yet confirmed. forgotten counts those that came before.
	kept      []record.Counters
	forgotten int
}

type namedSampler struct {
	Counted
	*telemetry.Sampler
}

func (a *agent) count(_ context.Context, order Counting) (none, error) {
	c := &a.counting
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.step == order.Step {
		return none{}, nil
	}
	c.end()
	c.step = order.Step
	c.ramp = time.Now().Add(order.In)
	c.turns, c.stretch = order.Turns, Own
	c.kept, c.forgotten = nil, 0
	ownNetwork := a.identity.FirstPort != 0 && !a.identity.HostNetwork
	c.samplers = []namedSampler{{order.Own, telemetry.Node("/", os.Getpid(), ownNetwork, child.Started)}}
	if order.Kernel != nil {
		c.samplers = append(c.samplers, namedSampler{*order.Kernel, telemetry.Kernel("/")})
	}
	if order.Others != nil && telemetry.SeesHost() && telemetry.ProcessView() != order.Others.Unless {
		c.watch(order.Kernel.Name, order.Others.Scope)
	}
	if order.Marked {
		return none{}, nil
	}
	c.timer = time.AfterFunc(order.In, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.step == order.Step && c.samplers != nil {
			c.sample()
			var next time.Duration
			next, c.stretch = NextSample(c.turns, time.Since(c.ramp))
			c.timer.Reset(time.Until(c.ramp.Add(next)))
		}
	})
	return none{}, nil
}

// watch gathers its samples apart from the others, so that stopping it needs no lock that the caller holds.
func (c *counting) watch(host string, scope telemetry.Scope) {
	ctx, cancel := context.WithCancel(context.Background())
	var samples []record.Counters
	var watching sync.WaitGroup
	ramp := c.ramp
	watching.Go(func() {
		keep := func(sample record.Counters) { samples = append(samples, sample) }
		telemetry.NewWatcher("/", os.Getpid(), scope).Watch(ctx, host, ramp, keep)
	})
	c.stopWatching = func() {
		cancel()
		watching.Wait()
		c.kept = append(c.kept, samples...)
	}
}

// mark takes a sample at the controller's word.
func (a *agent) mark(_ context.Context, m Mark) (none, error) {
	c := &a.counting
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.step == m.Step {
		c.keep(m.Ended, m.At)
	}
	return none{}, nil
}

// sample takes the one that is due by the clock.
func (c *counting) sample() {
	wall := time.Since(c.ramp)
	if _, resumed := c.turns.LoadAtWall(wall); c.stretch == OutOfTurn && resumed {
		c.stretch = Between // the sample is so late that it has some of the variant's own load
	}
	c.keep(c.stretch, c.turns.StepAtWall(wall))
}

// keep takes a sample at some time of the step clock, and keeps what is of use in a stretch of its kind.
func (c *counting) keep(ended Stretch, step time.Duration) {
	c.sampled = time.Now()
	at := float64(step.Milliseconds()) / 1000
	for _, s := range c.samplers {
		values, seconds := s.Sample(c.sampled)
		counters := record.Counters{Kind: s.Kind, Name: s.Name, Ended: at, Seconds: seconds, Values: values}
		switch {
		case len(values) == 0:
		case ended == Own:
			c.kept = append(c.kept, counters)
		case ended == OutOfTurn && s.Kind == record.OfNode:
			maps.DeleteFunc(values, func(counter record.Counter, _ float64) bool {
				return counter != record.BusyCPUs && counter != record.DiskWriteBytes
			})
			counters.Kind = record.OfNodeOutOfTurn
			c.kept = append(c.kept, counters)
		}
	}
}

func (c *counting) end() {
	if c.stopWatching != nil {
		c.stopWatching()
		c.stopWatching = nil
	}
	for _, s := range c.samplers {
		s.Close()
	}
	c.samplers = nil
	if c.timer != nil {
		c.timer.Stop()
	}
}

func (a *agent) counted(_ context.Context, asked counterCollection) ([]record.Counters, error) {
	c := &a.counting
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.step != asked.Step {
		return nil, nil
	}
	if asked.Last {
		if c.turns == nil && time.Since(c.sampled) > time.Second/2 {
			c.sample()
		}
		c.end()
	}
	confirmed := min(max(0, asked.After-c.forgotten), len(c.kept))
	c.kept = c.kept[confirmed:]
	c.forgotten += confirmed
	return c.kept, nil
}

func (*agent) disclose(context.Context, none) (record.System, error) {
	return telemetry.Disclose("/"), nil
}
