package topology

import (
	"cmp"
	"slices"

	"tilemark/internal/driver"
	"tilemark/internal/node"
)

// mostDrivers bounds the processes that a large load can bring about.
const mostDrivers = 128

// heapPerCPU is the memory whose garbage one CPU collects without making users more than about 150 ms late.
const heapPerCPU = 300 * node.MiB

// DriverLimits is what the least of the machines that hold drivers offers.
type DriverLimits struct {
	CPUs, Descriptors int
	// Ports is the source ports of one machine.
	Ports int
}

// Portion is what falls to one driver.
type Portion struct {
	// Shares is keyed by the index of the instance.
	Shares map[int]driver.Share
	Needs  node.Needs
	// Memory is the part of Needs that its users are sure to take.
	Memory node.Bytes
}

// DriversFor returns how many drivers the instances need, and no fewer than least. Each is given at most half of the
// ports, beyond which the kernel is slow to find a free one, and no more memory than it can collect in good time.
func DriversFor(instances []Instance, limits DriverLimits, least int) int {
	var connections, groups int
	for _, in := range instances {
		connections += in.Needs.Drivers.Descriptors
		groups += in.Needs.Groups
	}
	each := max(1, min(limits.Descriptors*9/10-AgentNeeds.Descriptors, limits.Ports/2))
	heap := heapPerCPU * node.Bytes(max(1, limits.CPUs/2))
	tooMuch := func(p Portion) bool { return p.Needs.Descriptors > each || p.Memory > heap }
	most := min(groups, mostDrivers)
	count := max(1, least, min(divideUp(connections, each), most))
	// Groups differ in size, so a driver can get more than an even share.
	for count < most && slices.ContainsFunc(AssignDrivers(instances, count), tooMuch) {
		count++
	}
	return count
}

// AssignDrivers shares instances among drivers. Each is split among as few as keep the
// drivers even, so that the records do not grow with instances times drivers.
func AssignDrivers(instances []Instance, drivers int) []Portion {
	if drivers == 0 {
		return nil
	}
	connections := 0
	for _, in := range instances {
		connections += in.Needs.Drivers.Descriptors
	}
	all := make([]Portion, drivers)
	byLoad := make([]int, drivers)
	for n := range all {
		all[n].Shares = map[int]driver.Share{}
		byLoad[n] = n
	}
	for i, in := range instances {
		needs := in.Needs.Drivers
		parts := max(1, min(divideUp(needs.Descriptors*drivers, max(1, connections)), in.Needs.Groups))
		part := node.Needs{Descriptors: divideUp(needs.Descriptors, parts), Memory: needs.Memory / node.Bytes(parts)}
		slices.SortFunc(byLoad, func(a, b int) int {
			return cmp.Or(all[a].Needs.Descriptors-all[b].Needs.Descriptors, a-b)
		})
		for index, n := range byLoad[:parts] {
			all[n].Shares[i] = driver.Share{Index: index, Of: parts}
			all[n].Needs = all[n].Needs.Plus(part)
			if !in.Needs.Peak {
				all[n].Memory += part.Memory
			}
		}
	}
	return all
}

func divideUp(n, by int) int { return (n + by - 1) / by }
