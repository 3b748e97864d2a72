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

// Plan is a study that is valid, with its kinds decoded. Making one creates nothing.
type Plan struct {
	Study study.Study
	// Platform holds both nodes and drivers, and tested the nodes alone.
	Platform platform.Platform
	tested   platform.Platform
	// Search is nil if the study names its loads.
	Search *search.Config

	document    *study.Document
	definition  workload.Definition
	description workload.Description
	// roles holds each role's node, at the study's size, and settings each kind of workload as agents are sent it.
	roles    map[node.Role]node.Spec
	settings map[string]json.RawMessage
	// driver is each driver's size, which a study can set if they are nodes of the platform.
	driver node.Spec
	// leftOut says which of the study's sizes there is no room for.
	leftOut []platform.Finding
}

// NewPlan has each kind decode its part of a study. A bad study gives a *study.Faults with all that is wrong in it.
func NewPlan(document *study.Document, kinds Kinds) (*Plan, error) {
	s := document.Study
	p := &Plan{Study: s, document: document}
	if kind, ok := pick(s.Platform, "platform", kinds.Platforms, func(k platform.Kind) string { return k.Name }); ok {
		p.tested = kind.Open(s.Platform.Settings, s.Nodes)
	}
	p.Platform = p.tested
	if open := kinds.Drivers[s.Drivers.Kind]; open != nil && (s.Drivers.Kind != "local" || s.Platform.Kind != "local") {
		p.Platform = platform.Split{Nodes: p.tested, Drivers: open(s.Drivers)}
	}
	if kind, ok := pick(s.Workload, "workload", kinds.Workloads, func(k workload.Kind) string { return k.Name }); ok {
		if err := p.add(kind); err != nil {
			return nil, err
		}
	}
	if err := document.Err(); err != nil {
		return nil, err
	}
	return p, nil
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
	if len(p.description.Axes) == 0 {
		p.Study.Workload.Settings.Key("kind").Faultf("the %s workload runs only as part of a tile", kind.Name)
		return nil
	}
	p.planLoad(kind.Name, p.description)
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

// levels returns the load of each step of a study that names them. A path is one step, known by its peak.
func (p *Plan) levels() []record.Load {
	if path := p.Study.Load.Path; path != nil {
		return []record.Load{path.Peak()}
	}
	if sizes := p.Study.Scale.Sizes; len(sizes) > 0 {
		return scaled(p.Study.Load.Levels[0], sizes)
	}
	return p.Study.Load.Levels
}

// FirstLoad returns the load of the first step.
func (p *Plan) FirstLoad() record.Load {
	if p.Search != nil {
		return p.Search.Axis.At(p.Search.Start)
	}
	return p.levels()[0]
}

// KnownLoad returns the highest load that the run is sure to try.
func (p *Plan) KnownLoad() record.Load {
	highest := p.FirstLoad()
	for _, load := range p.levels() {
		if load.Amount() > highest.Amount() {
			highest = load
		}
	}
	return highest
}

// step returns the plan of one step.
func (p *Plan) step(number int, purpose record.Purpose, load record.Load) record.StepPlan {
	step := record.StepPlan{Number: number, Purpose: purpose, Profile: p.Study.Profile, Load: load, Scale: p.scaleAt(load), Timing: p.Study.Timing.Timing}
	if purpose == record.Confirm {
		step.Timing.Measure = p.Study.Timing.Confirm
	}
	step.Path = p.Study.Load.Path
	for _, instance := range p.instances(load) {
		sure := instance.Load
		if step.Path != nil {
			sure = step.Path.Trough() // for the samples that can surely be expected
		}
		rules := instance.Settings.Rules(sure).Relaxed(max(1, p.Study.Relax))
		rules.Instance, rules.Part = instance.name, instance.Part.Part
		step.Rules = append(step.Rules, rules)
	}
	return step
}
