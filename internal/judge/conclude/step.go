// Package conclude draws a run's result from what was recorded. All of it is pure, so that "verify" can draw it again.
package conclude

import (
	"iter"
	"slices"
	"time"

	"tilemark/internal/judge/qos"
	"tilemark/internal/judge/score"
	"tilemark/internal/record"
)

// Step returns a step's result. earlier holds those before it in its repeat.
// It fails only if the counters cannot be read.
func Step(e qos.Evidence, counters iter.Seq2[record.Counters, error], earlier []record.Step) (record.Step, error) {
	from := e.Plan.Timing.Lead()
	if e.Plan.Job != "" {
		from = JobLead(e.Plan.Timing)
	}
	others := newInterference(from, e.Window)
	counted, err := means(others.extractFrom(counters), from, e.Window)
	turns := turnsOf(e, counted)
	if turns != nil {
		counted = slices.DeleteFunc(counted, func(c record.Counters) bool { return c.Kind == record.OfNodeOutOfTurn })
		e.Usage = usageInTurns(e.Usage, counted)
	}
	e.Others, e.Counted = others.byHost(), counted
	var step record.Step
	if e.Plan.Job == "" {
		e.Suspects = missedEarlier(earlier)
		step = qos.Judge(e)
		step.Metrics = append(step.Metrics, e.Figures...)
	} else {
		step = jobStep(e)
	}
	step.Started, step.Aborted, step.Moves = e.Started, e.Aborted, e.Moves
	step.Counters, step.Others, step.Turns = counted, e.Others, turns
	if e.Plan.Job == "" {
		step = withEarlier(Standing(earlier), step)
	}
	if others.sawAnotherRun {
		step.Labels = append(step.Labels, record.OtherRun)
	}
	step.Metrics = append(withoutOthers(step), cpuPerOperation(step)...)
	step.Bottleneck = bottleneck(step)
	step.Power, step.Idle = Power(e.Power), Power(e.Idle)
	if e.Power != nil && !e.Plan.Shared {
		withdrawOthersWatts(&step, e.Power.Names)
	}
	step.Metrics = append(step.Metrics, powerMetrics(step)...)
	return step, err
}

// JobLead returns when a job's window opens. A job without timing is measured from its start.
func JobLead(timing record.Timing) time.Duration {
	if timing.Measure == 0 {
		return 0
	}
	return timing.Lead()
}

// Standing returns the steps that count as evidence. One that a fault aborted is run again on resuming.
func Standing(steps []record.Step) []record.Step {
	return slices.DeleteFunc(slices.Clone(steps), func(s record.Step) bool { return !s.Stands() })
}

// Fixed returns the standing steps that are no part of a search.
func Fixed(steps []record.Step) []record.Step {
	return slices.DeleteFunc(Standing(steps), func(s record.Step) bool { return s.Purpose != record.Fixed })
}

// missedEarlier returns the operations that have missed a limit in the steps of a search so far.
func missedEarlier(earlier []record.Step) (missed []qos.Suspect) {
	for _, step := range earlier {
		if step.Purpose == record.Fixed || step.Verdict != record.Fail {
			continue
		}
		workloads := map[string]string{}
		for _, instance := range step.Instances {
			workloads[instance.Name] = instance.Workload
		}
		for _, op := range step.Operations {
			if op.Verdict == record.Fail {
				missed = append(missed, qos.Suspect{Workload: workloads[op.Instance], Operation: op.Name})
			}
		}
		missed = distinct(missed)
	}
	return missed
}

// withEarlier adds the figures that compare a step with earlier ones.
func withEarlier(earlier []record.Step, step record.Step) record.Step {
	if step.Tenancy == record.Together {
		step.Metrics = append(score.Tenants(earlier, step), step.Metrics...)
	}
	smallest := append(earlier, step)[0]
	efficiency, ok := score.Scaling(smallest, step)
	if ok && !CrowdedByDrivers(step) && UnlikeCPUs(smallest, step) == "" {
		metric := record.NewMetric(record.ScalingEfficiency, step.Subject(), record.Ratio, record.Higher, efficiency)
		metric.Headline = true
		step.Metrics = append(step.Metrics, metric)
	}
	return step
}

// CrowdedByDrivers reports whether drivers filled a host with CPU time that its nodes were to have.
// The step is then not of the size that it claims, so it has no scaling efficiency.
func CrowdedByDrivers(step record.Step) bool {
	for _, host := range step.Counters {
		all := host.Values[record.AllCPUs]
		if host.Kind != record.OfHost || all == 0 {
			continue
		}
		var drivers, used, promised float64
		for _, u := range step.Usage {
			if u.Host == host.Name && !u.Driver {
				drivers = driverCPUs(step, u)
				used += u.CPUs
				promised += u.CPULimit
			}
		}
		if drivers > 0 && promised+drivers > all && used+drivers >= fullShare*all {
			return true
		}
	}
	return false
}

// cpuPerOperation is absent where nodes came, went or gave no sample, since not all were counted for the whole window.
func cpuPerOperation(step record.Step) []record.Metric {
	var cpus float64
	for _, u := range step.Usage {
		if !u.Driver {
			cpus += u.CPUs
		}
	}
	throughput, _ := step.Metric(record.Throughput)
	unsampled := slices.ContainsFunc(step.Counters, func(c record.Counters) bool {
		return c.Kind == record.OfNode &&
			!slices.ContainsFunc(step.Usage, func(u record.Usage) bool { return u.Node == c.Name })
	})
	if unsampled || cpus == 0 || throughput.Value == 0 || len(step.Events) > 0 || step.Aborted {
		return nil
	}
	millis := 1000 * cpus / throughput.Value
	return []record.Metric{
		record.NewMetric(record.CPUPerOperation, step.Subject(), record.Milliseconds, record.Lower, millis),
	}
}
