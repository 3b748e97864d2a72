//go:build linux

package local

import (
	"fmt"
	"slices"
	"testing"

	"k8s.io/utils/cpuset"
	"pgregory.net/rapid"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/placement"
)

// machine has CPUs 0 to count-1, on which CPU n and CPU n+cores share a core.
func machine(count, cores int, quota node.CPUs) processors {
	p := processors{quota: quota}
	for cpu := range count {
		p.topology = append(p.topology, placement.Thread{CPU: cpu, Core: cpu % cores})
	}
	return p
}

func TestLayout(t *testing.T) {
	d := driver("d")
	for name, test := range map[string]struct {
		machine  processors
		noQuotas bool
		specs    []node.Spec
		want     []string
	}{
		"two CPUs": {
			machine: machine(2, 2, 0), specs: []node.Spec{app("a", 1), d},
			want: []string{"1 quota 1.05", "0"},
		},
		"two CPUs without quotas": {
			machine: machine(2, 2, 0), noQuotas: true, specs: []node.Spec{app("a", 1), d},
			want: []string{"1", "0"},
		},
		"our own quota is too small": {
			machine: machine(8, 8, 1), specs: []node.Spec{app("a", 1), d},
			want: []string{"0-7 quota 1 yields", "0-7"},
		},
		"drivers with ceilings, without quotas": {
			machine: machine(5, 5, 0), noQuotas: true,
			specs: []node.Spec{
				app("a", 1), {Name: "d1", Role: node.Driver, CPUs: 2}, {Name: "d2", Role: node.Driver, CPUs: 1},
			},
			want: []string{"4", "0-1", "2"},
		},
		"overcommitted": {
			machine: machine(2, 2, 0), specs: []node.Spec{app("a", 1), app("b", 0.5), d},
			want: []string{"0-1 quota 1 yields", "0-1 quota 0.5 yields", "0-1"},
		},
		"overcommitted without quotas": {
			machine: machine(2, 2, 0), noQuotas: true, specs: []node.Spec{app("a", 1), app("b", 2), d},
			want: []string{"0-1 governed yields", "0-1 yields", "0-1"},
		},
	} {
		l := newLayout(test.machine, !test.noQuotas)
		l.Layout = l.With(test.specs, cpuset.New())
		var got []string
		for _, spec := range test.specs {
			s := l.shareOf(spec)
			text := s.CPUs.String()
			if s.quota > 0 {
				text += fmt.Sprint(" quota ", float64(s.quota))
			}
			if s.governed {
				text += " governed"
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
	p := newBareSite(t).open()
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
				l.Drop(spec.Name)
			} else if len(p.refusals(l, l.Shared(), []node.Spec{spec})) == 0 {
				l.Layout = l.With([]node.Spec{spec}, cpuset.New(rapid.SliceOfN(rapid.IntRange(0, 12), 0, 4).Draw(t, "taken")...))
			}
			checkLayout(t, l)
		}
	})
}

func checkLayout(t *rapid.T, l layout) {
	for _, spec := range l.Specs() {
		s := l.shareOf(spec)
		if s.CPUs.Size() < max(1, platform.CeilCPUs(spec.CPUs)) || spec.Reserve && l.Shared() {
			t.Fatalf("%+v gets too little: %+v", spec, s)
		}
		if spec.CPUs > 0 && node.CPUs(s.CPUs.Size()) > spec.CPUs && s.quota != spec.CPUs && !s.governed {
			t.Fatalf("%+v gets too much: %+v", spec, s)
		}
		for _, other := range l.Specs() {
			overlaps := !s.CPUs.Intersection(l.shareOf(other).CPUs).IsEmpty()
			if other != spec && spec.Role != node.Driver && !s.yields && overlaps {
				t.Fatalf("%+v shares %v with %+v at full priority", spec, s.CPUs, other)
			}
		}
	}
}
