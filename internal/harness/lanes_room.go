package harness

import (
	"context"
	"math"
	"slices"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/record"
)

// lanesFor returns how many lanes each kind of infrastructure operation has.
func lanesFor(hosts int, load record.Load) int {
	return max(1, int(min(float64(hosts), load.Tiles)/2))
}

func cloneName(original node.Name) node.Name { return original + "-clone" }

// expectInfra marks the nodes that lanes will migrate, and returns the clones that lanes will make,
// so that the platform can check the room for both.
func (p *Plan) expectInfra(ctx context.Context, instances []instance, load record.Load) (clones []node.Demand) {
	if _, able := p.tested.(platform.Operator); !able || p.Study.Infra.Skip || load.Tiles == 0 {
		return nil
	}
	if p.hostCount == 0 && lanesFor(math.MaxInt, load) > 1 {
		hosts, _ := p.tested.Describe(ctx) // the check reports a host that does not answer
		p.hostCount = len(hosts)
	}
	u := p.units[0]
	for _, kind := range record.InfraKinds {
		role := u.hostOf(u.description.Infra[kind])
		for _, in := range instances {
			i := slices.IndexFunc(in.nodes, func(n node.Demand) bool { return n.Spec.Role == role })
			if i < 0 || in.Tile > lanesFor(p.hostCount, load) {
				continue
			}
			if kind != record.Clone {
				in.nodes[i].Moves = append(in.nodes[i].Moves, node.Move(kind))
				continue
			}
			clone := in.nodes[i]
			clone.Spec.Name, clone.Spare, clone.Moves = cloneName(clone.Spec.Name), true, nil
			clones = append(clones, clone)
		}
	}
	return clones
}
