package harness

import (
	"context"
	"errors"
	"time"

	"tilemark/internal/record"
)

// Rehearsal is what a rehearsal made and did.
type Rehearsal struct {
	Nodes []record.Node
	Infra []record.InfraOperation
	// NoScore says why tiles would get no full score, if they wouldn't.
	NoScore string
}

// Rehearse takes the path of a run up to where its load would start: it creates the nodes, loads
// the least data, connects users, does each infrastructure operation once, and removes it all again.
func Rehearse(ctx context.Context, plan *Plan) (r Rehearsal, err error) {
	d := newDeployment(plan)
	defer func() { err = errors.Join(err, d.stop(ctx, d.servers), d.teardown(ctx)) }()
	if err := d.open(ctx); err != nil {
		return r, err
	}
	if plan.batch() != nil {
		err := d.provision(ctx, plan.step(1, record.Fixed, plan.stages()[0]))
		return Rehearsal{Nodes: d.describe()}, err
	}
	level := plan.KnownLevel()
	if level.Tenancy == "" {
		first := plan.FirstLevel().Load
		level = Level{Load: first.Axis().At(min(plan.units[0].description.Axes[first.Axis()].Lowest, first.Amount()))}
	}
	step := plan.step(1, record.Fixed, stage{Level: level})
	step.Path = nil
	if err := d.provision(ctx, step); err != nil {
		return r, err
	}
	if err := d.prepare(ctx, d.servers, step); err != nil {
		return r, err
	}
	if err := d.arrive(ctx, step); err != nil {
		return r, err
	}
	r.Nodes = d.describe()
	if r.NoScore = d.planInfra(ctx, &step, 1); step.Infra != nil {
		step.Infra.Pause, step.Timing = 24*time.Hour, record.Timing{}
		lanes := d.startLanes(ctx, step, time.Now())
		select {
		case <-lanes.Once():
		case <-ctx.Done():
		}
		lanes.Close()
		r.Infra = lanes.Wait()
	}
	return r, nil
}
