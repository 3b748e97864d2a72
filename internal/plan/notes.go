package plan

import (
	"fmt"
	"slices"

	"tilemark/internal/judge/conclude"
	"tilemark/internal/node"
	"tilemark/internal/record"
)

// Ending is how a repeat came to its end.
type Ending struct {
	// Nodes are those of its last step.
	Nodes []node.Spec
	// Resumed is true if all its steps were made by an earlier execution.
	Resumed bool
}

// ClosingNotes returns what a reader should know of a complete repeat.
func (a *Arm) ClosingNotes(s record.Summary, end Ending) []string {
	var notes []string
	if a.measuresIdle() && end.Resumed && len(s.Steps) > 0 && s.Steps[len(s.Steps)-1].Idle == nil {
		notes = append(notes, "Idle power is not known: the run was interrupted after its last step, "+
			"whose nodes are gone.")
	}
	oneSize := len(a.study.Scale.Sizes) == 0 && a.Variant.Name == ""
	if oneSize && a.batch() == nil && a.pass() == nil && len(end.Nodes) == 1 {
		notes = append(notes, smallNodeNote(s, end.Nodes[0]))
	}
	notes = append(notes, crowdingNote(s), unlikeCPUsNote(s))
	if a.Shared && a.Variant.Name == "" { // a run with variants says it once, of all its rounds
		notes = append(notes, conclude.OthersNote(s))
	}
	return slices.DeleteFunc(notes, func(note string) bool { return note == "" })
}

// smallNodeNote says when a result is that of a part of the machine.
func smallNodeNote(s record.Summary, spec node.Spec) string {
	hosts := s.Setup.Hosts
	held := slices.ContainsFunc(s.Setup.Nodes, func(n record.Node) bool {
		return n.Name == string(spec.Name) && n.CPUs > 0
	})
	if len(hosts) != 1 || !held || spec.CPUs == 0 || spec.CPUs >= node.CPUs(hosts[0].CPUs) {
		return ""
	}
	note := fmt.Sprintf("The application had %v of this machine's %d, so this is the result of %[1]v "+
		"and not of the whole machine.", spec.CPUs, hosts[0].CPUs)
	if s.Search != nil {
		// More CPUs would not help a node that was short of something else, or whose host was full.
		above, _ := s.Step(s.Search.AboveStep)
		if b := above.Bottleneck; b != nil && (b.Resource != record.CPUResource || b.Node == "") {
			return note
		}
	}
	return note + fmt.Sprintf(" To give it more, add --set nodes.%s.cpus=N, "+
		"and leave some of the CPUs for the driver.", spec.Role)
}

// crowdingNote says from which size the drivers took CPU time that the nodes were to have.
func crowdingNote(s record.Summary) string {
	for _, step := range s.Steps {
		if step.Scale.Size() > 0 && conclude.CrowdedByDrivers(step) {
			return fmt.Sprintf("At %v the nodes and the driver together filled the machine, "+
				"so the nodes had less than their size, and there is no scaling efficiency. "+
				"Run the drivers on another machine (drivers.kind: ssh).", step.Scale)
		}
	}
	return ""
}

// unlikeCPUsNote says from which size the nodes had other hardware than the smallest.
func unlikeCPUsNote(s record.Summary) string {
	steps := conclude.Standing(s.Steps)
	for _, step := range steps {
		if how := conclude.UnlikeCPUs(steps[0], step); step.Scale.Size() > 0 && how != "" {
			return fmt.Sprintf("At %v %s, unlike at %v. Such sizes have no scaling efficiency.",
				step.Scale, how, steps[0].Scale)
		}
	}
	return ""
}
