package report

import (
	"fmt"
	"math"
	"slices"
	"time"

	"tilemark/internal/record"
)

// modelWorkload is one part of a made-up tile.
type modelWorkload struct {
	name       string
	users      int
	perSecond  float64
	percentile record.Percentile
	operations []modelOperation
}

const quarter, half = 250 * time.Millisecond, 500 * time.Millisecond

var (
	modelStore = modelWorkload{"store", 30, 58, 95, []modelOperation{
		{"Order", record.Foreground, half, 100, 14}, {"RolledBack", record.Apart, 0, 0.3, 12},
	}}
	modelTile = []modelWorkload{
		{"auction", 500, 217, 99, model},
		modelStore,
		{"social", 400, 80, 90, []modelOperation{
			{"Home", record.Foreground, quarter, 26.14, 4}, {"Login", record.Foreground, quarter, 10.22, 3},
			{"TagSearch", record.Foreground, quarter, 33.37, 3}, {"Event", record.Foreground, quarter, 24.71, 2},
			{"Person", record.Foreground, half, 2.65, 2}, {"AddPerson", record.Foreground, half, 0.86, 5},
			{"AddEvent", record.Foreground, half, 2.04, 6},
		}},
		{"mail", 1000, 60, 95, []modelOperation{
			{"Send", record.Foreground, half, 9.07, 3}, {"Check", record.Foreground, 0, 7.68, 1}, {"Read", record.Foreground, 0, 52.02, 1},
			{"Move", record.Foreground, 0, 10.43, 2}, {"Delete", record.Foreground, 0, 20.8, 2},
		}},
		{"standby", 0, 0.2, 100, []modelOperation{{"Heartbeat", record.Foreground, time.Second, 100, 1}}},
	}
)

// modelInstance is a workload in one step, at a multiple of its users and of its latency.
type modelInstance struct {
	modelWorkload
	instance, node string
	tile           int
	size, slowdown float64
}

func (m modelInstance) rules() record.Rules {
	users := func(thirds float64) record.Load {
		return record.Load{Users: int(math.Round(float64(m.users) * m.size * thirds / 3))}
	}
	rules := record.Rules{Instance: m.instance, Part: record.Part{Workload: m.name, Load: users(3), Tile: m.tile}}
	if m.tile > 0 && m.users > 0 {
		rules.Fraction = m.size
	}
	if m.name == "store" {
		rules.Bursts = record.Path{{Load: users(3), For: 3 * time.Minute}, {Load: users(2), For: time.Minute}, {Load: users(1), For: time.Minute}}
	}
	for _, op := range m.operations {
		rules.Operations = append(rules.Operations, record.OperationRule{Name: op.name, Class: op.class})
	}
	return rules
}

// record stores an instance's seconds, and returns their sum.
func (m modelInstance) record(s *synthetic, plan record.StepPlan, store func(...record.Second) error) (sum record.Window) {
	rules, owed := m.rules(), make([]float64, len(m.operations))
	active := record.StepPlan{Timing: plan.Timing, Load: record.Load{Users: 1}, Path: rules.Bursts.Over(plan.Timing.Measure)}
	for at := range int(plan.Timing.Total().Seconds()) {
		var tallies record.Tallies
		rate := m.perSecond * m.size * loadAt(active, float64(at)+0.5) / loadAt(active, plan.Timing.Ramp.Seconds())
		for i, op := range m.operations {
			counts := map[time.Duration]int64{}
			for owed[i] += rate * op.share / 100 * (0.92 + 0.16*s.random.Float64()); owed[i] >= 1; owed[i]-- {
				counts[time.Duration(math.Ceil(op.cost*m.slowdown*math.Exp(0.5*s.random.NormFloat64())))*time.Millisecond]++
			}
			tallies = append(tallies, record.Tally{Operation: op.name, Latency: (&bin{latency: counts}).histogram()})
		}
		second := record.Second{Instance: m.instance, Driver: "driver-1", At: at, Unmeasured: tallies}
		if float64(at) >= plan.Timing.Lead().Seconds() {
			second.Measured, second.Unmeasured = tallies, nil
		}
		sum.Add(second)
		must(s.tb, store(second))
	}
	return sum
}

