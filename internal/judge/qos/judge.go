// Package qos judges a step. Everything in it is a pure function of records.
package qos

import (
	"cmp"
	"fmt"
	"slices"

	"tilemark/internal/record"
)

// Evidence is all that is known of a step once its load has stopped.
type Evidence struct {
	Plan record.StepPlan
	record.Account
	// Instances is in the order of Plan.Rules, as are the account's audits.
	Instances []Instance
	// Others is what other programs did on each host whose processes could be seen.
	Others []record.Interference
	// Counted holds the means of the counters over the window.
	Counted []record.Counters
	// Halves holds what the records say of each half of each short turn.
	Halves []record.HalfTurn
	// Suspects have missed their limits earlier in the step's search.
	Suspects []Suspect
}

// Suspect names an operation of a workload.
type Suspect struct{ Workload, Operation string }

// Instance is what one workload's records add up to.
type Instance struct {
	Records record.Window
	// Timeline is kept only for a step for which Follows is true.
	Timeline Timeline
	// Legs holds the records of each leg of a path, by when their operations were due.
	Legs []record.Window
}

// NewEvidence returns the evidence of a step that has no records yet.
func NewEvidence(plan record.StepPlan) Evidence {
	return Evidence{
		Plan:      plan,
		Account:   record.Account{Audits: make([]record.Audit, len(plan.Rules))},
		Instances: make([]Instance, len(plan.Rules)),
	}
}

// Add takes in a record of the ith instance.
func (e *Evidence) Add(i int, second record.Second) {
	instance := &e.Instances[i]
	instance.Records.Add(second)
	e.Halves = append(e.Halves, second.Halves...)
	if !Follows(e.Plan) {
		return
	}
	instance.Timeline.Add(e.Plan, e.Plan.Rules[i], second)
	if instance.Legs == nil {
		instance.Legs = make([]record.Window, len(e.Plan.Path))
	}
	for _, part := range second.Legs {
		if n := part.Leg - 1; n >= 0 && n < len(instance.Legs) {
			instance.Legs[n].Add(record.Second{Measured: part.Measured, Backlog: part.Backlog})
		}
	}
}

// PassesDone reports whether a step lasts whole passes, and all its users have made those that are measured.
func (e *Evidence) PassesDone() bool {
	return e.Plan.Timing.Passes > 0 && e.Instances[0].Records.Finished >= e.Plan.Load.Users
}

// miss is one rule that was not met.
type miss struct {
	rule                record.Rule
	instance, operation string
	reason              string
	// excess is the size of the miss as a multiple of what the rule allows.
	excess float64
	narrow bool
	// corrupt is true for lost writes and wrong content, which no fault of ours could have caused.
	corrupt bool
	// rejected is true if the target's own errors are enough for the miss, so that a late driver does not excuse it.
	rejected bool
}

// findings is what judging has turned up so far.
type findings struct {
	misses []miss
	// invalidReasons make a step invalid.
	invalidReasons []string
	// gaps describe missing samples. They make a step invalid unless a miss explains them.
	gaps []string
	// lagReasons say that the driver may have made operations slow.
	// They make a step invalid unless it missed by something other than slowness.
	lagReasons []string
	fewSamples bool
}

// invalidCount counts the reasons so far for which the step may be invalid, not including gaps.
func (f *findings) invalidCount() int { return len(f.invalidReasons) + len(f.lagReasons) }

// Judge gives a step its verdict, its reasons and its figures.
func Judge(e Evidence) record.Step {
	step := record.Step{
		Number: e.Plan.Number, Purpose: e.Plan.Purpose, RepeatID: e.Plan.RepeatID,
		Tenancy: e.Plan.Tenancy, Events: e.Events,
		Load: e.Plan.Load, Scale: e.Plan.Scale, Path: e.Plan.Path, Usage: e.Usage, Infra: e.Infra,
		Seconds: e.Window.Seconds(), Passes: e.Plan.Timing.Passes, EndedEarly: e.Window < e.Plan.Timing.Measure,
	}
	if step.Passes > 0 {
		step.EndedEarly = !e.PassesDone()
	}
	found := findings{invalidReasons: slices.Clone(e.InvalidReasons)}
	for _, failure := range e.NodeFailures {
		found.misses = append(found.misses, miss{rule: record.NodeRule, reason: failure})
	}
	for _, op := range e.Infra {
		if op.Failure != "" {
			reason := fmt.Sprintf("The %s of %s failed: %s.", op.Kind, op.Node, op.Failure)
			found.misses = append(found.misses, miss{rule: record.InfraRule, reason: reason})
		}
	}
	checks := e.checks(&found)
	for _, indices := range pools(e.Plan) {
		members := make([]*check, len(indices))
		for n, i := range indices {
			members[n] = checks[i]
		}
		step.Pooled = append(step.Pooled, judgePool(members)...)
	}
	for i, c := range checks {
		verdict, legs := c.instance(e.Instances[i].Legs, e.Audits[i])
		step.Operations = append(step.Operations, c.operations...)
		step.Instances = append(step.Instances, c.result(c.operations, verdict))
		step.Legs = append(step.Legs, legs...)
		lag, ok := lagAt(c.records, 99)
		if ok && (step.DriverLagP99 == nil || record.ToMillis(lag) > *step.DriverLagP99) {
			step.DriverLagP99 = new(record.ToMillis(lag))
		}
	}
	if found.fewSamples {
		step.Labels = []record.Label{record.FewSamples}
	}
	if driverLoadOf(e.Usage).saturated() {
		step.Labels = append(step.Labels, record.DriverBusy)
	}
	timeline := found.judgeTimeline(e, &step)
	found.requireSuspects(e)
	found.checkSurroundings(e)
	found.conclude(&step)
	step.Reasons = abridge(step.Reasons)
	step.KeptUp, step.KeptUpError = keptUp(e)
	step.Metrics = slices.Concat(timeline, metrics(step, e.Plan), gauged(step, e))
	noteSaturation(&step)
	return step
}

