//go:build linux

package local

import (
	"fmt"
	"math"
	"slices"

	"k8s.io/utils/cpuset"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/placement"
)

// checkCPUs says how the nodes would be held. Shared is true if the run's nodes already share their CPUs.
func (p *Platform) checkCPUs(quotas hierarchy, shared bool, demands []node.Demand) []platform.Finding {
	cpus, err := p.processors()
	if err != nil {
		message := fmt.Sprintf("The CPUs cannot be counted: %v.", err)
		return []platform.Finding{platform.Block(platform.System, message, "")}
	}
	specs := make([]node.Spec, len(demands))
	for i, demand := range demands {
		specs[i] = demand.Spec
	}
	planned := newLayout(cpus, quotas.exists())
	if refusals := p.refusals(planned, shared, specs); len(refusals) > 0 {
		return refusals
	}

	text := fmt.Sprintf("This machine gives tilemark %v", rounded(planned.Capacity()))
	if cores := cpus.topology.Cores().Size(); cores < len(cpus.topology) {
		text += fmt.Sprintf(", on %d threads of %d cores", len(cpus.topology), cores)
	}
	held := "Nodes are held to whole CPUs by pinning, as no cgroup quota can be written."
	if quotas.exists() {
		held = fmt.Sprintf("Nodes are held by a cgroup v%d quota.", quotas.version)
	}
	switch need := placement.NeedOf(specs); {
	case len(specs) == 0:
	case need.Nodes == 0 && !need.Unbounded:
		return []platform.Finding{
			platform.OKf(platform.CPU, "%s. There are no nodes here, so the drivers may use every CPU.", text),
		}
	case shared || !need.CanPin(planned.Capacity()):
		held += " There are too few CPUs for each to have its own, " +
			"so they share them, at a lower priority than the drivers."
	default:
		planned.Layout = planned.With(specs, cpuset.New())
		held += fmt.Sprintf(" They get %v to themselves (%v), and the drivers run on the rest.",
			node.CPUs(need.Nodes), planned.Describe(planned.Exclusive()))
	}
	finding := platform.OKf(platform.CPU, "%s. %s", text, held)
	return []platform.Finding{finding}
}

func rounded(cpus node.CPUs) node.CPUs { return node.CPUs(math.Round(float64(cpus)*100) / 100) }

// refusals returns the reasons why nodes cannot be added to a layout, at most one for each role.
func (p *Platform) refusals(l layout, shared bool, added []node.Spec) []platform.Finding {
	var findings []platform.Finding
	refused := map[node.Role]bool{}
	replaced := map[node.Name]bool{}
	for _, spec := range added {
		replaced[spec.Name] = true
		if refused[spec.Role] {
			continue
		}
		if finding, ok := p.checkCeiling(l, spec); ok {
			refused[spec.Role] = true
			findings = append(findings, finding)
		}
	}
	if len(findings) > 0 {
		return findings
	}

	all := append(slices.DeleteFunc(l.Specs(), func(spec node.Spec) bool { return replaced[spec.Name] }), added...)
	need := placement.NeedOf(all)
	if !need.Reserved || (!shared && need.Fits(l.Capacity())) {
		return nil
	}
	why := fmt.Sprintf("keeping all nodes and drivers apart takes %v, and this machine gives tilemark %v",
		node.CPUs(need.Nodes+need.Drivers), rounded(l.Capacity()))
	if need.Unbounded {
		why = "a node without a ceiling may use every CPU"
	} else if need.Fits(l.Capacity()) {
		why = "the run's nodes already share their CPUs"
	}
	reserving := all[slices.IndexFunc(all, func(spec node.Spec) bool { return spec.Reserve })]
	return []platform.Finding{platform.Block(platform.CPU,
		fmt.Sprintf("Node %s cannot reserve its CPUs: %s.", reserving.Name, why),
		fmt.Sprintf("Give the nodes fewer CPUs, or remove nodes.%s.reserve.", reserving.Role))}
}

// checkCeiling says why a node cannot be held to its CPUs, and what to do. It returns false if the node can be.
func (p *Platform) checkCeiling(l layout, spec node.Spec) (platform.Finding, bool) {
	key := fmt.Sprintf("nodes.%s.cpus", spec.Role)
	block := func(cause, remedy string) platform.Finding {
		message := fmt.Sprintf("Node %s asks for %v, %s.", spec.Name, spec.CPUs, cause)
		return platform.Block(platform.CPU, message, remedy)
	}
	switch capacity := l.Capacity(); {
	case spec.CPUs == 0:
	case spec.CPUs > capacity:
		return block(fmt.Sprintf("and this machine gives tilemark only %v", rounded(capacity)),
			fmt.Sprintf("Lower %s, or use a larger machine.", key)), true
	case !(spec.CPUs >= leastCPUs):
		return block("which is less than the kernel can hold it to",
			fmt.Sprintf("Set %s to at least %g.", key, float64(leastCPUs))), true
	case !l.quotas && spec.CPUs != node.CPUs(platform.CeilCPUs(spec.CPUs)):
		return p.withCgroupRemedy(block("but no cgroup quota can be written here, and pinning gives only whole CPUs",
			fmt.Sprintf("Set %s to a whole number, or get a cgroup.", key)), "cpu"), true
	}
	return platform.Finding{}, false
}
