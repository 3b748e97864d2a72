package platform

import (
	"cmp"
	"fmt"
	"slices"

	"tilemark/internal/node"
	"tilemark/internal/platform/placement"
)

// Room is what a host had to spare before a run made its nodes.
type Room struct {
	// CPUs counts those on which nodes may run.
	CPUs         int
	Memory, Disk node.Bytes
}

// Check says whether the nodes fit.
func (r Room) Check(demands []node.Demand) []Finding {
	var need node.Needs
	for _, demand := range demands {
		need = need.Plus(demand.Needs)
	}
	return slices.Concat(r.checkCPUs(demands), CheckMemoryCeilings(demands), CheckDiskCeilings(demands), []Finding{
		checkAmount(Memory, "memory", need.Memory, r.Memory),
		checkAmount(Disk, "disk", need.Disk, r.Disk-min(r.Disk/20, 2*node.GiB)),
	})
}

func checkAmount(topic Topic, what string, need, have node.Bytes) Finding {
	if need <= have {
		return OKf(topic, "The nodes need %v of %s, and the host has room for %v.", need, what, have)
	}
	message := fmt.Sprintf("The nodes need %v of %s, and the host has room for only %v.", need, what, have)
	return Block(topic, message, "Free some, add a host, or lower the load.")
}

func (r Room) checkCPUs(demands []node.Demand) (findings []Finding) {
	have := node.CPUs(r.CPUs)
	for _, d := range FirstOfEachRole(demands, func(d node.Demand) bool { return d.Spec.CPUs > have }) {
		findings = append(findings, Block(CPU,
			fmt.Sprintf("Node %s asks for %v, and the host has only %v.", d.Spec.Name, d.Spec.CPUs, have),
			fmt.Sprintf("Lower nodes.%s.cpus, or use a larger host.", d.Spec.Role)))
	}
	specs := specsOf(demands)
	apart := node.CPUs(placement.NeedOf(specs).Drivers)
	_, tested := SplitDrivers(specs)
	for _, spec := range tested {
		apart += node.CPUs(CeilCPUs(cmp.Or(spec.CPUs, have)))
	}
	if i := slices.IndexFunc(demands, func(d node.Demand) bool { return d.Spec.Reserve }); i >= 0 && apart > have {
		findings = append(findings, Block(CPU,
			fmt.Sprintf("Node %s cannot reserve its CPUs: keeping all nodes apart takes %v, and the host has %v.",
				demands[i].Spec.Name, apart, have),
			fmt.Sprintf("Give the nodes fewer CPUs, or remove nodes.%s.reserve.", demands[i].Spec.Role)))
	}
	if findings == nil {
		return []Finding{OKf(CPU, "The host has %v.", have)}
	}
	return findings
}

func specsOf(demands []node.Demand) []node.Spec {
	specs := make([]node.Spec, len(demands))
	for i, d := range demands {
		specs[i] = d.Spec
	}
	return specs
}

// CheckMemoryCeilings refuses nodes that need more than they may have.
func CheckMemoryCeilings(demands []node.Demand) (findings []Finding) {
	overCeiling := func(d node.Demand) bool { return d.Spec.Memory > 0 && d.Needs.Memory > d.Spec.Memory }
	for _, d := range FirstOfEachRole(demands, overCeiling) {
		findings = append(findings, Block(Memory,
			fmt.Sprintf("Node %s needs %v of memory, and its ceiling is %v.",
				d.Spec.Name, d.Needs.Memory, d.Spec.Memory),
			fmt.Sprintf("Raise nodes.%s.memory, or lower the load.", d.Spec.Role)))
	}
	return findings
}

// CheckDiskCeilings refuses nodes that need more than they may have.
func CheckDiskCeilings(demands []node.Demand) (findings []Finding) {
	overCeiling := func(d node.Demand) bool { return d.Spec.Disk > 0 && d.Needs.Disk > d.Spec.Disk }
	for _, d := range FirstOfEachRole(demands, overCeiling) {
		findings = append(findings, Block(Disk,
			fmt.Sprintf("Node %s needs %v of disk, and its ceiling is %v.", d.Spec.Name, d.Needs.Disk, d.Spec.Disk),
			fmt.Sprintf("Raise nodes.%s.disk, or lower the load.", d.Spec.Role)))
	}
	return findings
}

// FirstOfEachRole returns one matching demand for each role, so that a thousand like nodes give one finding.
func FirstOfEachRole(demands []node.Demand, match func(node.Demand) bool) []node.Demand {
	var found []node.Demand
	for _, demand := range demands {
		sameRole := func(d node.Demand) bool { return d.Spec.Role == demand.Spec.Role }
		if match(demand) && !slices.ContainsFunc(found, sameRole) {
			found = append(found, demand)
		}
	}
	return found
}

// CheckUnshared is for a platform that has no shared folder to give. It refuses nodes that need one in common.
func CheckUnshared(demands []node.Demand, remedy string) []Finding {
	i := slices.IndexFunc(demands, func(d node.Demand) bool { return d.Spec.Shares })
	// A role's nodes follow each other, and those of the next instance do not.
	if i < 0 || i+1 == len(demands) || demands[i+1].Spec.Role != demands[i].Spec.Role {
		return nil
	}
	role := demands[i].Spec.Role
	if remedy == "" {
		remedy = fmt.Sprintf("This platform has none to give: set nodes.%s.count to 1, "+
			"or have the workload keep its files elsewhere.", role)
	}
	return []Finding{Block(System, fmt.Sprintf("The nodes of %s need a folder in common.", role), remedy)}
}