// requireSuspects records a gap if a confirming step has no samples of an operation that missed earlier.
// Otherwise a search could step down until that operation is too rare to occur, and confirm that load.
func (f *findings) requireSuspects(e Evidence) {
	if e.Plan.Purpose != record.Confirm {
		return
	}
	for _, suspect := range e.Suspects {
		var samples int64
		for i, rules := range e.Plan.Rules {
			if rules.Workload == suspect.Workload {
				samples += e.Instances[i].Records.Tallies.Of(suspect.Operation).Due()
			}
		}
		if samples == 0 {
			f.gaps = append(f.gaps, fmt.Sprintf("%s missed its limit earlier in the search, "+
				"and has no samples here to show that it now keeps it.",
				suspect.Operation))
		}
	}
}

// abridge keeps the first reasons, which are the gravest. A step of many tiles can have thousands.
func abridge(reasons []string) []string {
	const most = 30
	if len(reasons) <= most {
		return reasons
	}
	return append(reasons[:most:most], fmt.Sprintf("There are %d more reasons like these.", len(reasons)-most))
}

// ruleOrder orders the rules as reasons are given: the gravest first.
var ruleOrder = []record.Rule{
	record.NodeRule, record.AuditRule, record.InfraRule, record.RecoveryRule,
	record.ErrorsRule, record.LimitRule, record.BacklogRule, record.MixRule,
}

func (f *findings) conclude(step *record.Step) {
	slices.SortStableFunc(f.misses, func(a, b miss) int {
		return cmp.Or(slices.Index(ruleOrder, a.rule)-slices.Index(ruleOrder, b.rule), cmp.Compare(b.excess, a.excess))
	})
	corrupt := slices.ContainsFunc(f.misses, func(m miss) bool { return m.corrupt })
	rejected := slices.ContainsFunc(f.misses, func(m miss) bool { return m.rejected })
	var remarks []string
	switch {
	case f.invalidCount() > 0 && corrupt:
		// Corruption fails the step in any case. The reasons to call it invalid bear only on its other misses.
		f.invalidReasons, f.lagReasons = nil, nil
		f.misses = slices.DeleteFunc(f.misses, func(m miss) bool { return !m.certain() })
	case len(f.invalidReasons) == 0 && len(f.lagReasons) > 0 && rejected:
		// The target's errors fail the step. The driver's lag bears only on the latencies.
		f.lagReasons = nil
		remarks = []string{"The driver was late or busy too, so the latencies may be partly its own."}
		f.misses = slices.DeleteFunc(f.misses, func(m miss) bool { return !m.rejected && !m.certain() })
	}
	var reasons []string
	for _, m := range f.misses {
		reasons = append(reasons, m.reason)
	}
	switch {
	case f.invalidCount() > 0:
		step.Verdict, step.Reasons = record.Invalid, slices.Concat(f.invalidReasons, f.lagReasons, f.certain())
	case len(f.gaps) > 0 && !explained(f.misses):
		step.Verdict, step.Reasons = record.Invalid, f.gaps
	case len(f.misses) > 0:
		step.Verdict, step.Reasons, step.Cause = record.Fail, slices.Concat(reasons, remarks), f.cause(*step)
	case step.EndedEarly:
		step.Verdict = record.Invalid
		step.Reasons = []string{"The window was cut short, and too little of it is left to pass."}
	default:
		step.Verdict = record.Pass
	}
}

// explained reports whether misses account for missing samples. An operation that
// is missing altogether puts the mix out too, so that alone explains nothing.
func explained(misses []miss) bool {
	return slices.ContainsFunc(misses, func(m miss) bool { return m.rule != record.MixRule })
}

// certain reports whether no fault of the driver's could have caused the miss.
func (m miss) certain() bool {
	return m.corrupt || m.rule == record.NodeRule || m.rule == record.InfraRule
}

func (f *findings) certain() (reasons []string) {
	for _, m := range f.misses {
		if m.certain() {
			reasons = append(reasons, m.reason)
		}
	}
	return reasons
}

func (f *findings) cause(step record.Step) *record.Cause {
	cause := &record.Cause{Instance: f.misses[0].instance, Narrow: !step.EndedEarly}
	for _, m := range f.misses {
		if !slices.Contains(cause.Rules, m.rule) {
			cause.Rules = append(cause.Rules, m.rule)
		}
		if cause.Operation == "" && m.instance == cause.Instance {
			cause.Operation = m.operation
		}
		cause.Narrow = cause.Narrow && m.narrow
	}
	return cause
}
