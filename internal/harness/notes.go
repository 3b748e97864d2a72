package harness

import (
	"fmt"
	"slices"

	"tilemark/internal/conclude"
	"tilemark/internal/node"
	"tilemark/internal/record"
)

// noteSmallNodes says when a result is that of a part of the machine.
func (r *repeat) noteSmallNodes() {
	hosts := r.summary.Setup.Hosts
	if len(hosts) != 1 || len(r.deployment.nodes) != 1 || len(r.plan.Study.Scale.Sizes) > 0 || r.plan.batch() != nil || r.plan.pass() != nil || r.turn.Variant != "" {
		return
	}
	spec := r.deployment.nodes[0].spec
	if spec.CPUs == 0 || spec.CPUs >= node.CPUs(hosts[0].CPUs) {
		return
	}
	note := fmt.Sprintf("The application had %v of this machine's %d, so this is the result of %[1]v and not of the whole machine.", spec.CPUs, hosts[0].CPUs)
	// More CPUs would not help a node that was short of something else, or whose host was full.
	if !slices.ContainsFunc(r.summary.Steps, func(step record.Step) bool {
		b := step.Bottleneck
		return r.summary.Search != nil && step.Number == r.summary.Search.AboveStep && b != nil && (b.Resource != record.CPUResource || b.Node == "")
	}) {
		note += fmt.Sprintf(" To give it more, add --set nodes.%s.cpus=N, and leave a third of the CPUs for the driver.", spec.Role)
	}
	r.note(note)
}

// noteUnlikeCPUs says from which size the nodes had other hardware than the smallest.
func (r *repeat) noteUnlikeCPUs() {
	steps := conclude.Standing(r.summary.Steps)
	for _, step := range steps {
		if how := conclude.UnlikeCPUs(steps[0], step); step.Scale.Size() > 0 && how != "" {
			r.note(fmt.Sprintf("At %v %s, unlike at %v. Such sizes have no scaling efficiency.", step.Scale, how, steps[0].Scale))
			return
		}
	}
}

// noteCrowding says from which size the drivers took CPU time that the nodes were to have.
func (r *repeat) noteCrowding() {
	for _, step := range r.summary.Steps {
		if step.Scale.Size() > 0 && conclude.CrowdedByDrivers(step) {
			r.note(fmt.Sprintf("At %v the nodes and the driver together filled the machine, so the nodes had less than their size, "+
				"and there is no scaling efficiency. Run the drivers on another machine (drivers.kind: ssh).", step.Scale))
			return
		}
	}
}
