package placement

import (
	"slices"
	"testing"

	"k8s.io/utils/cpuset"
	"pgregory.net/rapid"

	"tilemark/internal/node"
)

func TestLayout(t *testing.T) {
	var (
		twoSockets = machine{numa: 2, cores: 2, threads: 2, adjacent: true}
		server     = machine{numa: 2, cores: 16, threads: 2, interleaved: true}
		laptop     = machine{numa: 1, cores: 6, threads: 2, slow: 8, adjacent: true}
		desktop    = machine{numa: 1, cores: 4, threads: 2}
	)
	for name, test := range map[string]struct {
		machine machine
		quota   node.CPUs
		taken   cpuset.CPUSet
		specs   []node.Spec
		want    []string
	}{
		"two CPUs": {
			machine: machine{numa: 1, cores: 2, threads: 1}, specs: []node.Spec{app("a", 1), driver},
			want: []string{"CPU 1 (1 thread of 1 core)", "CPU 0"},
		},
		"two CPUs are two cores of one NUMA node": {
			machine: twoSockets, specs: []node.Spec{app("a", 2), driver},
			want: []string{"CPUs 5,7 (2 threads of 2 cores, NUMA node 1)", "CPUs 0-3"},
		},
		"a node is not split where a NUMA node has room": {
			machine: twoSockets, specs: []node.Spec{app("a", 1), app("b", 2)},
			want: []string{"CPU 7 (1 thread of 1 core, NUMA node 1)", "CPUs 1,3 (2 threads of 2 cores, NUMA node 0)"},
		},
		"interleaved NUMA nodes": {
			machine: server, specs: []node.Spec{app("a", 4)},
			want: []string{"CPUs 57,59,61,63 (4 threads of 4 cores, NUMA node 1)"},
		},
		"siblings come before the drivers' last core": {
			machine: desktop, specs: []node.Spec{app("a", 4), driver},
			want: []string{"CPUs 3,5-7 (4 threads of 3 cores)", "CPUs 0,4"},
		},
		"without drivers every core is used": {
			machine: desktop, specs: []node.Spec{app("a", 4)}, want: []string{"CPUs 4-7 (4 threads of 4 cores)"},
		},
		"like nodes that need siblings take their own": {
			machine: desktop, specs: []node.Spec{app("a", 2), app("b", 2), driver},
			want: []string{"CPUs 3,7 (2 threads of 1 core)", "CPUs 2,6 (2 threads of 1 core)", "CPUs 0-1,4-5"},
		},
		"the first node has a performance core": {
			machine: laptop, specs: []node.Spec{app("a", 1), driver},
			want: []string{"CPU 11 (1 thread of 1 performance core)", "CPUs 0-9,12-19"},
		},
		"a large node keeps to the performance cores": {
			machine: laptop, specs: []node.Spec{app("a", 8), driver},
			want: []string{"CPUs 1,3,5,7-11 (8 threads of 6 performance cores)", "CPUs 12-19"},
		},
		"a larger one cannot": {
			machine: laptop, specs: []node.Spec{app("a", 14)}, want: []string{"CPUs 0-11,18-19 (14 threads of 8 mixed cores)"},
		},
		"one core": {
			machine: machine{numa: 1, cores: 1, threads: 2}, specs: []node.Spec{app("a", 1), driver},
			want: []string{"CPU 1 (1 thread of 1 core, 1 shared)", "CPU 0"},
		},
		"drivers alone": {machine: desktop, taken: cpuset.New(3), specs: []node.Spec{driver}, want: []string{"CPUs 0-7"}},
		"another run's core is avoided": {
			machine: desktop, taken: cpuset.New(7), specs: []node.Spec{app("a", 1), driver},
			want: []string{"CPU 6 (1 thread of 1 core)", "CPUs 0-1,4-5"},
		},
		"no CPU to spare for another run": {
			machine: machine{numa: 1, cores: 2, threads: 1}, taken: cpuset.New(1), specs: []node.Spec{app("a", 1), driver},
			want: []string{"CPU 1 (1 thread of 1 core)", "CPU 0"},
		},
		"drivers cannot use up a common quota": {
			machine: machine{numa: 1, cores: 8, threads: 1}, quota: 3.5, specs: []node.Spec{app("a", 1), driver},
			want: []string{"CPU 7 (1 thread of 1 core)", "CPUs 5-6"},
		},
		"too few CPUs": {
			machine: machine{numa: 1, cores: 2, threads: 1}, specs: []node.Spec{app("a", 1), app("b", 0.5), driver},
			want: []string{"CPUs 0-1", "CPUs 0-1", "CPUs 0-1"},
		},
		"a reservation holds although the drivers get little": {
			machine: machine{numa: 1, cores: 16, threads: 1},
			specs:   []node.Spec{{Name: "a", Role: "app", CPUs: 15, Reserve: true}, driver},
			want:    []string{"CPUs 1-15 (15 threads of 15 cores)", "CPU 0"},
		},
	} {
		l := NewLayout(test.machine.topology(), test.quota).With(test.specs, test.taken)
		var got []string
		for _, spec := range test.specs {
			got = append(got, l.ShareOf(spec).String())
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestDriversKeepOffTheCoresThatAnotherPlatformPinned(t *testing.T) {
	l := NewLayout(machine{numa: 1, cores: 4, threads: 2}.topology(), 0).Beside(cpuset.New(6, 7))
	if got := l.With([]node.Spec{driver}, cpuset.New()).ShareOf(driver).String(); got != "CPUs 0-1,4-5" {
		t.Errorf("the driver is on %s", got)
	}
}

func TestOnlyAQuotaThatEqualsThePinnedCPUsHasSlack(t *testing.T) {
	specs := []node.Spec{app("a", 2), app("b", 1.5)}
	l := NewLayout(machine{numa: 1, cores: 8, threads: 1}.topology(), 0).With(specs, cpuset.New())
	if a, b := l.ShareOf(specs[0]).Quota, l.ShareOf(specs[1]).Quota; a != 2.1 || b != 1.5 {
		t.Errorf("the quotas are %v and %v", a, b)
	}
}

func TestANodeGetsTheBestHardwareThatThereIs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := drawMachine(t)
		topology := m.topology()
		cpus := rapid.IntRange(1, len(topology)).Draw(t, "cpus")
		spec := app("a", node.CPUs(cpus))
		share := NewLayout(topology, 0).With([]node.Spec{spec}, cpuset.New()).ShareOf(spec)
		got := topology.Only(share.CPUs)
		fast := got.filter(func(thread Thread) bool { return thread.Class <= Performance })
		fastCores := m.numa * m.cores
		if len(got) != cpus || len(fast) != min(cpus, fastCores*m.threads) || fast.Cores().Size() != min(cpus, fastCores) {
			t.Fatalf("%d CPUs of %+v are %v", cpus, m, share)
		}
		if want := (min(cpus, fastCores) + m.cores - 1) / m.cores; got.NUMANodes().Size() != want {
			t.Fatalf("%d CPUs of %+v are %v, and %d NUMA nodes would do", cpus, m, share, want)
		}
	})
}

