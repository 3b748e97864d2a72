package harness

import (
	"fmt"
	"math/rand/v2"

	"tilemark/internal/agent"
	"tilemark/internal/node"
	"tilemark/internal/record"
	"tilemark/internal/workload"
)

// instance is a workload as it is deployed at one load.
type instance struct {
	workload.Part
	name string
	// seed differs between equal instances, so that their data does not deduplicate away.
	seed  uint64
	nodes []node.Spec
	needs workload.Needs
}

// instances returns the deployment of a load: a lone workload, several equal ones, or the parts of tiles.
func (p *Plan) instances(level Level) (all []instance) {
	load := level.Load
	add := func(part workload.Part, name string, number int) {
		in := instance{Part: part, name: name, seed: p.Study.Seed, needs: part.Settings.Needs(part.Load, p.Study.Profile)}
		if number > 1 {
			in.seed = rand.NewPCG(p.Study.Seed, uint64(number)).Uint64()
		}
		for _, own := range part.Settings.Describe().Nodes {
			spec := p.roles[own.Role]
			spec.Name = node.Name(fmt.Sprintf("%s-%d", spec.Role, number))
			if cpus := level.Scale.CPUs; cpus > 0 {
				spec.CPUs = node.CPUs(cpus)
			}
			in.nodes = append(in.nodes, spec)
		}
		all = append(all, in)
	}
	if bundle, ok := p.definition.(workload.Bundle); ok {
		for _, part := range bundle.Parts(load) {
			add(part, fmt.Sprintf("tile-%d/%s", part.Tile, part.Workload), part.Tile)
		}
		return all
	}
	part := p.oneOfEach()[0]
	equals := level.Scale.Instances
	if equals == 0 {
		part.Load = load
		add(part, part.Workload, 1)
	}
	for n := 1; n <= equals; n++ {
		if p.batch() == nil {
			part.Load = p.Study.Load.Levels[0]
		}
		add(part, fmt.Sprintf("%s-%d", part.Workload, n), n)
	}
	return all
}

// oneOfEach returns a part for each kind of workload that the study deploys. Their loads mean nothing.
func (p *Plan) oneOfEach() []workload.Part {
	if bundle, ok := p.definition.(workload.Bundle); ok {
		return bundle.Parts(record.Load{Tiles: 1})
	}
	return []workload.Part{{Part: record.Part{Workload: p.Study.Workload.Kind}, Settings: p.definition.(workload.Deployable)}}
}

// forAgent returns an instance as an agent is told of it.
func (p *Plan) forAgent(in instance) agent.Instance {
	return agent.Instance{Name: in.name, Kind: in.Workload, Settings: p.settings[in.Workload]}
}
