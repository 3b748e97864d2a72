package harness

import (
	"context"
	"fmt"
	"slices"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

// checkScale checks that the workload can be run at several sizes.
func (p *Plan) checkScale(u *unit) {
	kind, scale := u.Workload.Kind, p.Study.Scale
	if len(scale.Sizes) == 0 {
		return
	}
	if i := slices.IndexFunc(u.description.Nodes, func(n node.Spec) bool { return u.description.Tiers[n.Role].CountedBy != "" }); i >= 0 {
		scale.At.Faultf("the %s workload takes no scale; give %s a list", kind, u.description.Tiers[u.description.Nodes[i].Role].CountedBy)
	} else if p.batch() != nil && scale.Sizes[0].CPUs > 0 {
		scale.At.Key("cpus").Faultf("the %s workload scales only by instances; to compare numbers of CPUs, use variants", kind)
	} else if p.batch() == nil && (len(u.roles) == 0 || len(u.roles) > 1 && (scale.Sizes[0].CPUs > 0 || len(u.oneOfEach()) > 1)) {
		scale.At.Faultf("scale needs a workload with exactly one node, which the %s workload is not", kind)
	}
	for _, n := range p.Study.Nodes {
		for key, set := range map[string]bool{"cpus": n.CPUs > 0, "unlimited": n.Unlimited} {
			if set && scale.Sizes[0].CPUs > 0 {
				n.At.Key(key).Faultf("scale.cpus sets the node's CPUs; remove one of the two")
			}
		}
	}
}

// fit leaves out the sizes, beyond the first, that the platform has no room for. Check then warns of them.
func (p *Plan) fit(ctx context.Context) {
	sizes := p.Study.Scale.Sizes
	for i := 1; i < len(sizes); i++ {
		level := p.levels()[i]
		if u := unfit(level, p.check(ctx, "", level)); u != nil {
			p.Study.Scale.Sizes = sizes[:i]
			p.unfitSizes = []platform.Finding{{
				Topic: u.Blockers[0].Topic, Severity: platform.Warning, Seen: fmt.Sprintf("Sizes from %v up are left out. %s", sizes[i], u.Blockers[0].Seen),
			}}
			return
		}
	}
}
