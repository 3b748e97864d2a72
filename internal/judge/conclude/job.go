package conclude

import (
	"fmt"
	"slices"

	"tilemark/internal/judge/qos"
	"tilemark/internal/record"
)

// jobStep holds a job's figures to its limits, if it has any.
func jobStep(e qos.Evidence) record.Step {
	plan := e.Plan
	step := record.Step{
		Number: plan.Number, Purpose: plan.Purpose, RepeatID: plan.RepeatID,
		Job: plan.Job, Point: plan.Point, Scale: plan.Scale,
		Verdict: record.Pass, Metrics: slices.Clone(e.Figures), Seconds: e.Window.Seconds(), WarmupRates: e.WarmupRates,
	}
	step.Labels = slices.Clone(e.Labels)
	if plan.Warmup != nil && !qos.Steady(e.WarmupRates, plan.Warmup.Needed) {
		step.Labels = append(step.Labels, record.NotSteady)
	}
	for _, limit := range plan.Limits {
		judged := record.JobLimit{
			Percentile: limit.Percentile, Limit: record.ToMillis(limit.Within), Verdict: record.Pass,
		}
		m, measured := step.Metric(limit.Percentile.String())
		if !measured {
			step.Verdict = record.Invalid
			step.Reasons = []string{fmt.Sprintf("There is no %v to hold to its limit.", limit.Percentile)}
			break
		}
		judged.Measured = new(record.Millis(m.Value))
		if *judged.Measured > judged.Limit {
			step.Verdict, judged.Verdict = record.Fail, record.Fail
			step.Reasons = append(step.Reasons, fmt.Sprintf("The %v was %v, over its limit of %v.",
				limit.Percentile, *judged.Measured, judged.Limit))
		}
		step.Limits = append(step.Limits, judged)
	}
	invalidReasons := append(qos.InterferenceReasons(e, step.Verdict == record.Fail), qos.ConntrackReasons(e)...)
	if invalidReasons != nil {
		step.Verdict, step.Reasons = record.Invalid, invalidReasons
	}
	return step
}

// sweepOf identifies a step's sweep: the steps of one job and block size, among which the most throughput is sought.
func sweepOf(step record.Step) record.Subject {
	return record.Subject{Job: step.Job, Point: record.Point{BlockSize: step.BlockSize}}
}

// beyondLimit reports whether a failed step only shows where its sweep's limit lies, since another point passed.
func beyondLimit(step record.Step, steps []record.Step) bool {
	passedInSweep := func(other record.Step) bool {
		return sweepOf(other) == sweepOf(step) && other.Verdict == record.Pass
	}
	return step.Workers > 0 && step.Verdict == record.Fail && slices.ContainsFunc(steps, passedInSweep)
}

// showsLimit reports whether a point missed its limit, and not for want of CPU in its own tool.
func showsLimit(point record.Step) bool {
	return point.Verdict == record.Fail && !slices.Contains(point.Labels, record.WorkerBusy)
}

// sweepMetrics gives the most throughput within the limits, and each curve's knee.
func sweepMetrics(steps []record.Step) (metrics []record.Metric) {
	var all []record.Metric
	for _, step := range steps {
		all = append(all, step.Metrics...)
		throughput, _ := step.Metric(record.Throughput)
		sweep := sweepOf(step)
		points := slices.DeleteFunc(slices.Clone(steps), func(other record.Step) bool {
			return sweepOf(other) != sweep
		})
		if len(step.Limits) == 0 || len(points) < 2 || step.Verdict != record.Pass {
			continue
		}
		most := record.NewMetric(record.MaxThroughput, sweep, record.OpsPerSecond, record.Higher, throughput.Value)
		most.Headline = true
		most.AtLeast = !slices.ContainsFunc(points, showsLimit)
		if i := slices.IndexFunc(metrics, func(m record.Metric) bool { return m.Of == most.Of }); i < 0 {
			metrics = append(metrics, most)
		} else if most.Value > metrics[i].Value {
			metrics[i] = most
		}
	}
	for _, sweep := range record.Sweeps(all) {
		if knee, found := sweep.Knee(); found {
			latency := float64(knee.Latency)
			metrics = append(metrics,
				record.NewMetric(record.KneeThroughput, sweep.Of, record.OpsPerSecond, record.Higher, knee.Throughput),
				record.NewMetric(record.KneeLatency, sweep.Of, record.Milliseconds, record.Lower, latency))
		}
	}
	return metrics
}
