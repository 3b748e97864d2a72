//go:build linux

package local

import (
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
	"k8s.io/utils/cpuset"

	"tilemark/internal/node"
	"tilemark/internal/platform/placement"
)

// processors is the CPUs that this process may use.
type processors struct {
	topology placement.Topology
	// quota is the ceiling on our own cgroup, or 0.
	quota node.CPUs
}

func readProcessors(sysfs string, quota node.CPUs) (processors, error) {
	allowed, err := affinity(os.Getpid())
	if err != nil {
		return processors{}, err
	}
	return processors{topology: placement.Read(os.DirFS(sysfs), allowed), quota: quota}, nil
}

// affinity returns the CPUs on which a thread may run.
func affinity(thread int) (cpuset.CPUSet, error) {
	var mask unix.CPUSet
	if err := unix.SchedGetaffinity(thread, &mask); err != nil {
		return cpuset.New(), fmt.Errorf("read the CPU affinity: %w", err)
	}
	var cpus []int
	for cpu := range int(unsafe.Sizeof(mask)) * 8 {
		if mask.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpuset.New(cpus...), nil
}

func maskOf(cpus cpuset.CPUSet) *unix.CPUSet {
	var mask unix.CPUSet
	for _, cpu := range cpus.UnsortedList() {
		mask.Set(cpu)
	}
	return &mask
}
