package harness

import (
	"context"
	"fmt"

	"tilemark/internal/platform"
	"tilemark/internal/record"
	"tilemark/internal/score"
)

// checkScale checks that the workload can be run at several sizes.
func (p *Plan) checkScale(kind string) {
	scale := p.Study.Scale
	if len(scale.Sizes) == 0 {
		return
	}
	if len(p.roles) != 1 {
		scale.At.Faultf("scale needs a workload with exactly one node, which the %s workload is not", kind)
	}
	for _, n := range p.Study.Nodes {
		if n.CPUs > 0 && scale.Sizes[0].CPUs > 0 {
			n.At.Key("cpus").Faultf("scale.cpus sets the node's CPUs; remove one of the two")
		}
	}
}

// scaled returns the whole load at each size.
func scaled(each record.Load, sizes []record.Scale) (loads []record.Load) {
	for _, size := range sizes {
		loads = append(loads, each.Axis().At(each.Amount()*float64(size.Size())))
	}
	return loads
}

// scaleAt returns the size at which a load runs. It is zero in a study that does not vary it.
func (p *Plan) scaleAt(load record.Load) record.Scale {
	if sizes := p.Study.Scale.Sizes; len(sizes) > 0 {
		for i, level := range p.levels() {
			if level == load {
				return sizes[i]
			}
		}
	}
	return record.Scale{}
}

// Fit leaves out the sizes, beyond the first, that the platform has no room for. Check then warns of them.
func (p *Plan) Fit(ctx context.Context) {
	sizes := p.Study.Scale.Sizes
	for i := 1; i < len(sizes); i++ {
		load := p.levels()[i]
		if u := unfit(load, p.check(ctx, "", load)); u != nil {
			p.Study.Scale.Sizes = sizes[:i]
			p.leftOut = []platform.Finding{{
				Topic: u.Blockers[0].Topic, Severity: platform.Warning, Seen: fmt.Sprintf("Sizes from %v up are left out. %s", sizes[i], u.Blockers[0].Seen),
			}}
			return
		}
	}
}

// withScaling adds its scaling efficiency to a step that follows others.
func withScaling(earlier []record.Step, step record.Step) record.Step {
	if efficiency, ok := score.Scaling(append(standing(earlier), step)[0], step); ok {
		metric := record.NewMetric(record.ScalingEfficiency, step.Subject(), record.Ratio, record.Higher, efficiency)
		metric.Headline = true
		step.Metrics = append(step.Metrics, metric)
	}
	return step
}
