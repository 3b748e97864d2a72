// Package harness leads one run through its life: provision, then for each step
// prepare, drive, audit and judge, and at the end clean up.
package harness

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"tilemark/internal/machine"
	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/power"
	"tilemark/internal/record"
	"tilemark/internal/search"
	"tilemark/internal/study"
	"tilemark/internal/workload"
)

// Kinds is the workloads and platforms that a study may name.
type Kinds struct {
	Workloads []workload.Kind
	Platforms []platform.Kind
	// Drivers holds the platforms that drivers can have to themselves, by kind.
	Drivers map[string]func(study.Drivers) platform.Platform
}

// Plan is a study, or one variant of it, that is valid, with its kinds decoded. Making one creates nothing.
type Plan struct {
	Study study.Study
	// Variant is zero in a study without any. LeftOut says why an optional one is not run.
	Variant study.Variant
	LeftOut string
	// Platform holds both nodes and drivers, and tested the nodes alone.
	Platform platform.Platform
	tested   platform.Platform
	// Search is nil if the study names its loads.
	Search *search.Config

	kinds    Kinds
	document *study.Document
	// units holds the study's workload, or those of its tenants.
	units []*unit
	// change is nil unless servers come and go under load, and changing is their role.
	change   *record.Change
	changing node.Role
	power    power.Settings
	tuning   machine.Tuning
	// driver is each driver's size, which a study can set if they are nodes of the platform.
	driver node.Spec
	// driverHosts is nil until the drivers' hosts have been asked, and where there are none to ask.
	driverHosts *driverLimits
	// hostCount is 0 until the platform has been asked for its hosts.
	hostCount int
	// unfitSizes says which of the study's sizes there is no room for, and warnings is what the result is to carry.
	unfitSizes, warnings []platform.Finding
}

// newPlan has each kind decode its part of a study. What is wrong in that waits in the document.
func newPlan(document *study.Document, kinds Kinds) (*Plan, error) {
	p := &Plan{Study: document.Study, document: document, kinds: kinds}
	p.power, p.tuning = power.Decode(p.Study.Power), machine.DecodeTuning(p.Study.Platform.Settings.Key("tuning"))
	defer p.openPlatform()
	tenants := p.Study.Tenants
	if tenants == nil {
		tenants = []study.Tenant{{Workload: p.Study.Workload, Load: p.Study.Load, Nodes: p.Study.Nodes}}
	}
	for _, tenant := range tenants {
		if kind, ok := pick(tenant.Workload, "workload", kinds.Workloads, func(k workload.Kind) string { return k.Name }); ok {
			if err := p.add(kind, tenant); err != nil {
				return nil, err
			}
		}
	}
	p.waitForMeters()
	return p, nil
}

// openPlatform forgets all that was learnt of the hosts, and any connection to them.
func (p *Plan) openPlatform() {
	s := p.Study
	platform.Disconnect(p.Platform)
	p.driverHosts = nil
	nodes := slices.Clone(s.Nodes)
	for _, tenant := range s.Tenants {
		nodes = append(nodes, tenant.Nodes...)
	}
	if kind, ok := pick(s.Platform, "platform", p.kinds.Platforms, func(k platform.Kind) string { return k.Name }); ok {
		p.tested = kind.Open(s.Platform.Settings, nodes)
	}
	if _, able := p.tested.(platform.Evicting); !able && p.tested != nil && s.Failover != nil && s.Failover.Evict {
		s.Failover.At.Key("evict").Faultf("the %s platform cannot evict a node; use kubernetes, or remove this to have it destroyed", s.Platform.Kind)
	}
	p.Platform = p.tested
	if open := p.kinds.Drivers[s.Drivers.Kind]; open != nil && p.batch() == nil && (s.Drivers.Kind != "local" || s.Platform.Kind != "local") {
		p.Platform = platform.Split{Nodes: p.tested, Drivers: open(s.Drivers)}
	}
}

// batch returns nil unless the workload has jobs in place of users.
func (p *Plan) batch() workload.Batch {
	if len(p.units) == 0 {
		return nil
	}
	batch, _ := p.units[0].definition.(workload.Batch)
	return batch
}