// judge adds an instance's results to a step.
func (m modelInstance) judge(step *record.Step, sum record.Window) (perSecond float64) {
	result := record.InstanceResult{Name: m.instance, Part: m.rules().Part, Verdict: record.Pass}
	var due int64
	for _, op := range m.operations {
		if op.class.InMix() {
			due += sum.Tallies.Of(op.name).Due()
		}
	}
	for _, o := range m.operations {
		limit, tally := record.ToMillis(o.limit), sum.Tallies.Of(o.name)
		o.limit = 0
		op := judge(o, tally, due)
		op.Instance = m.instance
		if latency, ok := tally.Distribution().At(m.percentile); ok && limit > 0 {
			measured := record.ToMillis(latency)
			if op.Verdict = record.Pass; measured > limit {
				op.Verdict, result.Verdict, step.Verdict = record.Fail, record.Fail, record.Fail
				step.Reasons = append(step.Reasons, fmt.Sprintf("%s: %s took %v at %v, over its limit of %v.", m.instance, o.name, measured, m.percentile, limit))
			}
			op.Limits = []record.LimitResult{{Percentile: m.percentile, Limit: limit, Measured: &measured, Verdict: op.Verdict}}
		}
		step.Operations = append(step.Operations, op)
	}
	if perSecond = float64(due) / step.Seconds; due > 0 {
		result.Throughput = new(perSecond)
	}
	if m.users > 0 {
		result.Ratio = new(1 - m.slowdown/2000)
	}
	step.Instances = append(step.Instances, result)
	step.Usage = append(step.Usage, record.Usage{Node: m.node, Instance: m.instance, CPUs: perSecond / 1000, CPULimit: 1, Memory: 64 << 20})
	return perSecond
}

// deploy runs a whole step of some instances, and returns it for the caller to adjust.
func (s *synthetic) deploy(plan record.StepPlan, window int, instances []modelInstance) *record.Step {
	plan.Number = s.folder.NextStep()
	plan.Timing = record.Timing{Ramp: time.Second, Warmup: time.Second, Measure: time.Duration(window) * time.Second}
	for _, m := range instances {
		plan.Rules = append(plan.Rules, m.rules())
		if !slices.ContainsFunc(s.summary.Setup.Nodes, func(n record.Node) bool { return n.Name == m.node }) {
			s.summary.Setup.Nodes = append(s.summary.Setup.Nodes, record.Node{Name: m.node, Role: m.name, Host: "rack-7", CPUs: 1, Memory: 1 << 30})
		}
	}
	w, err := s.folder.BeginStep(plan)
	must(s.tb, err)
	step := record.Step{
		Number: plan.Number, Purpose: plan.Purpose, RepeatID: record.RepeatID{Repeat: 1}, Load: plan.Load, Scale: plan.Scale, Seconds: float64(window),
		Verdict: record.Pass, DriverLagP99: new(record.Millis(1.2)),
	}
	var perSecond float64
	for _, m := range instances {
		perSecond += m.judge(&step, m.record(s, plan, w.Append))
	}
	must(s.tb, w.Close())
	step.Usage = append(step.Usage, record.Usage{Node: "driver-1", Driver: true, CPUs: 0.3, CPULimit: 2, Memory: 90 << 20})
	step.Metrics = []record.Metric{record.NewMetric(record.Throughput, step.Subject(), record.OpsPerSecond, record.Higher, perSecond)}
	if op, _, _ := record.Nearest(step.Operations); step.Verdict == record.Fail {
		step.Cause = &record.Cause{Rules: []record.Rule{record.LimitRule}, Instance: op.Instance, Operation: op.Name}
	}
	s.summary.Steps = append(s.summary.Steps, step)
	return &s.summary.Steps[len(s.summary.Steps)-1]
}
