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

// meter takes each member's consumption at both ends of a window.
type meter struct {
	// early is closed to end the window before its time.
	early   chan struct{}
	running sync.WaitGroup
	usage   []record.Usage
}

// sampleTimeout is long enough for an agent that shares its CPU with an overloaded application.
const sampleTimeout = 5 * time.Second

func startMeter(ctx context.Context, members []*member, start time.Time, plan record.StepPlan) *meter {
	m := &meter{early: make(chan struct{}), usage: make([]record.Usage, len(members))}
	for i, member := range members {
		m.running.Go(func() {
			if m.usage[i] = m.read(ctx, member, start.Add(plan.Timing.Lead()), plan.Timing.Measure+plan.Timing.Overtime); member.spec.Role != node.Driver {
				m.usage[i].Instance = plan.Rules[member.instance].Instance
			}
		})
	}
	return m
}

// read returns the zero Usage if the member could not be sampled twice.
func (m *meter) read(ctx context.Context, member *member, opens time.Time, window time.Duration) record.Usage {
	var samples [2]agent.Sample
	for i, at := range []time.Time{opens, opens.Add(window)} {
		select {
		case <-time.After(time.Until(at)):
		case <-m.early:
		case <-ctx.Done():
		}
		ctx, cancel := context.WithTimeout(ctx, sampleTimeout)
		sample, err := member.agent.Sample(ctx)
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
	usage := record.Usage{
		Node: string(member.spec.Name), Role: string(member.spec.Role), Driver: member.spec.Role == node.Driver, Host: member.node.Describe().Host, Kernel: last.Boot,
		CPUs: float64(last.CPU-first.CPU) / float64(span), CPULimit: member.node.Describe().CPUs, Memory: int64(last.Memory),
	}
	if first.Waited != nil && last.Waited != nil {
		usage.Waiting = new(float64(max(0, *last.Waited-*first.Waited)) / float64(span))
	}
	return usage
}

// stop must be called at most once.
func (m *meter) stop() { close(m.early) }

func (m *meter) stopped() bool {
	select {
	case <-m.early:
		return true
	default:
		return false
	}
}

// wait returns the usage of the members that answered.
func (m *meter) wait() []record.Usage {
	m.running.Wait()
	return slices.DeleteFunc(slices.Clone(m.usage), func(u record.Usage) bool { return u.Node == "" })
}
