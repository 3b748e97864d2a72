package platform

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// ByCore returns CPUs from the top core down, with the hardware threads of a core together. Every platform
// deals them in this order, so that a node gets the same hardware on each. coreOf gives the lowest CPU of a CPU's core.
func ByCore(cpus []int, coreOf func(cpu int) int) []int {
	return slices.SortedFunc(slices.Values(cpus), func(a, b int) int { return cmp.Or(coreOf(b)-coreOf(a), b-a) })
}

// CoreOf returns the lowest of a CPU's siblings, which are listed like "3,11" or "2-3". Without any, the CPU is a core.
func CoreOf(cpu int, siblings string) int {
	_, _ = fmt.Sscanf(siblings, "%d", &cpu) // it stays as it is
	return cpu
}

// CoresIn returns the coreOf of a folder like /sys/devices/system/cpu.
func CoresIn(folder string) func(cpu int) int {
	return func(cpu int) int {
		siblings, _ := os.ReadFile(filepath.Join(folder, fmt.Sprint("cpu", cpu), "topology", "thread_siblings_list"))
		return CoreOf(cpu, string(siblings))
	}
}
