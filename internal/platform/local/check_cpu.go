//go:build linux

package local

import (
	"fmt"
	"math"
	"slices"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

// delegate is how to get a cgroup in which limits can be written.
const delegate = "start the built binary in a cgroup of its own, as with `systemd-run --user --scope -p Delegate=yes tilemark run`"

func (p *Platform) checkCPUs(quotas hierarchy, shared bool, demands []node.Demand) []platform.Finding {
	cpus, err := p.processors()
	if err != nil {
		return []platform.Finding{platform.Block(platform.CPU, fmt.Sprintf("The CPUs cannot be counted: %v.", err), "")}
	}
	specs := make([]node.Spec, len(demands))
	for i, demand := range demands {
		specs[i] = demand.Spec
	}
	planned := newLayout(cpus, quotas.exists())
	planned.shared = shared
	if refusals := planned.refusals(specs); len(refusals) > 0 {
		return refusals
	}

	have := fmt.Sprintf("This machine gives tilemark %v.", rounded(cpus.capacity()))
	held := "Nodes are pinned to whole CPUs, as no cgroup quota can be written"
	if quotas.exists() {
		held = fmt.Sprintf("Nodes are held by a cgroup v%d quota", quotas.version)
	}
	switch need := tallyOf(specs); {
	case len(specs) == 0:
		return []platform.Finding{platform.Finef(platform.CPU, "%s %s.", have, held)}
	case need.nodes == 0 && !need.unbounded:
		return []platform.Finding{platform.Finef(platform.CPU, "%s There are no nodes here, so the drivers may use every CPU.", have)}
	case shared || !need.fits(cpus):
		return []platform.Finding{platform.Finef(platform.CPU, "%s %s. There are too few CPUs for each to have its own, "+
			"so they share them, at a lower priority than the drivers.", have, held)}
	default:
		return []platform.Finding{platform.Finef(platform.CPU, "%s %s. They get %v to themselves, and the drivers run on the rest.",
			have, held, node.CPUs(need.nodes))}
	}
}

func rounded(cpus node.CPUs) node.CPUs { return node.CPUs(math.Round(float64(cpus)*100) / 100) }

// refusals returns the reasons why nodes cannot be added to a layout, at most one for each role.
func (l layout) refusals(added []node.Spec) []platform.Finding {
	var findings []platform.Finding
	refused := map[node.Role]bool{}
	replaced := map[node.Name]bool{}
	for _, spec := range added {
		replaced[spec.Name] = true
		if seen, mend := l.objection(spec); seen != "" && !refused[spec.Role] {
			refused[spec.Role] = true
			findings = append(findings, platform.Block(platform.CPU, fmt.Sprintf("Node %s asks for %v, %s.", spec.Name, spec.CPUs, seen), mend))
		}
	}
	if len(findings) > 0 {
		return findings
	}

	all := append(slices.DeleteFunc(l.all(), func(spec node.Spec) bool { return replaced[spec.Name] }), added...)
	need := tallyOf(all)
	reserving := slices.IndexFunc(all, func(spec node.Spec) bool { return spec.Reserve })
	if reserving < 0 || (!l.shared && need.fits(l.processors)) {
		return nil
	}
	why := fmt.Sprintf("keeping all nodes and drivers apart takes %v, and this machine gives tilemark %v",
		node.CPUs(need.nodes+need.drivers), rounded(l.processors.capacity()))
	if need.unbounded {
		why = "a node without a ceiling may use every CPU"
	} else if need.fits(l.processors) {
		why = "the run's nodes already share their CPUs"
	}
	return []platform.Finding{platform.Block(platform.CPU,
		fmt.Sprintf("Node %s cannot reserve its CPUs: %s.", all[reserving].Name, why),
		fmt.Sprintf("Give the nodes fewer CPUs, or remove nodes.%s.reserve.", all[reserving].Role))}
}

// objection says why one node cannot be held to its CPUs, and what to do. It is empty if it can.
func (l layout) objection(spec node.Spec) (seen, mend string) {
	key := fmt.Sprintf("nodes.%s.cpus", spec.Role)
	switch capacity := l.processors.capacity(); {
	case spec.CPUs == 0:
	case spec.CPUs > capacity:
		return fmt.Sprintf("and this machine gives tilemark only %v", rounded(capacity)),
			fmt.Sprintf("Lower %s, or use a larger machine.", key)
	case !(spec.CPUs >= leastCPUs):
		return "which is less than the kernel can hold it to", fmt.Sprintf("Set %s to at least %g.", key, float64(leastCPUs))
	case !l.quotas && spec.CPUs != node.CPUs(platform.Whole(spec.CPUs)):
		return "but no cgroup quota can be written here, and pinning gives only whole CPUs",
			fmt.Sprintf("Set %s to a whole number, or %s.", key, delegate)
	}
	return "", ""
}
