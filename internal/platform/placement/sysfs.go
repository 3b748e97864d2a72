package placement

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"k8s.io/utils/cpuset"
)

// classGap is how much slower than its class's fastest core another must be to start a new class.
// The favoured cores of one kind are within about a tenth of the rest.
const classGap = 0.85

// Read returns the topology of some CPUs from a file system like /sys.
// A CPU of which that says nothing is a core of its own, in NUMA node 0.
func Read(sys fs.FS, cpus cpuset.CPUSet) Topology {
	numa := readNUMANodes(sys)
	// The classes are those of the whole machine, so that a process that is confined to slow cores knows it.
	classes := readClasses(sys, cpus.Union(readList(sys, "devices/system/cpu/online")))
	var t Topology
	for _, cpu := range cpus.List() {
		siblings := readList(sys, cpuFile(cpu, "topology/thread_siblings_list")).Union(cpuset.New(cpu))
		t = append(t, Thread{CPU: cpu, Core: siblings.List()[0], NUMA: numa[cpu], Class: classes[cpu]})
	}
	return t
}

func cpuFile(cpu int, name string) string {
	return fmt.Sprintf("devices/system/cpu/cpu%d/%s", cpu, name)
}

// readList reads a file like "0-3,8". One that is missing lists nothing.
func readList(sys fs.FS, name string) cpuset.CPUSet {
	text, _ := fs.ReadFile(sys, name)
	list, _ := cpuset.Parse(strings.TrimSpace(string(text)))
	return list
}

func readNUMANodes(sys fs.FS) map[int]int {
	nodeOf := map[int]int{}
	folders, _ := fs.Glob(sys, "devices/system/node/node[0-9]*") // the pattern is valid
	for _, folder := range folders {
		number, _ := strconv.Atoi(strings.TrimPrefix(path.Base(folder), "node"))
		for _, cpu := range readList(sys, folder+"/cpulist").List() {
			nodeOf[cpu] = number
		}
	}
	return nodeOf
}

// readClasses returns nil on a machine whose cores are alike. Intel lists its kinds of core. Arm gives each CPU a
// capacity. AMD's compact cores differ only in their highest clock.
func readClasses(sys fs.FS, cpus cpuset.CPUSet) map[int]Class {
	if atoms := readList(sys, "devices/cpu_atom/cpus"); !atoms.IsEmpty() {
		classes := map[int]Class{}
		for i, kind := range []string{"cpu_core", "cpu_atom", "cpu_lowpower"} {
			for _, cpu := range readList(sys, "devices/"+kind+"/cpus").List() {
				classes[cpu] = Performance + Class(i)
			}
		}
		return classes
	}
	for _, file := range []string{"cpu_capacity", "cpufreq/cpuinfo_max_freq"} {
		if classes := classify(readSpeeds(sys, cpus, file)); classes != nil {
			return classes
		}
	}
	return nil
}

// readSpeeds returns nil unless every CPU has the file.
func readSpeeds(sys fs.FS, cpus cpuset.CPUSet, file string) map[int]float64 {
	speeds := map[int]float64{}
	for _, cpu := range cpus.List() {
		text, _ := fs.ReadFile(sys, cpuFile(cpu, file))
		speed, err := strconv.ParseFloat(strings.TrimSpace(string(text)), 64)
		if err != nil {
			return nil
		}
		speeds[cpu] = speed
	}
	return speeds
}

// classify groups CPUs by their speeds. It returns nil if they make one group.
func classify(speeds map[int]float64) map[int]Class {
	classOf := map[float64]Class{}
	class, fastest := Uniform, 0.0
	for _, speed := range slices.Backward(slices.Sorted(maps.Values(speeds))) {
		if class == Uniform || speed < classGap*fastest {
			class, fastest = class+1, speed
		}
		classOf[speed] = class
	}
	if class <= Performance {
		return nil
	}
	classes := map[int]Class{}
	for cpu, speed := range speeds {
		classes[cpu] = classOf[speed]
	}
	return classes
}
