package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"tilemark/internal/infra"
	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/record"
	"tilemark/internal/study"
)

// usualDeadline is an infrastructure operation's, unless the study says.
const usualDeadline = 10 * time.Minute

// planInfra adds the platform's infrastructure operations to a step of tiles.
// A step that can be the result goes on until each lane has finished once.
func (r *run) planInfra(ctx context.Context, step *record.StepPlan) {
	if step.Load.Tiles == 0 {
		return
	}
	if r.infraKinds == nil {
		r.findInfraKinds(ctx)
	}
	if len(r.infraKinds) == 0 {
		return
	}
	s := r.plan.Study
	step.Infra = &record.InfraPlan{
		Kinds: r.infraKinds, Lanes: max(1, int(min(float64(len(r.summary.Setup.Hosts)), step.Load.Tiles)/2)),
		Pause: study.RigourOf(s.Profile, record.Tiles).Pause, Deadline: cmp.Or(s.Infra.Deadline, usualDeadline),
	}
	if step.Purpose != record.Probe {
		step.Timing.Overtime = step.Infra.Deadline + platform.Silence
	}
}

// findInfraKinds says in a note why there will be no full score, if there won't.
func (r *run) findInfraKinds(ctx context.Context) {
	const shared = " The app score is the figure that any two platforms share."
	r.infraKinds = []record.InfraKind{}
	operator, able := r.plan.tested.(platform.Operator)
	if !able || r.plan.Study.Infra.Skip {
		why := fmt.Sprintf("the %s platform can do none of them.", r.plan.Study.Platform.Kind)
		if able {
			why = "the study skips them."
		}
		r.note("There is no full score, which also times live migration, storage migration, shared-nothing migration and cloning: " + why + shared)
		return
	}
	lacks := operator.Lacks(ctx, r.deployment.id)
	var reasons []string
	for _, kind := range record.InfraKinds {
		if why, lacking := lacks[kind]; lacking {
			reasons = append(reasons, fmt.Sprintf("%s, as %s", kind, why))
		} else {
			r.infraKinds = append(r.infraKinds, kind)
		}
	}
	if len(reasons) > 0 {
		r.note("There is no full score, which also needs " + strings.Join(reasons, "; and ") + "." + shared)
	}
}

// startLanes gives the nth lane of each kind a node of the nth tile. Without a plan there are no lanes.
func (r *run) startLanes(ctx context.Context, step record.StepPlan, ramp time.Time) *infra.Lanes {
	plan, d := *cmp.Or(step.Infra, &record.InfraPlan{}), r.deployment
	var lanes []infra.Lane
	for _, kind := range plan.Kinds {
		for _, m := range d.nodes {
			tile := d.instances[m.instance].Tile
			if m.spec.Role != r.plan.description.Infra[kind] || tile > plan.Lanes {
				continue
			}
			lane := infra.Lane{Kind: kind, Number: tile, Node: string(m.spec.Name)}
			if kind == record.Clone {
				lane.Node, lane.Do = lane.Node+"-clone", d.cloning(m, step)
			} else {
				lane.Do = infra.Migration(m.node.(platform.Movable))
			}
			lanes = append(lanes, lane)
		}
	}
	return infra.Start(ctx, plan, lanes, ramp, ramp.Add(step.Timing.Lead()))
}

// cloning returns the operation of making a node like another, having it serve, and destroying it.
func (d *deployment) cloning(like *member, step record.StepPlan) func(context.Context, *record.InfraOperation) error {
	return func(ctx context.Context, op *record.InfraOperation) error {
		clone := &member{spec: like.spec, instance: like.instance}
		clone.spec.Name = node.Name(op.Node)
		made, err := d.create(ctx, []*member{clone})
		if err != nil {
			return err
		}
		defer clone.agent.Close()
		op.To.Host = clone.node.Describe().Host
		if err = d.serve(ctx, made, step); err == nil {
			err = d.prepare(ctx, made, step)
		}
		ctx, cancel := platform.Finishing(ctx)
		defer cancel()
		return errors.Join(err, clone.node.Remove(ctx))
	}
}

// endOvertime has the window ended once it has had its length, and each lane has finished once.
func endOvertime(ctx context.Context, lanes *infra.Lanes, planned time.Time, alarms chan<- struct{}) {
	select {
	case <-lanes.Once():
	case <-ctx.Done():
	}
	// A driver's clock is known only so well, and a window that is cut a moment short cannot pass.
	const margin = 100 * time.Millisecond
	select {
	case <-time.After(time.Until(planned) + margin):
		raise(alarms)
	case <-ctx.Done():
	}
}
