//go:build linux

package local

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

// cpuList is a list of CPUs, by the kernel's numbers.
type cpuList []int

// String reads like "CPU 3" or "CPUs 0-2,5".
func (l cpuList) String() string {
	if len(l) == 1 {
		return "CPU " + strconv.Itoa(l[0])
	}
	sorted := slices.Sorted(slices.Values(l))
	var ranges []string
	for i := 0; i < len(sorted); i++ {
		first := sorted[i]
		for i+1 < len(sorted) && sorted[i+1] == sorted[i]+1 {
			i++
		}
		if sorted[i] == first {
			ranges = append(ranges, strconv.Itoa(first))
		} else {
			ranges = append(ranges, fmt.Sprintf("%d-%d", first, sorted[i]))
		}
	}
	return "CPUs " + strings.Join(ranges, ",")
}

func (l cpuList) without(others ...cpuList) cpuList {
	all := slices.Concat(others...)
	return slices.DeleteFunc(slices.Clone(l), func(cpu int) bool { return slices.Contains(all, cpu) })
}

func (l cpuList) mask() *unix.CPUSet {
	var mask unix.CPUSet
	for _, cpu := range l {
		mask.Set(cpu)
	}
	return &mask
}

// affinity returns the CPUs on which a thread may run.
func affinity(thread int) (cpuList, error) {
	var mask unix.CPUSet
	if err := unix.SchedGetaffinity(thread, &mask); err != nil {
		return nil, fmt.Errorf("read the CPU affinity: %w", err)
	}
	var cpus cpuList
	for cpu := range int(unsafe.Sizeof(mask)) * 8 {
		if mask.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus, nil
}

// processors is the CPUs that this process may use.
type processors struct {
	// allowed runs from the top core down, with the hardware threads of a core together.
	allowed cpuList
	// core gives the lowest CPU of each CPU's core.
	core map[int]int
	// quota is the ceiling on our own cgroup, or 0.
	quota node.CPUs
}

func readProcessors(sysfs string, quota node.CPUs) (processors, error) {
	allowed, err := affinity(os.Getpid())
	if err != nil {
		return processors{}, err
	}
	return newProcessors(allowed, quota, platform.CoresIn(sysfs)), nil
}

func newProcessors(allowed cpuList, quota node.CPUs, coreOf func(cpu int) int) processors {
	p := processors{core: map[int]int{}, quota: quota}
	for _, cpu := range allowed {
		p.core[cpu] = coreOf(cpu)
	}
	p.allowed = platform.ByCore(allowed, func(cpu int) int { return p.core[cpu] })
	return p
}

// capacity is the processor time that all nodes and drivers have between them.
func (p processors) capacity() node.CPUs {
	if count := node.CPUs(len(p.allowed)); p.quota == 0 || count < p.quota {
		return count
	}
	return p.quota
}

// wholeCores returns the allowed CPUs that are on the same core as any of these.
func (p processors) wholeCores(cpus cpuList) cpuList {
	cores := map[int]bool{}
	for _, cpu := range cpus {
		if core, known := p.core[cpu]; known {
			cores[core] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(p.allowed), func(cpu int) bool { return !cores[p.core[cpu]] })
}
