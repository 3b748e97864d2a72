package harness

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"sync"
	"time"

	"tilemark/internal/infra"
	"tilemark/internal/progress"
	"tilemark/internal/qos"
	"tilemark/internal/record"
	"tilemark/internal/result"
)

// measurement is a step under load.
type measurement struct {
	repeat   *repeat
	start    time.Time
	evidence qos.Evidence
	// indices gives each instance's place in the evidence.
	indices map[string]int
	pace    pace
	usage   *sampler
	lanes   *infra.Lanes
	// cut ends the window early, once.
	cut func()
	// joined holds the nodes that came under load, and unchanged why one could not come or go.
	joined    []record.Node
	unchanged error
}

// measure starts the drivers together, and keeps their records until all have stopped.
func (r *repeat) measure(ctx context.Context, plan record.StepPlan) (_ *measurement, err error) {
	writer, err := r.Folder.BeginStep(plan)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, writer.Close()) }()
	drivers := slices.Clone(r.deployment.drivers)
	m := &measurement{repeat: r, evidence: qos.NewEvidence(plan)}
	m.indices = map[string]int{}
	for i, rules := range plan.Rules {
		m.indices[rules.Instance] = i
	}
	if m.start, err = startTogether(ctx, drivers, plan.Number); err != nil {
		return nil, err
	}

	var background sync.WaitGroup
	defer background.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	inbox := make(chan news)
	for _, driver := range drivers {
		background.Go(func() { collect(ctx, driver, plan, len(drivers), inbox) })
	}
	counters, metered := r.startCounters(ctx, plan.Number, m.start, writer), r.meters.record(ctx, m.start)
	m.usage = startSampler(ctx, slices.Concat(r.deployment.nodes, drivers), m.start, plan)
	moving, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	lanes := r.deployment.startLanes(moving, plan, m.start)
	m.lanes = lanes
	closeLanes := sync.OnceFunc(lanes.Close)
	m.cut = sync.OnceFunc(func() {
		closeLanes()
		m.usage.stop()
		for _, driver := range drivers {
			// A driver that does not hear this runs its whole window, or is lost, and collect sees both.
			background.Go(func() { _ = driver.agent.Cut(ctx, plan.Number) })
		}
	})
	alarms := make(chan struct{}, 1)
	for _, n := range r.deployment.nodes {
		background.Go(func() { watch(ctx, n, alarms, giveUp) })
	}
	if plan.Timing.Overtime > 0 && plan.Infra != nil {
		background.Go(func() { endOvertime(ctx, lanes, m.start.Add(plan.Timing.Total()), alarms) })
	}
	changer := &changer{deployment: r.deployment, step: plan, ramp: m.start, watch: func(n *member) {
		background.Go(func() { watch(ctx, n, alarms, giveUp) })
		counters.add(n)
	}}
	changed := changer.begin(ctx, alarms)
	closing := time.AfterFunc(time.Until(m.start.Add(plan.Timing.Total()+plan.Timing.Overtime)), closeLanes)
	defer closing.Stop()
	if err = m.follow(ctx, len(drivers), inbox, alarms, writer); err != nil {
		cancel()
	}
	closeLanes()
	m.evidence.Power = metered(plan.Timing.Lead(), m.evidence.Window)
	m.unchanged = changed()
	m.evidence.Events, m.joined = changer.events, changer.joined
	m.evidence.Usage, m.evidence.Infra = m.usage.wait(), lanes.Wait()
	r.plan.redactPlaces(&m.evidence)
	err = cmp.Or(err, counters.stop())
	m.evidence.Moves = counters.moves
	return m, err
}

func (m *measurement) follow(ctx context.Context, drivers int, inbox <-chan news, alarms <-chan struct{}, writer *result.StepWriter) error {
	// Working out the status takes time in proportion to the instances.
	tick := time.NewTicker(max(500*time.Millisecond, time.Duration(len(m.indices))*5*time.Millisecond))
	defer tick.Stop()
	for m.show(); drivers > 0; {
		select {
		case n := <-inbox:
			if ctx.Err() != nil {
				return ctx.Err()
			}
			if n.err != nil {
				m.lose(n)
			} else if err := m.receive(n, writer); err != nil {
				return err
			}
			if n.err != nil || n.records.Done {
				drivers--
			}
		case <-alarms:
			m.cut()
		case <-tick.C:
			m.show()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// lose ends the window, which without one driver's load means nothing.
func (m *measurement) lose(n news) {
	e := &m.evidence
	e.Doubts = append(e.Doubts, "A driver was lost, and its records with it: "+m.repeat.plan.Redact(n.err.Error()))
	e.Window = max(e.Window, min(m.elapsed(), e.Plan.Timing.Measure))
	m.repeat.deployment.retire(n.driver)
	m.cut()
}

func (m *measurement) receive(n news, writer *result.StepWriter) error {
	e := &m.evidence
	e.Window = max(e.Window, n.records.Window)
	for at, second := range n.records.Seconds {
		n.records.Seconds[at].Files = nil
		for name, content := range second.Files {
			if err := writer.WriteFile(path.Dir(name), path.Base(name), content); err != nil {
				return err
			}
		}
		m.redact(second)
		i := m.indices[second.Instance]
		e.Add(i, second)
		m.pace.add(second, e.Plan.Rules[i])
		if m.repeat.Recorded != nil {
			m.repeat.Recorded(second)
		}
		if e.PassesDone() || e.Plan.Purpose != record.Fixed && qos.Doomed(e.Plan.Rules[i], e.Instances[i].Records, m.elapsed(), m.longest()) {
			m.cut()
		}
	}
	return writer.Append(n.records.Seconds...)
}

// longest returns how long the window may yet turn out to be.
func (m *measurement) longest() time.Duration {
	timing := m.evidence.Plan.Timing
	if timing.Passes > 0 {
		return timing.Measure // which holds all their operations, at the fastest pace
	}
	select {
	case <-m.lanes.Once():
		return max(timing.Measure, min(m.elapsed(), timing.Measure+timing.Overtime))
	default:
		return timing.Measure + timing.Overtime
	}
}

// elapsed returns how much of the window has passed.
func (m *measurement) elapsed() time.Duration {
	return max(0, time.Since(m.start)-m.evidence.Plan.Timing.Lead())
}

func (m *measurement) show() {
	e := &m.evidence
	status := progress.Status{Step: &e.Plan, Elapsed: max(0, time.Since(m.start))}
	switch timing := e.Plan.Timing; {
	case status.Elapsed >= timing.Total()+timing.Overtime || m.usage.stopped():
		status.Phase = progress.Draining
	case status.Elapsed >= timing.Lead():
		status.Phase = progress.Measuring
	case status.Elapsed >= timing.Ramp:
		status.Phase = progress.WarmingUp
	default:
		status.Phase = progress.Ramping
	}
	sources := 0
	for _, driver := range m.repeat.deployment.drivers {
		sources += len(driver.shares)
	}
	status.Throughput = m.pace.latest(sources)
	status.Operations = e.Operations()
	m.repeat.show(status)
}
