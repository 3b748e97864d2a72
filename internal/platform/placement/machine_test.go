package placement

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"testing"

	"pgregory.net/rapid"

	"tilemark/internal/node"
)

func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// machine is a made-up host.
type machine struct {
	// cores counts the fast cores of each NUMA node, and threads those of each such core.
	numa, cores, threads int
	// slow counts the efficiency cores, of one thread each, which come last.
	slow int
	// adjacent numbers siblings like 6 and 7. Otherwise they are like 3 and 7.
	adjacent bool
	// interleaved deals the cores to the NUMA nodes in turn.
	interleaved bool
}

func (m machine) topology() Topology {
	var t Topology
	cores := m.numa * m.cores
	class := Uniform
	if m.slow > 0 {
		class = Performance
	}
	for core := range cores {
		numa := core / m.cores
		if m.interleaved {
			numa = core % m.numa
		}
		for thread := range m.threads {
			if m.adjacent {
				t = append(t, Thread{CPU: core*m.threads + thread, Core: core * m.threads, NUMA: numa, Class: class})
			} else {
				t = append(t, Thread{CPU: core + thread*cores, Core: core, NUMA: numa, Class: class})
			}
		}
	}
	for range m.slow {
		t = append(t, Thread{CPU: len(t), Core: len(t), Class: Efficiency})
	}
	return t
}

// drawMachine draws one of 2 to 256 CPUs.
func drawMachine(t *rapid.T) machine {
	m := machine{
		numa: 1, threads: rapid.IntRange(1, 2).Draw(t, "threads"),
		adjacent: rapid.Bool().Draw(t, "adjacent"), interleaved: rapid.Bool().Draw(t, "interleaved"),
	}
	if rapid.IntRange(0, 3).Draw(t, "hybrid") == 0 {
		m.cores, m.slow = rapid.IntRange(1, 8).Draw(t, "cores"), rapid.IntRange(1, 16).Draw(t, "slow")
		return m
	}
	m.numa = rapid.IntRange(1, 8).Draw(t, "numa")
	m.cores = rapid.IntRange(max(1, 2/(m.numa*m.threads)), 256/(m.numa*m.threads)).Draw(t, "cores")
	return m
}

func app(name string, cpus node.CPUs) node.Spec {
	return node.Spec{Name: node.Name(name), Role: "app", CPUs: cpus}
}

func apps(count int, cpus node.CPUs) (specs []node.Spec) {
	for i := range count {
		specs = append(specs, app(fmt.Sprint("app-", i), cpus))
	}
	return specs
}

var driver = node.Spec{Name: "driver-1", Role: node.Driver}