func pick[Kind any](choice study.Choice, what string, kinds []Kind, name func(Kind) string) (none Kind, ok bool) {
	var names []string
	for _, kind := range kinds {
		if name(kind) == choice.Kind {
			return kind, true
		}
		names = append(names, name(kind))
	}
	if choice.Kind != "" { // a missing kind has been reported already
		choice.Settings.Key("kind").Faultf("unknown %s %q%s", what, choice.Kind, study.Suggest(choice.Kind, names))
	}
	return none, false
}

func (p *Plan) add(kind workload.Kind, tenant study.Tenant) error {
	u := &unit{Tenant: tenant, definition: kind.New()}
	u.definition.Configure(tenant.Workload.Settings)
	u.description = u.definition.Describe()
	_, plain := u.definition.(workload.Workload)
	_, jobs := u.definition.(workload.Batch)
	switch at := tenant.Workload.Settings.Key("kind"); {
	case tenant.Name != "" && !plain:
		at.Faultf("a tenant is one application with its users, which the %s workload is not", kind.Name)
		return nil
	case tenant.Name != "" && u.description.Pass != nil:
		at.Faultf("the %s workload's steps last whole passes, so it cannot be a tenant", kind.Name)
		return nil
	case jobs:
		p.planJobs(kind.Name)
	case len(u.description.Axes) == 0:
		at.Faultf("the %s workload runs only as part of a tile", kind.Name)
		return nil
	default:
		p.planLoad(kind.Name, tenant.Load, u.description)
	}
	p.units = append(p.units, u)
	defaults := u.description.Nodes
	if p.Study.Drivers.Kind == "platform" {
		defaults = append(slices.Clone(defaults), node.Spec{Role: node.Driver})
	}
	u.size(defaults)
	p.driver = cmp.Or(p.driver, u.roles[node.Driver].Spec)
	delete(u.roles, node.Driver)
	p.checkScale(u)
	p.planChange(u)
	return u.encode()
}

// planLoad checks that the workload can take the study's load, and sets up the search if there is one.
func (p *Plan) planLoad(kind string, load study.Load, description workload.Description) {
	axes := description.Axes
	offered := slices.Sorted(maps.Keys(axes))
	slices.Reverse(offered) // users first
	axis, at := load.Axis(), load.At
	switch {
	case load.Find != nil:
		at = at.Key("find")
	case len(load.Levels) > 0:
		at = at.Key(string(axis))
	case load.Path != nil && !description.Paths:
		at.Key("path").Faultf("the %s workload cannot follow a path; give %q a list, for one step at each load", kind, offered[0])
		return
	case load.Path != nil:
		at = at.Key("path")
	case !at.Exists():
		at.Faultf("the %s workload needs a \"load\", such as {%s: %v} or {find: %[2]s}", kind, offered[0], axes[offered[0]].Start)
		return
	default:
		return // the section has a fault of its own
	}
	span, ok := axes[axis]
	if !ok {
		mend := fmt.Sprintf("use %q", offered[0])
		if description.NarrowedBy != "" {
			mend += fmt.Sprintf(", or remove %q from the workload", description.NarrowedBy)
		}
		at.Faultf("the %s workload's load cannot be given as %q; %s", kind, axis, mend)
		return
	}
	if find := load.Find; find != nil {
		rigour := study.RigourOf(p.Study.Profile, axis)
		c := search.Config{Axis: axis, SearchPlan: record.SearchPlan{
			Start: cmp.Or(find.From, span.Start), Lowest: cmp.Or(find.From, span.Lowest), Highest: find.To,
			Resolution: rigour.Resolution, Confirmations: rigour.Confirmations,
		}}
		if c.Highest > 0 {
			c.Start, c.Lowest = min(c.Start, c.Highest), min(c.Lowest, c.Highest)
		}
		p.Search = &c
	}
}

// hasNodes is false for a study that only drives a service of the user's own.
func (p *Plan) hasNodes() bool {
	return slices.ContainsFunc(p.units, func(u *unit) bool { return len(u.roles) > 0 })
}

// Redact removes the study's secrets from a text.
func (p *Plan) Redact(text string) string { return p.document.Redact(text) }
