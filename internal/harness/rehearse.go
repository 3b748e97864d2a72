package harness

import (
	"context"
	"errors"

	"tilemark/internal/record"
)

// Rehearse takes the path of a run up to where its load would start: it creates
// the nodes, loads the least data, connects users and removes it all again.
// It returns the nodes as they were set up.
func Rehearse(ctx context.Context, plan *Plan) (nodes []record.Node, err error) {
	d := newDeployment(plan)
	defer func() { err = errors.Join(err, d.teardown(ctx)) }()
	if err := d.open(ctx); err != nil {
		return nil, err
	}
	first := plan.FirstLoad()
	least := plan.description.Axes[first.Axis()].Lowest
	step := plan.step(1, record.Fixed, first.Axis().At(min(least, first.Amount())))
	step.Path = nil
	if err := d.provision(ctx, step); err != nil {
		return nil, err
	}
	if err := d.prepare(ctx, d.nodes, step); err != nil {
		return nil, err
	}
	return d.describe(), d.arrive(ctx, step)
}

func (d *deployment) describe() (nodes []record.Node) {
	for _, m := range d.members() {
		nodes = append(nodes, m.node.Describe())
	}
	return nodes
}
