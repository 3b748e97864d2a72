package plan

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"

	"tilemark/internal/agent"
	"tilemark/internal/node"
	"tilemark/internal/plan/schedule"
	"tilemark/internal/record"
	"tilemark/internal/topology"
	"tilemark/internal/workload"
)

// instance is a topology.Instance, with the unit that it comes from.
type instance struct {
	topology.Instance
	unit *Unit
}

// instances returns what a level deploys: a lone workload, several equal ones, tenants, or the parts of tiles.
func (a *Arm) instances(level schedule.Level) []instance {
	var all []instance
	add := func(u *Unit, part workload.Part, name string, number int) {
		all = append(all, a.instance(u, part, name, number, level.Scale))
	}
	if bundle, ok := a.units[0].definition.(workload.Bundle); ok {
		for _, part := range bundle.Parts(level.Load) {
			add(a.units[0], part, fmt.Sprintf("tile-%d/%s", part.Tile, part.Workload), part.Tile)
		}
		return all
	}
	for i, u := range a.units {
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

func (a *Arm) instance(u *Unit, part workload.Part, name string, number int, scale record.Scale) instance {
	kind := cmp.Or(part.Kind, part.Workload)
	in := instance{unit: u, Instance: topology.Instance{
		Part: part, Agent: agent.Instance{Name: name, Kind: kind, Settings: u.settings[part.Workload]},
		Number: number, Seed: a.study.Seed, Needs: part.Settings.Needs(part.Load, a.study.Profile, a.longestStep()),
	}}
	if number > 1 {
		in.Seed = rand.NewPCG(a.study.Seed, uint64(number)).Uint64()
	}
	in.addServers(scale, part.Tile == 0 && scale.Instances == 0 && u.Name == "")
	for _, slot := range in.Servers {
		i := slices.IndexFunc(in.Nodes, func(n node.Demand) bool { return n.Spec.Name == slot.NodeName })
		addDemand(&in.Nodes[i], slot, in.Needs.Nodes[slot.Role.Role])
	}
	if u.hasJobs() {
		in.Servers = nil // a job starts what it needs itself
	}
	return in
}

// addServers gives the instance its servers, and the nodes for them. A lone instance's names do not need its number.
func (in *instance) addServers(scale record.Scale, lone bool) {
	name := func(r topology.Role, index int) node.Name {
		switch {
		case lone:
			return node.Name(fmt.Sprintf("%s-%d", r.Role, index+1))
		case index > 0:
			return node.Name(fmt.Sprintf("%s-%d-%d", r.Role, in.Number, index+1))
		}
		return node.Name(fmt.Sprintf("%s-%d", r.Role, in.Number))
	}
	for _, own := range in.Settings.Describe().Nodes {
		role := in.unit.Roles[own.Role]
		if role.Tier.PerUser {
			role.Count, role.Most = in.Load.Users, in.Load.Users
		}
		if scale.CPUs > 0 {
			role.CPUs = node.CPUs(scale.CPUs)
		}
		for index := range role.Most {
			slot := topology.Slot{Name: name(role, index), NodeName: name(role, index), Role: role, Index: index}
			if role.With != "" {
				host := in.unit.Roles[role.With]
				slot.NodeName, slot.Role.CPUs = name(host, index%host.Count), host.CPUs
			} else {
				spec := role.Spec
				spec.Name = slot.Name
				demand := node.Demand{Spec: spec, Needs: topology.AgentNeeds, Spare: index >= role.Count}
				in.Nodes = append(in.Nodes, demand)
			}
			in.Servers = append(in.Servers, slot)
		}
	}
}

// addDemand adds what a server asks of its node, given what all of its role's servers need together.
func addDemand(n *node.Demand, s topology.Slot, all node.Needs) {
	among := s.Role.Most
	if s.Role.Floats() {
		among = 1 // one of them does all the work
	} else if s.Role.LosesOne {
		among = max(1, among-1)
	}
	own := node.Needs{
		Descriptors: all.Descriptors / among,
		Memory:      all.Memory / node.Bytes(among),
		Disk:        all.Disk / node.Bytes(among),
	}
	n.Needs = n.Needs.Plus(own)
	n.Programs = append(n.Programs, s.Role.Programs()...)
	n.Spec.Shares = n.Spec.Shares || s.Role.Shares
	for _, program := range s.Role.Programs() {
		n.Spec.Flavour = cmp.Or(program.Flavour, node.Full)
		n.Spec.Privileges |= program.Privileges
	}
	// A server in another's node brings its memory along.
	if s.Name != s.NodeName && n.Spec.Memory > 0 {
		n.Spec.Memory += max(s.Role.Memory, own.Memory)
	}
}
