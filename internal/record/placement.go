package record

import (
	"fmt"
	"strconv"
	"strings"
)

// CoreKind names a node's cores on a machine that has several kinds.
type CoreKind string

// The kinds of core.
const (
	PerformanceCores CoreKind = "performance"
	EfficiencyCores  CoreKind = "efficiency"
	MixedCores       CoreKind = "mixed"
)

// Placement is the hardware that a pinned node had to itself.
type Placement struct {
	// CPUs are the host's numbers of its hardware threads. Threads counts them, and Cores their cores.
	CPUs    []int `json:"cpus"`
	Threads int   `json:"threads"`
	Cores   int   `json:"cores"`
	// SharedCores counts those of its cores on whose other threads another node or a driver ran.
	SharedCores int `json:"shared_cores,omitempty"`
	// NUMANodes is absent on a host that has one, and CoreKind on one whose cores are not known to differ.
	NUMANodes []int    `json:"numa_nodes,omitempty"`
	CoreKind  CoreKind `json:"core_kind,omitempty"`
}

// Hardware reads like "2 threads of 1 performance core". It is the same for nodes that are placed equally well.
func (p Placement) Hardware() string {
	core := strings.TrimSpace(string(p.CoreKind) + " core")
	text := counted(p.Threads, "thread") + " of " + counted(p.Cores, core)
	if p.SharedCores > 0 {
		text += fmt.Sprintf(", %d shared", p.SharedCores)
	}
	return text
}

// String reads like "2 threads of 2 cores, NUMA node 1".
func (p Placement) String() string {
	numbers := make([]string, len(p.NUMANodes))
	for i, n := range p.NUMANodes {
		numbers[i] = strconv.Itoa(n)
	}
	switch len(numbers) {
	case 0:
		return p.Hardware()
	case 1:
		return p.Hardware() + ", NUMA node " + numbers[0]
	default:
		return p.Hardware() + ", NUMA nodes " + strings.Join(numbers, ",")
	}
}

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
