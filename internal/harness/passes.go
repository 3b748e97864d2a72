package harness

import (
	"context"
	"slices"
	"time"

	"tilemark/internal/platform"
	"tilemark/internal/record"
)

// pass returns nil unless the workload's steps last whole passes.
func (p *Plan) pass() *record.PassLength {
	if len(p.units) == 0 {
		return nil
	}
	return p.units[0].description.Pass
}

// TimingOf returns that of a step of users.
func (p *Plan) TimingOf(purpose record.Purpose) record.Timing {
	timing := p.Study.Timing.Timing
	if purpose != record.Probe && p.Search != nil {
		timing.Measure = p.Study.Timing.Confirm
	}
	if pass := p.pass(); pass != nil {
		return pass.Over(timing)
	}
	return timing
}

// usualLength returns about how long a step's load lasts.
func (p *Plan) usualLength(purpose record.Purpose) time.Duration {
	timing := p.TimingOf(purpose)
	if pass := p.pass(); pass != nil {
		return time.Duration(timing.Passes+1) * pass.Usual
	}
	return timing.Total()
}

// startUp returns the time since the first of the nodes was powered on, or 0 unless this step created them all.
// A guest counts from the start of its kernel, and any other node from that of its agent.
func (d *deployment) startUp(ctx context.Context, step record.StepPlan) (time.Duration, error) {
	if step.Timing.Passes == 0 || slices.ContainsFunc(d.nodes, func(m *member) bool { return m.deployed != step.Number }) {
		return 0, nil
	}
	usable, ages := time.Now(), make([]time.Duration, len(d.nodes))
	err := each(ctx, d.nodes, "asking when it started", func(ctx context.Context, i int, m *member) error {
		sample, err := m.agent.Sample(ctx)
		if _, guest := m.node.(platform.Guest); guest {
			sample.Uptime = max(sample.Uptime, sample.KernelUptime)
		}
		ages[i] = sample.Uptime - time.Since(usable)
		return err
	})
	return slices.Max(ages), err
}
