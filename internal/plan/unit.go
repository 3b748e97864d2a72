package plan

import (
	"cmp"
	"encoding/json"
	"slices"

	"tilemark/internal/node"
	"tilemark/internal/record"
	"tilemark/internal/study"
	"tilemark/internal/topology"
	"tilemark/internal/workload"
)

// Unit is a workload as a study sets it. Its name is empty unless it is a tenant's.
type Unit struct {
	study.Tenant
	Description workload.Description
	// Roles holds each of its roles at the study's size.
	Roles map[node.Role]topology.Role

	// unusedImages holds those that the study gives roles, and that the platform does not run.
	unusedImages map[node.Role]string

	definition workload.Definition
	// settings holds each kind of workload that it deploys, as agents are sent it.
	settings map[string]json.RawMessage
}

func (a *Arm) addUnit(kind workload.Kind, tenant study.Tenant) error {
	u := &Unit{Tenant: tenant, definition: kind.New()}
	u.definition.Configure(tenant.Workload.Settings)
	u.Description = u.definition.Describe()
	_, plain := u.definition.(workload.Workload)
	switch at := tenant.Workload.Settings.Key("kind"); {
	case tenant.Name != "" && !plain:
		at.Faultf("a tenant is one application with its users, which the %s workload is not", kind.Name)
		return nil
	case tenant.Name != "" && u.Description.Pass != nil:
		at.Faultf("the %s workload's steps last whole passes, so it cannot be a tenant", kind.Name)
		return nil
	case u.hasJobs():
		a.checkJobs(kind.Name)
	case len(u.Description.Axes) == 0:
		at.Faultf("the %s workload runs only as part of a tile", kind.Name)
		return nil
	default:
		a.planLoad(kind.Name, tenant.Load, u.Description)
	}
	a.units = append(a.units, u)
	defaults := u.Description.Nodes
	if a.study.Drivers.Kind == "platform" {
		defaults = append(slices.Clone(defaults), node.Spec{Role: node.Driver})
	}
	u.size(defaults)
	a.Drivers.spec = cmp.Or(a.Drivers.spec, u.Roles[node.Driver].Spec)
	delete(u.Roles, node.Driver)
	if !topology.Link(u.Roles) {
		tenant.Workload.Settings.Faultf("some roles of the %s workload would each have to start after the other",
			kind.Name)
	}
	a.checkScale(u)
	return u.encode()
}

// size gives the unit its roles, with the study's settings in place of the defaults.
func (u *Unit) size(defaults []node.Spec) {
	u.Roles = map[node.Role]topology.Role{}
	var names []string
	for _, spec := range defaults {
		tier := u.Description.Tiers[spec.Role]
		count := max(1, tier.Count)
		u.Roles[spec.Role] = topology.Role{Spec: spec, Tier: tier, Count: count, Most: count}
		names = append(names, string(spec.Role))
	}
	for _, s := range u.Nodes {
		role, known := u.Roles[s.Role]
		switch kind := u.Workload.Kind; {
		case len(names) == 0:
			s.At.Faultf("the %s workload has no nodes, so there is no role %q to size", kind, s.Role)
		case !known:
			s.At.Faultf("the %s workload has no role %q%s", kind, s.Role, study.Suggest(string(s.Role), names))
		default:
			u.Roles[s.Role] = resized(role, s)
		}
	}
	for _, s := range u.Nodes {
		if _, known := u.Roles[s.Role]; known && s.With != "" {
			u.checkWith(s, names)
		}
	}
}

func resized(r topology.Role, s study.NodeSettings) topology.Role {
	if CheckCount(s.At.Key("count"), r, s.Count) {
		r.Count = cmp.Or(s.Count, r.Count)
	}
	r.Most = r.Count
	r.CPUs = cmp.Or(s.CPUs, r.CPUs)
	if s.Unlimited {
		r.CPUs = 0
	}
	r.Memory = cmp.Or(s.Memory, r.Memory)
	r.Disk = cmp.Or(s.Disk, r.Disk)
	r.Host, r.Datastore, r.Reserve, r.With = s.Host, s.Datastore, s.Reserve, s.With
	return r
}

