package qos

import (
	"cmp"
	"time"

	"tilemark/internal/judge/score"
	"tilemark/internal/record"
)

// result returns the figures of one instance.
func (c check) result(operations []record.Operation, verdict record.Verdict) record.InstanceResult {
	result := record.InstanceResult{Name: c.rules.Instance, Part: c.rules.Part, Verdict: verdict}
	if c.plan.Timing.Passes > 0 {
		return result // passes fill no one stretch of time, so they have no rate
	}
	result.Throughput = c.throughput(operations)
	if ratio, ok := score.Ratio(c.rules, c.records.Tallies); ok && (c.rules.Tile == 0 || c.rules.Fraction > 0) {
		result.Ratio = &ratio
	}
	if c.plan.Tenancy != "" {
		var latency record.Histogram
		for _, op := range c.rules.Operations {
			if op.Class.Queues() {
				latency = latency.Merge(c.records.Tallies.Of(op.Name).Distribution())
			}
		}
		result.P99 = at(latency, 99)
	}
	return result
}

// throughput returns an instance's. A steady pace can fall in with short turns, so that their measured parts get more
// or less than their share of it. There, the pace is that of the whole turns.
func (c check) throughput(operations []record.Operation) *float64 {
	due, failed := mixCounts(operations)
	if c.records.Offered == 0 || c.rules.Think != nil || due == 0 || c.window <= 0 {
		return throughput(operations, c.window)
	}
	turns, opens := c.plan.Turns, c.plan.Timing.Lead()
	loaded := turns.LoadAtStep(opens+c.window) - turns.LoadAtStep(opens)
	return new(record.Round(float64(due-failed) / float64(due) * float64(c.records.Offered) / loaded.Seconds()))
}

// stepThroughput returns that of all instances.
func stepThroughput(step record.Step, plan record.StepPlan, window time.Duration) *float64 {
	whole := throughput(step.Operations, window)
	if whole == nil || plan.Turns == nil {
		return whole
	}
	var sum float64
	for _, in := range step.Instances {
		sum += *cmp.Or(in.Throughput, new(0.0))
	}
	return &sum
}

// throughput returns the successful operations of the mix in a second, or nil if nothing was due.
func throughput(operations []record.Operation, window time.Duration) *float64 {
	var due, ok int64
	for _, op := range operations {
		if op.Class.InMix() {
			due += op.Due
			ok += op.OK
		}
	}
	if due == 0 || window <= 0 {
		return nil
	}
	return new(float64(ok) / window.Seconds())
}

// metrics returns a step's score, throughput and limited percentiles.
// At a fixed load they are its headline, unless the study has figures of its own.
func metrics(step record.Step, plan record.StepPlan) (all []record.Metric) {
	headline := step.Purpose == record.Fixed && plan.Change == nil && plan.Tenancy == ""
	add := func(name, instance, operation string, unit record.Unit, better record.Direction, value float64) {
		of := step.Subject()
		of.Operation = operation
		if len(step.Instances) > 1 {
			of.Instance = instance
		}
		metric := record.NewMetric(name, of, unit, better, value)
		metric.Headline = headline && name != record.Duration && name != record.Downtime
		all = append(all, metric)
	}
	if sum, ok := score.App(step.Instances); ok && step.Verdict == record.Pass {
		add(record.AppScore, "", "", record.Tiles.Unit(), record.Higher, sum)
		if operations, ok := score.Infra(*cmp.Or(plan.Infra, &record.InfraPlan{}), step.Infra); ok {
			add(record.InfraScore, "", "", record.Tiles.Unit(), record.Higher, operations)
			add(record.Score, "", "", record.Tiles.Unit(), record.Higher, score.Full(sum, operations))
		}
	}
	for _, kind := range record.InfraKinds {
		times := record.TimesOf(kind, step.Infra)
		if times.Done > 0 {
			mean := float64(record.ToMillis(times.Mean))
			add(record.Duration, "", string(kind), record.Milliseconds, record.Lower, mean)
		}
		if times.Downtime != nil {
			add(record.Downtime, "", string(kind), record.Milliseconds, record.Lower, float64(*times.Downtime))
		}
	}
	window := time.Duration(step.Seconds * float64(time.Second))
	if whole := stepThroughput(step, plan, window); whole != nil && step.Passes == 0 {
		add(record.Throughput, "", "", record.OpsPerSecond, record.Higher, *whole)
	}
	for _, instance := range step.Instances {
		if instance.Throughput != nil && len(step.Instances) > 1 {
			add(record.Throughput, instance.Name, "", record.OpsPerSecond, record.Higher, *instance.Throughput)
		}
	}
	for _, op := range step.Operations {
		for _, limit := range op.Limits {
			if limit.Measured != nil {
				latency := float64(*limit.Measured)
				add(limit.Percentile.String(), op.Instance, op.Name, record.Milliseconds, record.Lower, latency)
			}
		}
	}
	return all
}

// gauged returns the means of the workloads' gauges, and the start-up time.
func gauged(step record.Step, e Evidence) (all []record.Metric) {
	for i, rules := range e.Plan.Rules {
		for _, rule := range rules.Gauges {
			if sums := e.Instances[i].Records.Gauges[rule.Name]; sums[1] > 0 {
				all = append(all, record.NewMetric(rule.Name, step.Subject(), rule.Unit, rule.Better, sums[0]/sums[1]))
			}
		}
	}
	if e.StartUp > 0 && e.Instances[0].Records.Unready == 0 {
		took := float64(record.ToMillis(e.StartUp))
		startUp := record.NewMetric(record.TimeToUsable, step.Subject(), record.Milliseconds, record.Lower, took)
		all = append(all, startUp)
	}
	return all
}
