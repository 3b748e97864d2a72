package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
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

func (p *Plan) infraDeadline() time.Duration { return cmp.Or(p.Study.Infra.Deadline, usualDeadline) }

// overtime returns how long a window may stay open for operations that are still under way.
func (p *Plan) overtime() time.Duration { return p.infraDeadline() + platform.Silence }

// planInfra adds the platform's infrastructure operations to a step of tiles. A step that can be the result
// goes on until each lane has finished once. The first call says why there will be no full score, if there won't.
func (d *deployment) planInfra(ctx context.Context, step *record.StepPlan, hosts int) (why string) {
	if step.Load.Tiles > 0 && d.infraKinds == nil {
		d.infraKinds, why = d.findInfraKinds(ctx)
	}
	if len(d.infraKinds) == 0 {
		return why
	}
	s := d.plan.Study
	step.Infra = &record.InfraPlan{
		Kinds: d.infraKinds, Lanes: lanesFor(hosts, step.Load),
		Pause: study.RigourOf(s.Profile, record.Tiles).Pause, Deadline: d.plan.infraDeadline(),
	}
	if step.Purpose != record.Probe {
		step.Timing.Overtime = d.plan.overtime()
	}
	return why
}

func (d *deployment) findInfraKinds(ctx context.Context) (kinds []record.InfraKind, why string) {
	const shared = " The app score is the figure that any two platforms share."
	kinds = []record.InfraKind{}
	operator, able := d.plan.tested.(platform.Operator)
	if !able || d.plan.Study.Infra.Skip {
		if why = "the study skips them."; !able {
			why = fmt.Sprintf("the %s platform can do none of them.", d.plan.Study.Platform.Kind)
		}
		return kinds, "There is no full score, which also times live migration, storage migration, shared-nothing migration and cloning: " + why + shared
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	lacks := operator.Lacks(ctx, d.id)
	var reasons []string
	for _, kind := range record.InfraKinds {
		if reason, lacking := lacks[kind]; lacking {
			reasons = append(reasons, fmt.Sprintf("%s, as %s", kind, reason))
		} else {
			kinds = append(kinds, kind)
		}
	}
	if len(reasons) > 0 {
		why = "There is no full score, which also needs " + strings.Join(reasons, "; and ") + "." + shared
	}
	return kinds, why
}

// startLanes gives the nth lane of each kind a node of the nth tile. Without a plan there are no lanes.
func (d *deployment) startLanes(ctx context.Context, step record.StepPlan, ramp time.Time) *infra.Lanes {
	plan := *cmp.Or(step.Infra, &record.InfraPlan{})
	var lanes []infra.Lane
	for _, kind := range plan.Kinds {
		for _, m := range d.nodes {
			tile := d.instances[m.instance].Tile
			if m.spec.Role != d.plan.units[0].hostOf(d.plan.units[0].description.Infra[kind]) || tile > plan.Lanes || slices.ContainsFunc(lanes, func(l infra.Lane) bool { return l.Kind == kind && l.Number == tile }) {
				continue
			}
			lane := infra.Lane{Kind: kind, Number: tile, Node: string(m.spec.Name)}
			if kind == record.Clone {
				lane.Node, lane.Do = string(cloneName(m.spec.Name)), d.cloning(m, step)
			} else {
				lane.Do = infra.Migration(m.node.(platform.Movable))
			}
			if distant, ok := d.plan.tested.(platform.Distant); ok {
				lane.Do = infra.UnlessLost(distant, lane.Do)
			}
			lanes = append(lanes, lane)
		}
	}
	return infra.Start(ctx, plan, lanes, ramp, ramp.Add(step.Timing.Lead()))
}

// cloning returns the operation of making a node like another, having it serve, and destroying it.
func (d *deployment) cloning(like *member, step record.StepPlan) infra.Operation {
	return func(ctx context.Context, op *record.InfraOperation) (err error) {
		clone := &member{spec: like.spec, instance: like.instance, clone: true}
		clone.spec.Name = node.Name(op.Node)
		if _, err := d.create(ctx, []*member{clone}); err != nil {
			return err
		}
		defer clone.agent.Close()
		op.To.Host = clone.node.Describe().Host
		servers := []*server{{seat: d.instances[like.instance].seats[0], member: clone}}
		if err = d.serve(ctx, servers, step); err == nil {
			err = d.prepare(ctx, servers, step)
		}
		ctx, cancel := platform.Finishing(ctx)
		defer cancel()
		if err != nil {
			if state, _ := clone.inspect(ctx); state.Interrupted { // a node that cannot be inspected has failed
				err = errors.Join(platform.ErrUnseen, err)
			}
		}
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
