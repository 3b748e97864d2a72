package plan

import (
	"time"

	"tilemark/internal/plan/schedule"
	"tilemark/internal/platform"
	"tilemark/internal/record"
	"tilemark/internal/step"
	"tilemark/internal/study"
	"tilemark/internal/topology"
)

// ActionKind is one kind of thing that can happen under load.
type ActionKind struct {
	// Key is the top-level key of a study that belongs to it.
	Key string
	// Plan decodes that key's section, even if the study lacks it, and reports faults through it.
	// It returns nil if the study does not call for the action.
	Plan func(section study.Section, draft *Draft) Action
}

// Action is an action that a study calls for.
type Action interface {
	// AddTo puts a step.Action in a step. It may also mark the step's plan, and ask for room in its topology.
	AddTo(s *step.Step, facts Facts)
}

// Draft is an arm whose actions are being planned. They may change its units' roles.
type Draft struct {
	Study study.Study
	// Units holds the study's workload, or those of its tenants. It is empty if those have faults.
	Units []*Unit
	// Capabilities is nil if the study names no known platform.
	Capabilities *platform.Capabilities

	arm *Arm
}

func (a *Arm) planActions(kinds []ActionKind, capabilities *platform.Capabilities) {
	draft := &Draft{Study: a.study, Units: a.units, Capabilities: capabilities, arm: a}
	for _, kind := range kinds {
		if action := kind.Plan(a.study.At.Key(kind.Key), draft); action != nil {
			a.actions = append(a.actions, action)
			a.actionKeys = append(a.actionKeys, kind.Key)
		}
	}
}

// ShortestWindow returns the least time for which any step is measured.
func (d *Draft) ShortestWindow() time.Duration {
	return min(d.arm.timingOf(record.Probe).Measure, d.arm.timingOf(record.Confirm).Measure)
}

// CommonInstances returns the instances that every step deploys, with their roles as they now are.
// It returns none for tenants, and for a study that has faults.
func (d *Draft) CommonInstances() []topology.Instance {
	if d.Study.Tenants != nil || d.arm.Variant.Document.Err() != nil {
		return nil
	}
	least := schedule.Level{Load: record.Load{Users: 1}}
	if d.Study.Load.Axis() == record.Tiles {
		least.Load = record.Load{Tiles: 1.0 / record.TileParts}
	}
	if sizes := d.Study.Scale.Sizes; len(sizes) > 0 {
		least.Scale = sizes[0]
	}
	var instances []topology.Instance
	for _, in := range d.arm.instances(least) {
		instances = append(instances, in.Instance)
	}
	return instances
}

// AllowOvertime says that an action may keep a step's load going for longer, so that there must be room for more data.
func (d *Draft) AllowOvertime(overtime time.Duration) { d.arm.overtime = max(d.arm.overtime, overtime) }

// CountHosts says that an action needs Facts.Hosts to ask for the right room.
func (d *Draft) CountHosts() { d.arm.CountsHosts = true }
