package harness

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"tilemark/internal/conclude"
	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/record"
	"tilemark/internal/result"
)

// Mismatch returns why a series cannot go on with an earlier run, or "" if it can.
// Steps from another workload version or other hardware would make one result of two things.
func (s *Series) Mismatch(ctx context.Context, run result.Run) (string, error) {
	steps, err := run.Plans()
	if err != nil {
		return "", err
	}
	earlier, unjudged := byCurrentRules(run)
	if unjudged != nil {
		return unjudged.Error(), nil
	}
	named := func(p *Plan, v record.Variant) bool {
		return p.Variant.Name == v.Name && slices.Equal(p.Variant.Sets, v.Sets)
	}
	switch {
	case s.single() != (earlier.Variants == nil && earlier.Repeats == nil) && len(steps) > 0,
		(len(s.Variants) > 0 || len(earlier.Variants) > 0) && !slices.EqualFunc(s.Plans, earlier.Variants, named):
		return changed, nil
	case s.single():
		return s.Plans[0].mismatch(ctx, earlier, steps)
	}
	for i, v := range earlier.Variants {
		s.Plans[i].LeftOut = v.LeftOut
	}
	checked := map[string]bool{}
	for _, repeat := range slices.Backward(earlier.Repeats) {
		i := slices.IndexFunc(s.Plans, func(p *Plan) bool { return p.Variant.Name == repeat.Variant })
		if i < 0 || repeat.Repeat > s.Repeat {
			return changed, nil
		}
		part := earlier.Of(repeat)
		if checked[repeat.Variant] || len(part.Steps) == 0 {
			continue
		}
		checked[repeat.Variant] = true
		own := slices.DeleteFunc(slices.Clone(steps), func(step record.StepPlan) bool { return step.Variant != repeat.Variant })
		if reason, err := s.Plans[i].mismatch(ctx, part, own); reason != "" || err != nil {
			return reason, err
		}
	}
	return "", nil
}

const changed = "its study.yaml has been changed since its steps were measured"

func (p *Plan) mismatch(ctx context.Context, earlier record.Summary, steps []record.StepPlan) (string, error) {
	differs := func(then record.StepPlan) bool {
		s := stage{Level: levelOf(then)}
		for _, job := range p.Jobs() {
			if job.Name == then.Job {
				s.job = job
			}
		}
		if sizes := p.Study.Scale.Sizes; (len(sizes) > 0 || then.Scale.Size() > 0) && !slices.Contains(sizes, then.Scale) {
			return true
		}
		now := p.step(then.Number, then.Purpose, s)
		then.Timing.Overtime = 0
		return then.Timing != now.Timing || then.Job != now.Job || !reflect.DeepEqual(then.Change, now.Change) || !slices.Equal(then.Path, now.Path) || !slices.EqualFunc(then.Rules, now.Rules, sameLimits)
	}
	then, now := earlier.Setup, p.Setup("")
	if !slices.Equal(then.Instances, now.Instances) {
		return fmt.Sprintf("it measured %+v, and its study now gives %+v", then.Instances, now.Instances), nil
	}
	if then.Profile != now.Profile || !reflect.DeepEqual(then.Seed, now.Seed) || then.Platform != now.Platform || !p.leadsTo(earlier) || slices.ContainsFunc(steps, differs) {
		return changed, nil
	}
	if p.Variant.Before != nil {
		return "", nil // its hosts are as they should be only after that, and noteHosts checks them then
	}
	hosts, err := p.Platform.Describe(ctx)
	if err == nil && len(earlier.Steps) > 0 && !slices.EqualFunc(then.Hosts, hosts, sameHardware) {
		return otherHardware, nil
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
	for _, demand := range p.Demands(p.FirstLevel()) {
		spec := demand.Spec
		scaled := p.FirstLevel().Scale.CPUs > 0
		resized := func(n record.Node) bool {
			return n.Name == string(spec.Name) && spec.CPUs > 0 && (!scaled && n.CPUs != float64(spec.CPUs) || memoryChanged(n, spec))
		}
		if slices.ContainsFunc(earlier.Setup.Nodes, resized) {
			return false
		}
	}
	stages := p.stages()
	if earlier.Curve != nil {
		stages = p.curveStages(*earlier.Curve)
	} else if p.Search != nil || earlier.Search != nil {
		return p.Search != nil && earlier.Search != nil && p.Search.Axis == earlier.Search.Axis
	}
	for _, step := range conclude.Fixed(earlier.Steps) {
		if len(stages) == 0 || step.Load != stages[0].Load || step.Job != stages[0].job.Name || step.Tenancy != stages[0].Tenancy {
			return false
		}
		stages = stages[1:]
	}
	return true
}

// memoryChanged allows for a platform that could not enforce a ceiling, and so recorded none,
// and for a guest, which always has a size, and may have it rounded.
func memoryChanged(then record.Node, now node.Spec) bool {
	was, is := node.Bytes(then.Memory), platform.GuestSized(now).Memory
	return was != 0 && max(was, is)-min(was, is) >= 4*node.MiB
}
