package harness

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"tilemark/internal/node"
	"tilemark/internal/record"
	"tilemark/internal/result"
)

// Mismatch returns why a plan cannot go on with an earlier run, or "" if it can.
// Steps from another workload version or other hardware would make one result of two things.
func (p *Plan) Mismatch(ctx context.Context, run result.Run) (string, error) {
	earlier := run.Summary
	steps, err := run.Plans()
	if err != nil {
		return "", err
	}
	differs := func(then record.StepPlan) bool {
		now := p.step(then.Number, then.Purpose, then.Load)
		then.Timing.Overtime = 0
		return then.Timing != now.Timing || then.Scale != now.Scale || !slices.Equal(then.Path, now.Path) || !slices.EqualFunc(then.Rules, now.Rules, sameLimits)
	}
	then, now := earlier.Setup, p.Setup("")
	if !slices.Equal(then.Instances, now.Instances) {
		return fmt.Sprintf("it measured %+v, and its study now gives %+v", then.Instances, now.Instances), nil
	}
	if then.Profile != now.Profile || then.Seed != now.Seed || then.Platform != now.Platform || !p.leadsTo(earlier) || slices.ContainsFunc(steps, differs) {
		return "its study.yaml has been changed since its steps were measured", nil
	}
	hosts, err := p.Platform.Describe(ctx)
	sameHardware := func(a, b record.Host) bool { return a.CPUModel == b.CPUModel && a.CPUs == b.CPUs }
	if err == nil && len(earlier.Steps) > 0 && !slices.EqualFunc(then.Hosts, hosts, sameHardware) {
		return "its steps were measured on other hardware, or with another number of CPUs", nil
	}
	if err != nil {
		return "", errors.New(p.Redact(err.Error()))
	}
	return "", nil
}

func sameLimits(a, b record.Rules) bool {
	return a.Timeout == b.Timeout && a.Part == b.Part && slices.EqualFunc(a.Operations, b.Operations, func(x, y record.OperationRule) bool {
		return x.Name == y.Name && slices.Equal(x.Limits, y.Limits)
	})
}

// leadsTo reports whether the plan's loads and node sizes are those of the earlier steps.
func (p *Plan) leadsTo(earlier record.Summary) bool {
	for _, demand := range p.Demands(p.FirstLoad()) {
		spec := demand.Spec
		scaled := p.scaleAt(p.FirstLoad()).CPUs > 0
		resized := func(n record.Node) bool {
			return n.Name == string(spec.Name) && spec.CPUs > 0 && (!scaled && n.CPUs != float64(spec.CPUs) || memoryChanged(n, spec))
		}
		if slices.ContainsFunc(earlier.Setup.Nodes, resized) {
			return false
		}
	}
	if p.Search != nil || earlier.Search != nil {
		return p.Search != nil && earlier.Search != nil && p.Search.Axis == earlier.Search.Axis
	}
	levels := p.levels()
	for _, step := range standing(earlier.Steps) {
		if len(levels) == 0 || step.Load != levels[0] {
			return false
		}
		levels = levels[1:]
	}
	return true
}

// memoryChanged allows for a platform that could not enforce a ceiling, and so recorded none.
func memoryChanged(then record.Node, now node.Spec) bool {
	return then.Memory != 0 && then.Memory != int64(now.Memory)
}

// standing returns the steps that count as evidence. One that a fault aborted is run again on resuming.
func standing(steps []record.Step) []record.Step {
	return slices.DeleteFunc(slices.Clone(steps), func(s record.Step) bool { return s.Aborted })
}
