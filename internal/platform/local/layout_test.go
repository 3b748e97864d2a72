//go:build linux

package local

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

// machine has CPUs 0 to count-1, on which CPU n and CPU n+cores share a core.
func machine(count, cores int, quota node.CPUs) processors {
	var cpus cpuList
	for cpu := range count {
		cpus = append(cpus, cpu)
	}
	return newProcessors(cpus, quota, func(cpu int) int { return cpu % cores })
}

func TestLayout(t *testing.T) {
	d := driver("d")
	for name, test := range map[string]struct {
		machine  processors
		noQuotas bool
		taken    cpuList
		specs    []node.Spec
		want     []string
	}{
		"two CPUs": {
			machine: machine(2, 2, 0), specs: []node.Spec{app("a", 1), d},
			want: []string{"CPU 1 quota 1.05", "CPU 0"},
		},
		"drivers alone": {machine: machine(4, 2, 0), taken: cpuList{3}, specs: []node.Spec{d}, want: []string{"CPUs 0-3"}},
		"a sibling stays idle": {
			machine: machine(8, 4, 0), specs: []node.Spec{app("a", 1.5), app("b", 0.5), d},
			want: []string{"CPUs 3,7 quota 1.5", "CPU 6 quota 0.5", "CPUs 0-1,4-5"},
		},
		"a sibling is better than sharing": {
			machine: machine(2, 1, 0), noQuotas: true, specs: []node.Spec{app("a", 1), d},
			want: []string{"CPU 1", "CPU 0"},
		},
		"another run's core is avoided": {
			machine: machine(8, 4, 0), taken: cpuList{7}, specs: []node.Spec{app("a", 1), d},
			want: []string{"CPU 6 quota 1.05", "CPUs 0-1,4-5"},
		},
		"no CPU to spare for another run": {
			machine: machine(2, 2, 0), taken: cpuList{1}, specs: []node.Spec{app("a", 1), d},
			want: []string{"CPU 1 quota 1.05", "CPU 0"},
		},
		"drivers cannot use up our own quota": {
			machine: machine(8, 8, 3.5), specs: []node.Spec{app("a", 1), d},
			want: []string{"CPU 7 quota 1.05", "CPUs 5-6"},
		},
		"our own quota is too small": {
			machine: machine(8, 8, 1), specs: []node.Spec{app("a", 1), d},
			want: []string{"CPUs 0-7 quota 1 yields", "CPUs 0-7"},
		},
		"overcommitted": {
			machine: machine(2, 2, 0), specs: []node.Spec{app("a", 1), app("b", 0.5), d},
			want: []string{"CPUs 0-1 quota 1 yields", "CPUs 0-1 quota 0.5 yields", "CPUs 0-1"},
		},
		"overcommitted without quotas": {
			machine: machine(2, 2, 0), noQuotas: true, specs: []node.Spec{app("a", 1), app("b", 1), app("c", 1), d},
			want: []string{"CPU 1 yields", "CPU 0 yields", "CPU 1 yields", "CPUs 0-1"},
		},
	} {
		l := newLayout(test.machine, !test.noQuotas).with(test.specs, test.taken)
		var got []string
		for _, spec := range test.specs {
			s := l.shareOf(spec)
			text := s.cpus.String()
			if s.quota > 0 {
				text += fmt.Sprint(" quota ", float64(s.quota))
			}
			if s.yields {
				text += " yields"
			}
			got = append(got, text)
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

// However nodes come and go, each is held to its CPUs, and either has them to itself or gives way to the drivers.
func TestLayoutAlwaysProtectsTheDrivers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cores := rapid.IntRange(1, 6).Draw(t, "cores")
		quota := rapid.SampledFrom([]node.CPUs{0, 0, 0.5, 2, 3.5}).Draw(t, "quota")
		l := newLayout(machine(cores*rapid.IntRange(1, 2).Draw(t, "threads"), cores, quota), rapid.Bool().Draw(t, "quotas"))
		for range rapid.IntRange(1, 12).Draw(t, "changes") {
			spec := node.Spec{
				Name:    rapid.SampledFrom([]node.Name{"a", "b", "c", "d", "e"}).Draw(t, "name"),
				Role:    rapid.SampledFrom([]node.Role{"app", "app", node.Driver}).Draw(t, "role"),
				CPUs:    rapid.SampledFrom([]node.CPUs{0, 0.5, 1, 1, 2, 2.5}).Draw(t, "cpus"),
				Reserve: rapid.IntRange(0, 5).Draw(t, "reserve") == 0,
			}
			if rapid.IntRange(0, 3).Draw(t, "drop") == 0 {
				l.drop(spec.Name)
			} else if len(l.refusals([]node.Spec{spec})) == 0 {
				l = l.with([]node.Spec{spec}, rapid.SliceOfN(rapid.IntRange(0, 12), 0, 4).Draw(t, "taken"))
			}
			checkLayout(t, l)
		}
	})
}

func checkLayout(t *rapid.T, l layout) {
	for _, spec := range l.specs {
		s := l.shareOf(spec)
		if len(s.cpus) < max(1, platform.Whole(spec.CPUs)) || spec.Reserve && l.shared {
			t.Fatalf("%+v gets too little: %+v", spec, s)
		}
		if spec.CPUs > 0 && node.CPUs(len(s.cpus)) > spec.CPUs && s.quota != spec.CPUs {
			t.Fatalf("%+v gets too much: %+v", spec, s)
		}
		for _, other := range l.specs {
			overlaps := len(s.cpus.without(l.shareOf(other).cpus)) < len(s.cpus)
			if other != spec && spec.Role != node.Driver && !s.yields && overlaps {
				t.Fatalf("%+v shares %v with %+v at full priority", spec, s.cpus, other)
			}
		}
	}
}

func TestSiblingsAreReadFromSysfs(t *testing.T) {
	sysfs := t.TempDir()
	allowed, err := affinity(0)
	must(t, err)
	for _, cpu := range allowed {
		writeFile(t, fmt.Sprintf("%s/cpu%d/topology/thread_siblings_list", sysfs, cpu), "0-1023\n")
	}
	p, err := readProcessors(sysfs, 0)
	must(t, err)
	if got := p.wholeCores(allowed[:1]); got.String() != allowed.String() {
		t.Errorf("the core has %v, want %v", got, allowed)
	}
}