func TestDriversGetNoSiblingOfANodeWhileAWholeCoreCanBeLeft(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := drawMachine(t)
		topology := m.topology()
		size := rapid.IntRange(1, min(8, len(topology)-1)).Draw(t, "size")
		specs := append(apps(rapid.IntRange(1, (len(topology)-1)/size).Draw(t, "nodes"), node.CPUs(size)), driver)
		l := NewLayout(topology, 0).With(specs, cpuset.New())
		need := NeedOf(specs).ample()
		if l.Shared() || len(topology)-need.Nodes < (need.Drivers+m.threads-1)/m.threads*m.threads {
			return
		}
		drivers := l.ShareOf(driver).CPUs
		if drivers.Size() < need.Drivers || !topology.wholeCores(l.Exclusive()).Intersection(drivers).IsEmpty() {
			t.Fatalf("on %+v the nodes have %v, and the drivers %v", m, l.Exclusive(), drivers)
		}
	})
}

func TestNodesNeverShareAPinnedCPUHoweverTheyComeAndGo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := machine{numa: rapid.IntRange(1, 2).Draw(t, "numa"), cores: rapid.IntRange(1, 4).Draw(t, "cores"), threads: 2}
		l := NewLayout(m.topology(), 0)
		for range rapid.IntRange(1, 12).Draw(t, "changes") {
			spec := app(rapid.SampledFrom([]string{"a", "b", "c", "d"}).Draw(t, "name"), node.CPUs(rapid.IntRange(0, 3).Draw(t, "cpus")))
			before := l
			switch rapid.IntRange(0, 4).Draw(t, "change") {
			case 0:
				l.Drop(spec.Name)
			case 1:
				l = l.With([]node.Spec{driver}, cpuset.New())
			default:
				l = l.With([]node.Spec{spec}, cpuset.New(rapid.SliceOfN(rapid.IntRange(0, 15), 0, 4).Draw(t, "taken")...))
			}
			pinned := 0
			for _, placed := range l.Specs() {
				share := l.ShareOf(placed)
				if !share.Pinned {
					continue
				}
				pinned += share.CPUs.Size()
				if share.CPUs.Size() != whole(placed.CPUs) || before.Has(placed) && !before.ShareOf(placed).CPUs.Equals(share.CPUs) {
					t.Fatalf("%+v has %v", placed, share)
				}
			}
			if l.Exclusive().Size() != pinned || l.Has(driver) && !l.Exclusive().Intersection(l.drivers).IsEmpty() {
				t.Fatalf("%d CPUs are pinned on %v, and the drivers have %v", pinned, l.Exclusive(), l.drivers)
			}
		}
	})
}
