package platform

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"

	"tilemark/internal/node"
	"tilemark/internal/study"
)

// Whole rounds CPUs up.
func Whole(cpus node.CPUs) int { return int(math.Ceil(float64(cpus))) }

// Reserving reports whether a study has any node reserve its CPUs, for which all must be pinned.
func Reserving(nodes []study.NodeSettings) bool {
	return slices.ContainsFunc(nodes, func(n study.NodeSettings) bool { return n.Reserve })
}

// Pins shares a host's CPUs among nodes. Its zero value is ready for use.
type Pins struct {
	mu   sync.Mutex
	held map[node.Name][]int
}

// Take gives a node the least crowded of the CPUs, and among those the first.
func (p *Pins) Take(spec node.Spec, cpus []int) []int {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.held == nil {
		p.held = map[node.Name][]int{}
	}
	delete(p.held, spec.Name)
	crowd := map[int]int{}
	for _, held := range p.held {
		for _, cpu := range held {
			crowd[cpu]++
		}
	}
	cpus = slices.SortedStableFunc(slices.Values(cpus), func(a, b int) int { return crowd[a] - crowd[b] })
	p.held[spec.Name] = slices.Sorted(slices.Values(cpus[:min(len(cpus), Whole(spec.CPUs))]))
	return p.held[spec.Name]
}

// Release frees a node's CPUs.
func (p *Pins) Release(name node.Name) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.held, name)
}

// ListCPUs reads like "2,3".
func ListCPUs(cpus []int) string {
	numbers := make([]string, len(cpus))
	for i, cpu := range cpus {
		numbers[i] = strconv.Itoa(cpu)
	}
	return strings.Join(numbers, ",")
}
