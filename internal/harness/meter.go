package harness

import (
	"context"
	"slices"
	"sync"
	"time"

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

func startMeter(ctx context.Context, members []*member, opens time.Time, window time.Duration) *meter {
	m := &meter{early: make(chan struct{}), usage: make([]record.Usage, len(members))}
	for i, member := range members {
		m.running.Go(func() { m.usage[i] = m.read(ctx, member, opens, window) })
	}
	return m
}

// read returns the zero Usage if the member could not be sampled twice.
func (m *meter) read(ctx context.Context, member *member, opens time.Time, window time.Duration) record.Usage {
	var uptime, cpu [2]time.Duration
	var memory node.Bytes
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
		uptime[i], cpu[i], memory = sample.Uptime, sample.CPU, sample.Memory
	}
	if uptime[1]-uptime[0] < min(window/2, time.Second) {
		return record.Usage{}
	}
	return record.Usage{
		Node: string(member.spec.Name), Driver: member.spec.Role == node.Driver,
		CPUs: float64(cpu[1]-cpu[0]) / float64(uptime[1]-uptime[0]), CPULimit: member.node.Describe().CPUs, Memory: int64(memory),
	}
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
