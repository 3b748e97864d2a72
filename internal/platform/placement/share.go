package placement

import (
	"fmt"
	"slices"

	"k8s.io/utils/cpuset"

	"tilemark/internal/node"
	"tilemark/internal/record"
)

// quotaSlack is added to the quota of a node whose pinning already holds it to exactly that much.
// The kernel hands out quota in slices, so it would otherwise throttle a busy node that cannot exceed its share.
const quotaSlack = 1.05

// Share is one node's or driver's part of a layout.
type Share struct {
	CPUs cpuset.CPUSet
	// Pinned is true for a node that has these CPUs to itself.
	Pinned bool
	// Quota is the CPU quota to set, or 0 for a node without a ceiling.
	Quota node.CPUs
	// Placement describes the CPUs of a node that is pinned, and is otherwise nil.
	Placement *record.Placement
}

// ShareOf returns the share of a node or driver that the layout has.
func (l Layout) ShareOf(spec node.Spec) Share {
	s := Share{CPUs: l.all, Quota: spec.CPUs}
	if spec.Role == node.Driver {
		s.CPUs = l.drivers
	} else if pinned, ok := l.pins[spec.Name]; ok {
		s.CPUs, s.Pinned, s.Placement = pinned, true, l.Describe(pinned)
	}
	if spec.CPUs == node.CPUs(s.CPUs.Size()) {
		s.Quota *= quotaSlack
	}
	return s
}

// DriverCPUs returns as many of the drivers' CPUs as a driver's ceiling, for a host that has no quota to hold it to
// that. Drivers get their CPUs in the order of their names, so two share one only if there are too few.
func (l Layout) DriverCPUs(driver node.Spec) cpuset.CPUSet {
	first := 0
	for _, other := range l.specs {
		if other.Role == node.Driver && other.Name < driver.Name {
			first += whole(other.CPUs)
		}
	}
	all := l.drivers.List()
	own := make([]int, whole(driver.CPUs))
	for i := range own {
		own[i] = all[(first+i)%len(all)]
	}
	return cpuset.New(own...)
}

// String reads like "CPU 3" or "CPUs 5,7 (2 threads of 2 cores, NUMA node 1)".
func (s Share) String() string {
	text := "CPUs " + s.CPUs.String()
	if s.CPUs.Size() == 1 {
		text = "CPU " + s.CPUs.String()
	}
	if s.Placement == nil {
		return text
	}
	return fmt.Sprintf("%s (%v)", text, s.Placement)
}

// Describe returns the hardware behind some of the host's CPUs, which nodes have to themselves.
func (l Layout) Describe(cpus cpuset.CPUSet) *record.Placement {
	own := l.topology.Only(cpus)
	p := &record.Placement{CPUs: cpus.List(), Threads: cpus.Size(), Cores: own.Cores().Size()}
	if l.topology.NUMANodes().Size() > 1 {
		p.NUMANodes = own.NUMANodes().List()
	}
	fast := slices.ContainsFunc(own, func(t Thread) bool { return t.Class == Performance })
	slow := slices.ContainsFunc(own, func(t Thread) bool { return t.Class >= Efficiency })
	switch {
	case fast && slow:
		p.CoreKind = record.MixedCores
	case fast:
		p.CoreKind = record.PerformanceCores
	case slow:
		p.CoreKind = record.EfficiencyCores
	}
	siblings := l.topology.wholeCores(cpus).Difference(cpus)
	used := func(cpu int) bool {
		for _, pinned := range l.pins {
			if pinned.Contains(cpu) {
				return true
			}
		}
		return l.drivers.Contains(cpu) && l.driven()
	}
	p.SharedCores = l.topology.Only(siblings).filter(func(t Thread) bool { return used(t.CPU) }).Cores().Size()
	return p
}

func (l Layout) driven() bool {
	for _, spec := range l.specs {
		if spec.Role == node.Driver {
			return true
		}
	}
	return false
}
