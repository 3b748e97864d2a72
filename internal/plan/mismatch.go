package plan

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"tilemark/internal/judge/carryover"
	"tilemark/internal/judge/conclude"
	"tilemark/internal/node"
	"tilemark/internal/plan/schedule"
	"tilemark/internal/platform"
	"tilemark/internal/record"
)

// Changed is why a run cannot be resumed with another study than it had.
const Changed = "its study.yaml has been changed since its steps were measured"

// Fits reports whether an earlier run has the experiment's variants and no more than its rounds.
func (e *Experiment) Fits(earlier record.Summary, hasSteps bool) bool {
	if hasSteps && (e.Form == Flat) != (earlier.Variants == nil && earlier.Repeats == nil) {
		return false
	}
	same := func(a *Arm, v record.Variant) bool {
		return a.Variant.Name == v.Name && slices.Equal(a.Variant.Sets, v.Sets)
	}
	if (e.HasVariants() || len(earlier.Variants) > 0) && !slices.EqualFunc(e.Arms, earlier.Variants, same) {
		return false
	}
	allowed := cmp.Or(e.Rounds, mostRounds) + e.roundsLost(carryover.Review(earlier, float64(e.Margin)))
	if earlier.Design != nil && (earlier.Design.Sequential != nil) != (e.Rounds == 0) {
		return false
	}
	return !slices.ContainsFunc(earlier.Repeats, func(repeat record.Repeat) bool {
		known := slices.ContainsFunc(e.Arms, func(a *Arm) bool { return a.Variant.Name == repeat.Variant })
		return !known || repeat.Repeat > allowed
	})
}

// Mismatch returns why an arm cannot go on with an earlier repeat and the plans of its steps, or "" if it can.
// Steps from another workload version would make one result of two things.
func (a *Arm) Mismatch(earlier record.Summary, steps []record.StepPlan) string {
	then, now := earlier.Setup, a.Setup
	if reason := otherWorkload(then.Instances, now.Instances); reason != "" {
		return reason
	}
	sameSetup := then.Profile == now.Profile && reflect.DeepEqual(then.Seed, now.Seed) && then.Platform == now.Platform
	if !sameSetup || a.resizes(then.Nodes) || !a.leadsTo(earlier) || slices.ContainsFunc(steps, a.plansOtherwise) {
		return Changed
	}
	return ""
}

// otherWorkload says how the instances of a run differ from those that its study now gives, if they do.
func otherWorkload(then, now []record.Instance) string {
	if len(then) != len(now) {
		return Changed
	}
	for i, was := range then {
		switch is := now[i]; {
		case was.Workload == is.Workload && was.Version != is.Version:
			return fmt.Sprintf("it measured version %d of the %s workload, and this program has version %d",
				was.Version, was.Workload, is.Version)
		case was.Name == is.Name && was.Build != is.Build:
			return fmt.Sprintf("the files of %s have changed since it began; start a new run", was.Name)
		case was != is:
			return Changed
		}
	}
	return ""
}

// plansOtherwise reports whether the arm would now give a step another plan.
func (a *Arm) plansOtherwise(then record.StepPlan) bool {
	if sizes := a.study.Scale.Sizes; (len(sizes) > 0 || then.Scale.Size() > 0) && !slices.Contains(sizes, then.Scale) {
		return true
	}
	stage := schedule.Stage{
		Purpose: then.Purpose, Level: schedule.Level{Load: then.Load, Scale: then.Scale, Tenancy: then.Tenancy},
	}
	for _, job := range a.jobs() {
		if job.Name == then.Job {
			stage.Job = &job
		}
	}
	now := a.Step(stage, Facts{})
	if then.Purpose == record.Probe { // it only shows the way, and no figure rests on its length
		now.Timing.Measure = then.Timing.Measure
	}
	// Actions add overtime as they run.
	then.Timing.Overtime, now.Timing.Overtime = 0, 0
	return then.Timing != now.Timing || then.Job != now.Job || !reflect.DeepEqual(then.Change, now.Change) ||
		!slices.Equal(then.Path, now.Path) || !slices.EqualFunc(then.Rules, now.Rules, sameLimits)
}

func sameLimits(a, b record.Rules) bool {
	same := func(x, y record.OperationRule) bool { return x.Name == y.Name && slices.Equal(x.Limits, y.Limits) }
	return a.Timeout == b.Timeout && a.Part == b.Part && a.Success() == b.Success() &&
		slices.EqualFunc(a.Operations, b.Operations, same)
}

// resizes reports whether the arm would give any of some earlier nodes another size.
func (a *Arm) resizes(earlier []record.Node) bool {
	scaled := a.First.Scale.CPUs > 0
	for _, demand := range a.Topology(a.First, Facts{}).Demands() {
		spec := demand.Spec
		i := slices.IndexFunc(earlier, func(n record.Node) bool { return n.Name == string(spec.Name) })
		if i < 0 || spec.CPUs <= 0 {
			continue
		}
		cpusChanged := !scaled && earlier[i].CPUs != float64(spec.CPUs)
		if cpusChanged || memoryChanged(earlier[i], spec) {
			return true
		}
	}
	return false
}

// memoryChanged allows for a platform that could not enforce a ceiling, and so recorded none,
// and for a guest, which always has a size, and may have it rounded.
func memoryChanged(then record.Node, now node.Spec) bool {
	was, is := node.Bytes(then.Memory), platform.GuestSized(now).Memory
	return was != 0 && max(was, is)-min(was, is) >= 4*node.MiB
}

// leadsTo reports whether the arm's loads are those of the earlier steps.
func (a *Arm) leadsTo(earlier record.Summary) bool {
	var stages schedule.List
	switch {
	case earlier.Curve != nil && a.search != nil:
		stages = a.curve().At(earlier.Curve.Maximum)
	case a.search != nil || earlier.Search != nil:
		return a.search != nil && earlier.Search != nil && a.search.Axis == earlier.Search.Axis
	case earlier.Curve == nil:
		stages = a.list()
	}
	done := conclude.Fixed(earlier.Steps)
	if len(done) > len(stages) {
		return false
	}
	return slices.EqualFunc(done, stages[:len(done)], func(then record.Step, now schedule.Stage) bool {
		job := ""
		if now.Job != nil {
			job = now.Job.Name
		}
		return then.Load == now.Load && then.Job == job && then.Tenancy == now.Tenancy
	})
}
