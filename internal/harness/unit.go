package harness

import (
	"cmp"
	"encoding/json"
	"slices"

	"tilemark/internal/node"
	"tilemark/internal/record"
	"tilemark/internal/study"
	"tilemark/internal/workload"
)

// unit is a workload as a study sets it. Its name is empty unless it is a tenant's.
type unit struct {
	study.Tenant
	definition  workload.Definition
	description workload.Description
	roles       map[node.Role]role
	// settings holds each kind of workload that it deploys, as agents are sent it.
	settings map[string]json.RawMessage
}

// role is a tier at the study's size.
type role struct {
	node.Spec
	tier workload.Tier
	// count is the servers that a step starts with, and most those that it can come to have.
	count, most int
	// loses is true if one of them is to be lost under load.
	loses bool
	// with is the role in whose nodes its servers run, if they have none of their own.
	with node.Role
}

// programs returns what its servers run beside the agent.
func (r role) programs() []node.Program {
	if r.floats() {
		return slices.Concat(r.tier.Programs, r.tier.Floating)
	}
	return r.tier.Programs
}

func (r role) floats() bool { return r.most > 1 && r.tier.Floating != nil }

// size gives the unit its roles, with the study's settings in place of the defaults.
func (u *unit) size(defaults []node.Spec) {
	kind := u.Workload.Kind
	u.roles = map[node.Role]role{}
	var names []string
	for _, spec := range defaults {
		tier := u.description.Tiers[spec.Role]
		u.roles[spec.Role], names = role{Spec: spec, tier: tier, count: max(1, tier.Count), most: max(1, tier.Count)}, append(names, string(spec.Role))
	}
	for _, s := range u.Nodes {
		r, known := u.roles[s.Role]
		if len(names) == 0 {
			s.At.Faultf("the %s workload has no nodes, so there is no role %q to size", kind, s.Role)
			continue
		} else if !known {
			s.At.Faultf("the %s workload has no role %q%s", kind, s.Role, study.Suggest(string(s.Role), names))
			continue
		}
		if r.checkCount(s.At.Key("count"), s.Count) {
			r.count = cmp.Or(s.Count, r.count)
		}
		r.CPUs, r.Memory, r.Disk = cmp.Or(s.CPUs, r.CPUs), cmp.Or(s.Memory, r.Memory), cmp.Or(s.Disk, r.Disk)
		if r.Host, r.Datastore, r.Reserve, r.with, r.most = s.Host, s.Datastore, s.Reserve, s.With, r.count; s.Unlimited {
			r.CPUs = 0
		}
		u.roles[s.Role] = r
	}
	for _, s := range u.Nodes {
		if _, known := u.roles[s.Role]; known && s.With != "" {
			u.checkWith(s, names)
		}
	}
}

func (r role) checkCount(at study.Section, count int) bool {
	switch most := max(1, r.tier.Most); {
	case count > 0 && r.tier.CountedBy != "":
		at.Faultf("the number of these nodes is set by %s", r.tier.CountedBy)
	case count <= most:
		return true
	case most == 1:
		at.Faultf("the role %q has exactly one node; to make it larger, set \"cpus\"", r.Role)
	default:
		at.Faultf("the role %q can have at most %d nodes", r.Role, most)
	}
	return false
}

func (u *unit) checkWith(s study.NodeSettings, names []string) {
	at, guest := s.At.Key("with"), u.roles[s.Role]
	host, known := u.roles[s.With]
	together := func(part workload.Part) bool {
		nodes := part.Settings.Describe().Nodes
		has := func(r node.Role) bool {
			return slices.ContainsFunc(nodes, func(n node.Spec) bool { return n.Role == r })
		}
		return has(s.Role) && has(s.With)
	}
	switch {
	case !known:
		at.Faultf("there is no role %q%s", s.With, study.Suggest(string(s.With), names))
	case host.with != "":
		at.Faultf("%s must name a role that has nodes of its own, which %q has not", at, s.With)
	case u.batch() || !slices.ContainsFunc(u.oneOfEach(), together):
		at.Faultf("only the tiers of one application can share a node")
	case guest.floats():
		at.Faultf("servers that share an address need a node each")
	}
	for _, key := range []string{"cpus", "disk", "host", "datastore", "reserve", "unlimited"} {
		if at := s.At.Key(key); at.Exists() {
			at.Faultf("%s has no node of its own to set %q for; set it under nodes.%s", s.Role, key, s.With)
		}
	}
}

// hostOf returns the role in whose nodes one runs.
func (u *unit) hostOf(r node.Role) node.Role { return cmp.Or(u.roles[r].with, r) }

func (u *unit) batch() bool {
	_, jobs := u.definition.(workload.Batch)
	return jobs
}

// oneOfEach returns a part for each kind of workload that the unit deploys. Their loads mean nothing.
func (u *unit) oneOfEach() []workload.Part {
	if bundle, ok := u.definition.(workload.Bundle); ok {
		return bundle.Parts(record.Load{Tiles: 1})
	}
	return []workload.Part{{Part: record.Part{Workload: u.Workload.Kind}, Settings: u.definition.(workload.Deployable)}}
}

func (u *unit) encode() (err error) {
	u.settings = map[string]json.RawMessage{}
	for _, part := range u.oneOfEach() {
		if u.settings[part.Workload], err = json.Marshal(part.Settings); err != nil {
			return err
		}
	}
	return nil
}
