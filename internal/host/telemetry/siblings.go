package telemetry

import (
	"bytes"
	"fmt"

	"k8s.io/utils/cpuset"
)

// siblingCost is the part of its speed that a thread loses while its sibling is busy. Two busy threads of a core
// do about a third more than one, so each does two thirds.
const siblingCost = 1.0 / 3

// addSlowdown notes what others cost the run by working on the idle siblings of its pinned CPUs. That makes no thread
// wait. Located is the seconds that others spent on each CPU.
func (w *Watcher) addSlowdown(demands map[string]demand, located map[int]float64, seconds float64) {
	for list, d := range demands {
		allowed, _ := cpuset.Parse(list) // a thread that has just ended has no list, and so no CPUs
		for _, cpu := range allowed.UnsortedList() {
			var beside float64
			for _, sibling := range w.siblingsOf(cpu).Difference(allowed).UnsortedList() {
				beside += located[sibling] / seconds
			}
			d.slowed += siblingCost * min(1, beside) * d.ran / float64(allowed.Size())
		}
		demands[list] = d
	}
}

func (w *Watcher) siblingsOf(cpu int) cpuset.CPUSet {
	siblings, known := w.siblings[cpu]
	if !known {
		text := w.files.readOnce(fmt.Sprintf("sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu))
		siblings, _ = cpuset.Parse(string(bytes.TrimSpace(text))) // without the file it has none
		w.siblings[cpu] = siblings
	}
	return siblings
}
