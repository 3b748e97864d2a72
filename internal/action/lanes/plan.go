// Package lanes is the action of migrating and cloning nodes beside tiles. Each kind of operation has its lanes,
// and each lane does its operation on one node, pauses, and does it again.
package lanes

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"tilemark/internal/node"
	"tilemark/internal/plan"
	"tilemark/internal/platform"
	"tilemark/internal/record"
	"tilemark/internal/step"
	"tilemark/internal/study"
)

// usualDeadline is how long an operation may take, unless the study sets a deadline.
const usualDeadline = 10 * time.Minute

// settings is the study's "infra" section.
type settings struct {
	Skip bool `study:"skip"`
	// Deadline is 0 if the study leaves it open.
	Deadline time.Duration `study:"deadline,min=1ms,max=2h"`
}

// Kind returns the kind of action. Every load of tiles has it.
func Kind() plan.ActionKind { return plan.ActionKind{Key: "infra", Plan: planLanes} }

func planLanes(section study.Section, draft *plan.Draft) plan.Action {
	var given settings
	section.Decode(&given)
	axis := draft.Study.Load.Axis()
	if draft.Study.Tenants != nil {
		axis = record.Users
	}
	if given != (settings{}) && axis != "" && axis != record.Tiles {
		section.Faultf("infra is only for a load of tiles, beside which nodes are migrated and cloned; remove it")
	}
	switch {
	case axis != record.Tiles || len(draft.Units) == 0 || draft.Capabilities == nil:
		return nil
	case draft.Units[0].Description.OwnTile:
		return absent{why: "they belong to the parts of the standard tile."}
	case draft.Capabilities.UnsupportedOps == nil:
		return absent{why: fmt.Sprintf("the %s platform can do none of them.", draft.Study.Platform.Kind)}
	case given.Skip:
		return absent{why: "the study skips them."}
	}
	p := planned{
		roles: map[record.InfraKind]node.Role{},
		pause: study.RigourOf(draft.Study.Profile, record.Tiles).Pause, deadline: cmp.Or(given.Deadline, usualDeadline),
	}
	for kind, role := range draft.Units[0].Description.Infra {
		p.roles[kind] = draft.Units[0].NodeRole(role)
	}
	draft.AllowOvertime(overtime(p.deadline))
	draft.CountHosts()
	return p
}

// overtime returns how long a window may stay open for operations that are still under way.
func overtime(deadline time.Duration) time.Duration { return deadline + platform.CallTimeout }

// planned is the lanes of a study.
type planned struct {
	// roles gives the role whose node each kind of operation moves or clones.
	roles           map[record.InfraKind]node.Role
	pause, deadline time.Duration
}

// AddTo gives the nth lane of each kind a node of the nth tile, and asks for the room that moves and clones take.
func (p planned) AddTo(s *step.Step, facts plan.Facts) {
	lanes := max(1, int(min(float64(facts.Hosts), s.Load.Tiles)/2))
	a := action{plan: record.InfraPlan{Lanes: lanes, Pause: p.pause, Deadline: p.deadline}, mayOverrun: !s.Brief}
	for _, kind := range record.InfraKinds {
		suits := func(n node.Demand) bool {
			doomed := s.Change != nil && s.Change.Destroys == string(n.Spec.Name)
			return n.Spec.Role == p.roles[kind] && !doomed
		}
		for _, in := range s.Topology.Instances {
			i := slices.IndexFunc(in.Nodes, suits)
			if i < 0 || in.Tile > lanes {
				continue
			}
			a.assignments = append(a.assignments, assignment{kind: kind, lane: in.Tile, node: in.Nodes[i].Spec.Name})
			if kind == record.Clone {
				s.Topology.Transient = append(s.Topology.Transient, cloneOf(in.Nodes[i]))
			} else {
				in.Nodes[i].Moves = append(in.Nodes[i].Moves, node.Move(kind))
			}
		}
	}
	s.Actions = append(s.Actions, a)
}

func cloneName(original node.Name) node.Name { return original + "-clone" }

func cloneOf(original node.Demand) node.Demand {
	clone := original
	clone.Spec.Name = cloneName(original.Spec.Name)
	clone.Spare, clone.Moves = true, nil
	return clone
}
