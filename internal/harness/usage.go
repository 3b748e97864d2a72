package harness

import (
	"context"
	"slices"
	"sync"
	"time"

	"tilemark/internal/agent"
	"tilemark/internal/node"
	"tilemark/internal/record"
)

// sampler takes each member's consumption at both ends of a window.
type sampler struct {
	// early is closed to end the window before its time.
	early   chan struct{}
	running sync.WaitGroup
	usage   []record.Usage
}

// sampleTimeout is long enough for an agent that shares its CPU with an overloaded application.
const sampleTimeout = 5 * time.Second

func startSampler(ctx context.Context, members []*member, start time.Time, plan record.StepPlan) *sampler {
	s := &sampler{early: make(chan struct{}), usage: make([]record.Usage, len(members))}
	for i, m := range members {
		s.running.Go(func() {
			if s.usage[i] = s.read(ctx, m, start.Add(plan.Timing.Lead()), plan.Timing.Measure+plan.Timing.Overtime); m.spec.Role != node.Driver {
				s.usage[i].Instance = plan.Rules[m.instance].Instance
			}
		})
	}
	return s
}

// read returns the zero Usage if the member could not be sampled twice.
func (s *sampler) read(ctx context.Context, m *member, opens time.Time, window time.Duration) record.Usage {
	var samples [2]agent.Sample
	for i, at := range []time.Time{opens, opens.Add(window)} {
		select {
		case <-time.After(time.Until(at)):
		case <-s.early:
		case <-ctx.Done():
		}
		ctx, cancel := context.WithTimeout(ctx, sampleTimeout)
		sample, err := m.agent.Sample(ctx)
		if cancel(); err != nil {
			return record.Usage{}
		}
		samples[i] = sample
	}
	first, last := samples[0], samples[1]
	span := last.Uptime - first.Uptime
	if span < min(window/2, time.Second) {
		return record.Usage{}
	}
	described := m.node.Describe()
	usage := record.Usage{
		Node: string(m.spec.Name), Role: string(m.spec.Role), Driver: m.spec.Role == node.Driver, Host: described.Host, Boot: last.Boot,
		CPUs: float64(last.CPU-first.CPU) / float64(span), CPULimit: described.CPUs, Placement: described.Placement,
		Memory: int64(last.Memory),
	}
	if first.Waited != nil && last.Waited != nil {
		usage.Waiting = new(float64(max(0, *last.Waited-*first.Waited)) / float64(span))
	}
	return usage
}

// stop must be called at most once.
func (s *sampler) stop() { close(s.early) }

func (s *sampler) stopped() bool {
	select {
	case <-s.early:
		return true
	default:
		return false
	}
}

// wait returns the usage of the members that answered.
func (s *sampler) wait() []record.Usage {
	s.running.Wait()
	return slices.DeleteFunc(slices.Clone(s.usage), func(u record.Usage) bool { return u.Node == "" })
}
