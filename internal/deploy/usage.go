package deploy

import (
	"context"
	"time"

	"tilemark/internal/agent"
	"tilemark/internal/record"
)

// SampleTimeout is long enough for an agent that shares its CPU with an overloaded application.
const SampleTimeout = 5 * time.Second

// Usage samples what a member consumes from a moment on, for some time or until early is closed.
// It returns false if the member could not be sampled twice.
func (m *Member) Usage(
	ctx context.Context, from time.Time, length time.Duration, early <-chan struct{},
) (record.Usage, bool) {
	var samples [2]agent.Sample
	for i, at := range []time.Time{from, from.Add(length)} {
		select {
		case <-time.After(time.Until(at)):
		case <-early:
		case <-ctx.Done():
		}
		ctx, cancel := context.WithTimeout(ctx, SampleTimeout)
		sample, err := m.Agent.Sample(ctx)
		cancel()
		if err != nil {
			return record.Usage{}, false
		}
		samples[i] = sample
	}
	first, last := samples[0], samples[1]
	span := last.Uptime - first.Uptime
	if span < min(length/2, time.Second) {
		return record.Usage{}, false
	}
	described := m.Node.Describe()
	usage := record.Usage{
		Node: string(m.Spec.Name), Role: string(m.Spec.Role), Driver: m.IsDriver(),
		Host: described.Host, Boot: last.Boot, Placement: described.Placement,
		CPUs: float64(last.CPU-first.CPU) / float64(span), CPULimit: described.CPUs, Memory: int64(last.Memory),
	}
	if first.Waited != nil && last.Waited != nil {
		usage.Waiting = new(float64(max(0, *last.Waited-*first.Waited)) / float64(span))
	}
	return usage, true
}
