package harness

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

// work is what falls to one driver.
type work struct {
	// shares is keyed by the index of the instance.
	shares map[int]driver.Share
	needs  node.Needs
	// memory is the part of needs that its users are sure to take.
	memory node.Bytes
}

// drivers returns how many drivers the instances need. Each is given at most half of
// the ports, beyond which the kernel is slow to find a free one, and no more memory than it can collect in good time.
func (p *Plan) drivers(instances []instance) int {
	var connections, groups int
	for _, in := range instances {
		connections, groups = connections+in.needs.Drivers.Descriptors, groups+in.needs.Groups
	}
	// Groups differ in size, so a driver can get more than an even share.
	limits := p.driverLimits()
	each := max(1, min(limits.descriptors*9/10-agentNeeds.Descriptors, limits.ports/2))
	heap := heapPerCPU * node.Bytes(max(1, limits.cpus/2))
	most := min(groups, mostDrivers)
	count := max(1, p.Study.Drivers.Count, min(divideUp(connections, each), most))
	for count < most && slices.ContainsFunc(deal(instances, count), func(w work) bool { return w.needs.Descriptors > each || w.memory > heap }) {
		count++
	}
	return count
}

// deal shares instances among drivers. Each is split among as few as keep the
// drivers even, so that the records do not grow with instances times drivers.
func deal(instances []instance, drivers int) []work {
	connections := 0
	for _, in := range instances {
		connections += in.needs.Drivers.Descriptors
	}
	all, order := make([]work, drivers), make([]int, drivers)
	for n := range all {
		all[n].shares, order[n] = map[int]driver.Share{}, n
	}
	for i, in := range instances {
		needs := in.needs.Drivers
		parts := max(1, min(divideUp(needs.Descriptors*drivers, max(1, connections)), in.needs.Groups))
		part := node.Needs{Descriptors: divideUp(needs.Descriptors, parts), Memory: needs.Memory / node.Bytes(parts)}
		slices.SortFunc(order, func(a, b int) int { return cmp.Or(all[a].needs.Descriptors-all[b].needs.Descriptors, a-b) })
		for index, n := range order[:parts] {
			all[n].shares[i], all[n].needs = driver.Share{Index: index, Of: parts}, all[n].needs.Plus(part)
			if !in.needs.Peak {
				all[n].memory += part.Memory
			}
		}
	}
	return all
}

// staggered returns the memory at which a driver collects its garbage. Equal drivers would all do so at once.
func staggered(planned node.Bytes, driver int) node.Bytes {
	return planned * node.Bytes(20-driver%3) / 20
}

func divideUp(n, by int) int { return (n + by - 1) / by }
