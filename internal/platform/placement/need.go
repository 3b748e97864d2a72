package placement

import (
	"math"

	"tilemark/internal/node"
)

// nodeCPUsPerDriverCPU is the most CPUs that nodes get to themselves for each that is left to the drivers.
// Tiles' nodes are mostly idle, and would otherwise leave one CPU to drive a whole large machine.
const nodeCPUsPerDriverCPU = 8

// Need is the whole CPUs that it takes to keep nodes apart from each other and from the drivers.
type Need struct {
	Nodes, Drivers int
	// Unbounded is true if a node has no ceiling, so that no number of CPUs is enough.
	Unbounded bool
	// Reserved is true if a node must have CPUs of its own.
	Reserved bool
}

// NeedOf returns the need of some nodes and drivers.
func NeedOf(specs []node.Spec) Need {
	var n Need
	driven := false
	for _, spec := range specs {
		n.Reserved = n.Reserved || spec.Reserve
		if spec.Role == node.Driver {
			n.Drivers += whole(spec.CPUs)
			driven = true
		} else {
			n.Nodes += whole(spec.CPUs)
			n.Unbounded = n.Unbounded || spec.CPUs == 0
		}
	}
	if driven {
		n.Drivers = max(1, n.Drivers)
	}
	return n
}

// Fits reports whether the nodes can have CPUs of their own, and leave the drivers the least that those need.
func (n Need) Fits(capacity node.CPUs) bool {
	return !n.Unbounded && (n.Nodes == 0 || node.CPUs(n.Nodes+n.Drivers) <= capacity)
}

// CanPin reports whether a layout gives the nodes CPUs of their own.
func (n Need) CanPin(capacity node.CPUs) bool {
	if n.Reserved {
		n.Drivers = 0
		return n.Fits(capacity)
	}
	return n.ample().Fits(capacity)
}

// ample returns the need with as many CPUs for the drivers as suits the number of the nodes'.
func (n Need) ample() Need {
	if n.Drivers > 0 {
		n.Drivers = max(n.Drivers, whole(node.CPUs(n.Nodes)/nodeCPUsPerDriverCPU))
	}
	return n
}

func whole(cpus node.CPUs) int { return int(math.Ceil(float64(cpus))) }