// CheckCount reports whether a role can have so many servers, and else gives the section a fault.
func CheckCount(at study.Section, r topology.Role, count int) bool {
	switch most := max(1, r.Tier.Most); {
	case count > 0 && r.Tier.CountedBy != "":
		at.Faultf("the number of these nodes is set by %s", r.Tier.CountedBy)
	case count <= most:
		return true
	case most == 1:
		at.Faultf("the role %q has exactly one node; to make it larger, set \"cpus\"", r.Role)
	default:
		at.Faultf("the role %q can have at most %d nodes", r.Role, most)
	}
	return false
}

func (u *Unit) checkWith(s study.NodeSettings, names []string) {
	at := s.At.Key("with")
	host, known := u.Roles[s.With]
	hasBoth := func(part workload.Part) bool {
		nodes := part.Settings.Describe().Nodes
		has := func(r node.Role) bool {
			return slices.ContainsFunc(nodes, func(n node.Spec) bool { return n.Role == r })
		}
		return has(s.Role) && has(s.With)
	}
	switch {
	case !known:
		at.Faultf("there is no role %q%s", s.With, study.Suggest(string(s.With), names))
	case host.With != "":
		at.Faultf("%s must name a role that has nodes of its own, which %q has not", at, s.With)
	case u.hasJobs() || !slices.ContainsFunc(u.oneOfEach(), hasBoth):
		at.Faultf("only the tiers of one application can share a node")
	case u.Roles[s.Role].Floats():
		at.Faultf("servers that share an address need a node each")
	}
	for _, key := range []string{"cpus", "disk", "host", "datastore", "reserve", "unlimited"} {
		if at := s.At.Key(key); at.Exists() {
			at.Faultf("%s has no node of its own to set %q for; set it under nodes.%s", s.Role, key, s.With)
		}
	}
}

// chooseImages has a role with an image start from that, if the platform runs images. Elsewhere it runs its command.
func (u *Unit) chooseImages(runsImages bool, platform string) {
	u.unusedImages = map[node.Role]string{}
	for _, spec := range u.Description.Nodes {
		role := u.Roles[spec.Role]
		switch {
		case role.Image.Name == "":
		case runsImages:
			role.Flavour, role.Tier.Programs = "", nil
		case role.Tier.NeedsImage:
			u.Workload.Settings.Faultf("the role %q has only an image, which the %s platform cannot run; "+
				`give it a "command" too, or use docker (with "inside" for guests) or kubernetes`, role.Role, platform)
		default:
			u.unusedImages[spec.Role] = role.Image.Name
			role.Image = node.Image{}
		}
		u.Roles[spec.Role] = role
	}
	for _, s := range u.Nodes {
		if s.With != "" && u.Roles[s.Role].Image != u.Roles[s.With].Image {
			s.At.Key("with").Faultf("only roles of the same image can share a container")
		}
	}
}

// NodeRole returns the role in whose nodes a role's servers run.
func (u *Unit) NodeRole(r node.Role) node.Role { return cmp.Or(u.Roles[r].With, r) }

func (u *Unit) hasJobs() bool {
	_, jobs := u.definition.(workload.Batch)
	return jobs
}

// oneOfEach returns a part for each kind of workload that the unit deploys. Their loads mean nothing.
func (u *Unit) oneOfEach() []workload.Part {
	if bundle, ok := u.definition.(workload.Bundle); ok {
		return bundle.Parts(record.Load{Tiles: 1})
	}
	return []workload.Part{{Part: record.Part{Workload: u.Workload.Kind}, Settings: u.definition.(workload.Deployable)}}
}

func (u *Unit) encode() error {
	u.settings = map[string]json.RawMessage{}
	for _, part := range u.oneOfEach() {
		encoded, err := json.Marshal(part.Settings)
		if err != nil {
			return err
		}
		u.settings[part.Workload] = encoded
	}
	return nil
}
