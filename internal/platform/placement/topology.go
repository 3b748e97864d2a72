// Package placement chooses the CPUs of nodes and drivers on one host. Every platform that pins
// uses it, so that a node gets the same hardware on each.
package placement

import (
	"slices"

	"k8s.io/utils/cpuset"
)

// Class ranks a core's speed on a machine with several kinds of core. Higher classes are slower.
type Class int

const (
	// Uniform is the class of every core where all are alike, or where their kinds are unknown.
	Uniform Class = iota
	// Performance is the fastest of several kinds.
	Performance
	// Efficiency is the next. Some machines have still slower ones.
	Efficiency
)

// Thread is one hardware thread, which Linux calls a CPU.
type Thread struct {
	CPU int `json:"cpu"`
	// Core is the same for the threads of one core, and for no others. It is usually the lowest of their CPUs.
	Core  int   `json:"core"`
	NUMA  int   `json:"numa"`
	Class Class `json:"class,omitempty"`
}

// Topology is the threads of one host on which nodes may run, in any order.
type Topology []Thread

// CPUs returns the numbers of all threads.
func (t Topology) CPUs() cpuset.CPUSet {
	return t.numbers(func(thread Thread) int { return thread.CPU })
}

// Cores returns the numbers of the threads' cores.
func (t Topology) Cores() cpuset.CPUSet {
	return t.numbers(func(thread Thread) int { return thread.Core })
}

// NUMANodes returns the numbers of the threads' NUMA nodes.
func (t Topology) NUMANodes() cpuset.CPUSet {
	return t.numbers(func(thread Thread) int { return thread.NUMA })
}

func (t Topology) numbers(of func(Thread) int) cpuset.CPUSet {
	numbers := make([]int, len(t))
	for i, thread := range t {
		numbers[i] = of(thread)
	}
	return cpuset.New(numbers...)
}

// Only returns the threads that are among the CPUs.
func (t Topology) Only(cpus cpuset.CPUSet) Topology {
	return t.filter(func(thread Thread) bool { return cpus.Contains(thread.CPU) })
}

// Without returns the threads that are not among the CPUs.
func (t Topology) Without(cpus cpuset.CPUSet) Topology {
	return t.filter(func(thread Thread) bool { return !cpus.Contains(thread.CPU) })
}

// InNUMANodes returns the threads of some NUMA nodes.
func (t Topology) InNUMANodes(nodes ...int) Topology {
	return t.filter(func(thread Thread) bool { return slices.Contains(nodes, thread.NUMA) })
}

// wholeCores returns the CPUs together with their siblings.
func (t Topology) wholeCores(cpus cpuset.CPUSet) cpuset.CPUSet {
	cores := t.Only(cpus).Cores()
	return t.filter(func(thread Thread) bool { return cores.Contains(thread.Core) }).CPUs()
}

func (t Topology) filter(keep func(Thread) bool) Topology {
	var kept Topology
	for _, thread := range t {
		if keep(thread) {
			kept = append(kept, thread)
		}
	}
	return kept
}
