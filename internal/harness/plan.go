// Package harness leads one run through its life: provision, then for each step
// prepare, drive, audit and judge, and at the end clean up.
package harness

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"tilemark/internal/node"
	"tilemark/internal/platform"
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

	kinds       Kinds
	document    *study.Document
	definition  workload.Definition
	description workload.Description
	// roles holds each role's node, at the study's size, and settings each kind of workload as agents are sent it.
	roles    map[node.Role]node.Spec
	settings map[string]json.RawMessage
	// driver is each driver's size, which a study can set if they are nodes of the platform.
	driver node.Spec
	// unfitSizes says which of the study's sizes there is no room for, and warnings is what the result is to carry.
	unfitSizes, warnings []platform.Finding
}

// newPlan has each kind decode its part of a study. What is wrong in that waits in the document.
func newPlan(document *study.Document, kinds Kinds) (*Plan, error) {
	p := &Plan{Study: document.Study, document: document, kinds: kinds}
	defer p.openPlatform()
	if kind, ok := pick(p.Study.Workload, "workload", kinds.Workloads, func(k workload.Kind) string { return k.Name }); ok {
		return p, p.add(kind)
	}
	return p, nil
}

// openPlatform forgets all that was learnt of the hosts, and any connection to them.
func (p *Plan) openPlatform() {
	s := p.Study
	platform.Disconnect(p.Platform)
	if kind, ok := pick(s.Platform, "platform", p.kinds.Platforms, func(k platform.Kind) string { return k.Name }); ok {
		p.tested = kind.Open(s.Platform.Settings, s.Nodes)
	}
	p.Platform = p.tested
	if open := p.kinds.Drivers[s.Drivers.Kind]; open != nil && p.batch() == nil && (s.Drivers.Kind != "local" || s.Platform.Kind != "local") {
		p.Platform = platform.Split{Nodes: p.tested, Drivers: open(s.Drivers)}
	}
}

// batch returns nil unless the workload has jobs in place of users.
func (p *Plan) batch() workload.Batch {
	batch, _ := p.definition.(workload.Batch)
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

func (p *Plan) add(kind workload.Kind) error {
	p.definition = kind.New()
	p.definition.Configure(p.Study.Workload.Settings)
	p.description = p.definition.Describe()
	switch {
	case p.batch() != nil:
		p.planJobs(kind.Name)
	case len(p.description.Axes) == 0:
		p.Study.Workload.Settings.Key("kind").Faultf("the %s workload runs only as part of a tile", kind.Name)
		return nil
	default:
		p.planLoad(kind.Name, p.description)
	}
	defaults := p.description.Nodes
	if p.Study.Drivers.Kind == "platform" {
		defaults = append(slices.Clone(defaults), node.Spec{Role: node.Driver})
	}
	p.roles = sized(kind.Name, defaults, p.Study.Nodes)
	p.driver = p.roles[node.Driver]
	delete(p.roles, node.Driver)
	p.checkScale(kind.Name)
	p.settings = map[string]json.RawMessage{}
	for _, part := range p.oneOfEach() {
		settings, err := json.Marshal(part.Settings)
		if err != nil {
			return err
		}
		p.settings[part.Workload] = settings
	}
	return nil
}

// planLoad checks that the workload can take the study's load, and sets up the search if there is one.
func (p *Plan) planLoad(kind string, description workload.Description) {
	load, axes := p.Study.Load, description.Axes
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
		at.Faultf("the %s workload's load cannot be given as %q; use %q", kind, axis, offered[0])
		return
	}
	if find := load.Find; find != nil {
		rigour := study.RigourOf(p.Study.Profile, axis)
		c := search.Config{
			Axis: axis, Start: cmp.Or(find.From, span.Start), Lowest: cmp.Or(find.From, span.Lowest), Highest: find.To,
			Resolution: rigour.Resolution, Confirmations: rigour.Confirmations,
		}
		if c.Highest > 0 {
			c.Start, c.Lowest = min(c.Start, c.Highest), min(c.Lowest, c.Highest)
		}
		p.Search = &c
	}
}

// sized returns a workload's nodes, with the study's settings in place of the defaults.
func sized(kind string, defaults []node.Spec, settings []study.NodeSettings) map[node.Role]node.Spec {
	specs := map[node.Role]node.Spec{}
	var roles []string
	for _, spec := range defaults {
		specs[spec.Role], roles = spec, append(roles, string(spec.Role))
	}
	for _, s := range settings {
		spec, known := specs[s.Role]
		if len(roles) == 0 {
			s.At.Faultf("the %s workload has no nodes, so there is no role %q to size", kind, s.Role)
			continue
		} else if !known {
			s.At.Faultf("the %s workload has no role %q%s", kind, s.Role, study.Suggest(string(s.Role), roles))
			continue
		}
		if s.Count > 1 {
			s.At.Key("count").Faultf("the role %q has exactly one node; to make it larger, set \"cpus\"", s.Role)
		}
		spec.CPUs, spec.Memory, spec.Disk = cmp.Or(s.CPUs, spec.CPUs), cmp.Or(s.Memory, spec.Memory), cmp.Or(s.Disk, spec.Disk)
		spec.Host, spec.Datastore, spec.Reserve = s.Host, s.Datastore, s.Reserve
		specs[s.Role] = spec
	}
	return specs
}

// Redact removes the study's secrets from a text.
func (p *Plan) Redact(text string) string { return p.document.Redact(text) }
