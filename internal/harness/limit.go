package harness

import (
	"context"
	"errors"

	"tilemark/internal/conclude"
	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/record"
)

// onlyLimit returns the limit of the setup that an error reports, or nil if it reports none, or another fault as well.
func onlyLimit(err error) *platform.Limit {
	for err != nil {
		switch e := err.(type) { //nolint:errorlint // it walks the tree itself, to see every branch
		case *platform.Limit:
			return e
		case interface{ Unwrap() []error }:
			var limit *platform.Limit
			for _, branch := range e.Unwrap() {
				if branch == platform.ErrSetup { //nolint:errorlint // the mark itself is no fault of its own
					continue
				}
				if limit = onlyLimit(branch); limit == nil {
					return nil
				}
			}
			return limit
		}
		err = errors.Unwrap(err)
	}
	return nil
}

// ceilingAt returns the ceiling of a search whose step has met a limit of the setup, or nil if no lower load is left.
func (r *repeat) ceilingAt(ctx context.Context, load float64, limit *platform.Limit) *record.Ceiling {
	search := r.plan.Search
	if load <= search.Lowest {
		return nil
	}
	highest := search.Lowest
	for _, step := range conclude.Standing(r.summary.Steps) {
		if step.Amount() < load {
			highest = max(highest, step.Amount())
		}
	}
	// The nodes that came to exist show how many there is room for. If that has proved wrong, a load that ran is safe.
	if held := r.deployment.heldAtLimit; !r.metLimit && held < r.plan.nodeCount(ctx, load) {
		highest = search.HighestThat(highest, load, func(lower float64) bool { return r.plan.nodeCount(ctx, lower) <= held })
	}
	r.metLimit = true
	return &record.Ceiling{Load: search.Axis.At(highest), Resource: string(limit.Topic), Reason: r.sentence(limit.Error())}
}

// nodeCount returns the most nodes that exist at once in a search's step.
func (p *Plan) nodeCount(ctx context.Context, amount float64) int {
	load := p.Search.Axis.At(amount)
	instances := p.instances(Level{Load: load})
	count := len(p.expectInfra(ctx, instances, load))
	for _, demand := range p.demands(instances) {
		if demand.Spec.Role != node.Driver {
			count++
		}
	}
	return count
}
