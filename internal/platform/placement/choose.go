package placement

import (
	"cmp"
	"slices"

	"k8s.io/utils/cpuset"
)

// A rank says how good a free thread is for a node, by the state of its core. Lower is better.
type rank int

const (
	// idleCore is a core that nobody uses, while the node has fewer than its part of those.
	idleCore rank = iota
	ownSibling
	// spareCore is an idle core beyond the node's part.
	spareCore
	// otherSibling is a thread of a core that another node uses.
	otherSibling
	// driversCore is an idle core when only those that are kept for the drivers are left.
	driversCore
)

// request is what one node asks for.
type request struct {
	threads int
	// busy holds the cores that other nodes use.
	busy cpuset.CPUSet
	// part is the node's part of the idle cores, and available how many of those the drivers can spare.
	part, available int
}

// choice is the threads for a node, in the order in which they were chosen.
type choice struct {
	threads Topology
	grades  []grade
}

// grade orders threads for a node. Lower is better.
type grade struct {
	class Class
	rank  rank
}

// compare leaves the drivers their cores first of all, and then prefers the faster kind of core.
func (g grade) compare(other grade) int {
	if (g.rank == driversCore) != (other.rank == driversCore) {
		return cmp.Compare(g.rank, other.rank)
	}
	return cmp.Or(cmp.Compare(g.class, other.class), cmp.Compare(g.rank, other.rank))
}

// choose returns the best of the free threads: from one NUMA node if that costs nothing, and otherwise from few.
// It starts from the highest numbers, since the system's own work and interrupts tend to the lowest.
func (r request) choose(free Topology) Topology {
	idle := map[int]int{}
	for _, thread := range free {
		if !r.busy.Contains(thread.Core) {
			idle[thread.NUMA]++
		}
	}
	free = slices.SortedFunc(slices.Values(free), func(a, b Thread) int {
		return cmp.Or(idle[b.NUMA]-idle[a.NUMA], b.NUMA-a.NUMA, b.Core-a.Core, b.CPU-a.CPU)
	})
	best := r.take(free)
	for _, numa := range slices.Backward(free.NUMANodes().List()) {
		if within := r.take(free.InNUMANodes(numa)); slices.Equal(within.grades, best.grades) {
			return within.threads
		}
	}
	return best.threads
}

// take picks the best thread again and again, and among equals the first.
func (r request) take(free Topology) choice {
	var c choice
	own := map[int]bool{}
	opened := 0
	gradeOf := func(thread Thread) grade {
		switch {
		case own[thread.Core]:
			return grade{thread.Class, ownSibling}
		case r.busy.Contains(thread.Core):
			return grade{thread.Class, otherSibling}
		case opened >= r.available:
			return grade{thread.Class, driversCore}
		case opened >= r.part:
			return grade{thread.Class, spareCore}
		default:
			return grade{thread.Class, idleCore}
		}
	}
	free = slices.Clone(free)
	for len(c.threads) < r.threads && len(free) > 0 {
		best := slices.MinFunc(free, func(a, b Thread) int { return gradeOf(a).compare(gradeOf(b)) })
		c.threads = append(c.threads, best)
		c.grades = append(c.grades, gradeOf(best))
		if !own[best.Core] && !r.busy.Contains(best.Core) {
			opened++
		}
		own[best.Core] = true
		free = slices.DeleteFunc(free, func(thread Thread) bool { return thread == best })
	}
	return c
}
