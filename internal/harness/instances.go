package harness

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"

	"tilemark/internal/agent"
	"tilemark/internal/node"
	"tilemark/internal/record"
	"tilemark/internal/workload"
)

// instance is a workload as it is deployed at one load.
type instance struct {
	workload.Part
	unit *unit
	name string
	// number counts equal instances, tiles or tenants from 1.
	number int
	// seed differs between equal instances, so that their data does not deduplicate away.
	seed uint64
	// nodes and seats are those that a step starts with, and then those that may join it.
	nodes []node.Demand
	seats []seat
	needs workload.Needs
}

// seat is the place of one server. It has the name that its node would have.
type seat struct {
	name  node.Name
	role  role
	index int
	in    node.Name
}

func (s seat) spare() bool { return s.index >= s.role.count }

// instances returns the deployment of a level: a lone workload, several equal ones, tenants, or the parts of tiles.
func (p *Plan) instances(level Level) (all []instance) {
	add := func(u *unit, part workload.Part, name string, number int) {
		in := instance{Part: part, unit: u, name: name, number: number, seed: p.Study.Seed, needs: part.Settings.Needs(part.Load, p.Study.Profile, p.longestStep())}
		if number > 1 {
			in.seed = rand.NewPCG(p.Study.Seed, uint64(number)).Uint64()
		}
		in.seat(level.Scale, part.Tile == 0 && level.Scale.Instances == 0 && u.Name == "")
		all = append(all, in)
	}
	first := p.units[0]
	if bundle, ok := first.definition.(workload.Bundle); ok {
		for _, part := range bundle.Parts(level.Load) {
			add(first, part, fmt.Sprintf("tile-%d/%s", part.Tile, part.Workload), part.Tile)
		}
		return all
	}
	for i, u := range p.units {
		part := u.oneOfEach()[0]
		if len(u.Load.Levels) > 0 {
			part.Load = u.Load.Levels[0]
		}
		switch {
		case u.Name != "":
			if level.Tenancy == record.Together || level.Tenancy == record.Alone(u.Name) {
				add(u, part, u.Name, i+1)
			}
		case level.Scale.Instances == 0:
			part.Load = level.Load
			add(u, part, part.Workload, 1)
		default:
			for n := 1; n <= level.Scale.Instances; n++ {
				add(u, part, fmt.Sprintf("%s-%d", part.Workload, n), n)
			}
		}
	}
	return all
}

// seat gives the instance its servers, and the nodes for them. A lone instance's names do not need its number.
func (in *instance) seat(scale record.Scale, lone bool) {
	name := func(r role, index int) node.Name {
		switch {
		case lone:
			return node.Name(fmt.Sprintf("%s-%d", r.Role, index+1))
		case index > 0:
			return node.Name(fmt.Sprintf("%s-%d-%d", r.Role, in.number, index+1))
		}
		return node.Name(fmt.Sprintf("%s-%d", r.Role, in.number))
	}
	for _, own := range in.Settings.Describe().Nodes {
		r := in.unit.roles[own.Role]
		if r.tier.PerUser {
			r.count, r.most = in.Load.Users, in.Load.Users
		}
		if scale.CPUs > 0 {
			r.CPUs = node.CPUs(scale.CPUs)
		}
		for index := range r.most {
			s := seat{name: name(r, index), role: r, index: index, in: name(r, index)}
			if host := in.unit.roles[r.with]; r.with != "" {
				s.in, s.role.CPUs = name(host, index%host.count), host.CPUs
			} else {
				spec := r.Spec
				spec.Name = s.name
				in.nodes = append(in.nodes, node.Demand{Spec: spec, Needs: agentNeeds, Spare: s.spare()})
			}
			in.seats = append(in.seats, s)
		}
	}
	for _, s := range in.seats {
		i := slices.IndexFunc(in.nodes, func(n node.Demand) bool { return n.Spec.Name == s.in })
		s.addTo(&in.nodes[i], in.needs.Nodes[s.role.Role])
	}
}

// addTo adds what a server asks of its node, given what its whole tier needs.
func (s seat) addTo(n *node.Demand, tier node.Needs) {
	among := s.role.most
	if s.role.floats() {
		among = 1 // one of them does all the work
	} else if s.role.loses {
		among = max(1, among-1)
	}
	own := node.Needs{Descriptors: tier.Descriptors / among, Memory: tier.Memory / node.Bytes(among), Disk: tier.Disk / node.Bytes(among)}
	n.Needs, n.Programs, n.Spec.Shares = n.Needs.Plus(own), append(n.Programs, s.role.programs()...), n.Spec.Shares || s.role.Shares
	for _, program := range s.role.programs() {
		n.Spec.Flavour, n.Spec.Privileges = cmp.Or(program.Flavour, node.Full), n.Spec.Privileges|program.Privileges
	}
	// A guest brings its memory along.
	if s.name != s.in && n.Spec.Memory > 0 {
		n.Spec.Memory += max(s.role.Memory, own.Memory)
	}
}

// forAgent returns an instance as an agent is told of it.
func (in instance) forAgent() agent.Instance {
	return agent.Instance{Name: in.name, Kind: in.Workload, Settings: in.unit.settings[in.Workload]}
}

// tiered reports whether its servers are those of a full stack.
func (in instance) tiered() bool {
	return slices.ContainsFunc(in.seats, func(s seat) bool { return s.role.tier.Leads })
}
