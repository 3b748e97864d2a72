//go:build linux

package local

import (
	"os"
	"slices"
	"testing"
	"time"

	"tilemark/internal/node"
	"tilemark/internal/platform/placement"
)

func TestTheGovernorPinsOnlyNodesAtTheirCeilings(t *testing.T) {
	g := governor{pinned: placement.NewLayout(machine(3, 3, 0).topology, 0)}
	specs := []node.Spec{app("a", 1), app("b", 1), app("c", 2)}
	for _, look := range []struct {
		why   string
		parts []float64
		want  []string
	}{
		{"light nodes are left to the kernel", []float64{0.3, 0.9, 0.1}, []string{"0-2", "0-2", "0-2"}},
		{"one goes over its ceiling", []float64{0.3, 1.4, 0.1}, []string{"0-2", "2", "0-2"}},
		{"it stays, and another gets its own CPU", []float64{1.1, 0.8, 0.1}, []string{"1", "2", "0-2"}},
		{"the least busy makes room", []float64{1, 0.8, 1.02}, []string{"1", "0-2", "0,2"}},
		{"all are released", []float64{0.5, 0.5, 0.7}, []string{"0-2", "0-2", "0-2"}},
	} {
		var usages []usage
		for i, spec := range specs {
			usages = append(usages, usage{spec, look.parts[i]})
		}
		g.decide(usages)
		var got []string
		for _, spec := range specs {
			got = append(got, g.pinned.ShareOf(spec).CPUs.String())
		}
		if !slices.Equal(got, look.want) {
			t.Errorf("%s: got %q, want %q", look.why, got, look.want)
		}
	}
}

func TestTheGovernorCountsAndMovesAServiceThatLeftTheGroup(t *testing.T) {
	s := newBareSite(t)
	p := s.open()
	all, own := severalCPUs(t, p)
	run := s.lease(p, app("daemon", 1), app("large", node.CPUs(all.Size())))
	created, hello := s.create(p, run, app("daemon", 1))
	t.Cleanup(func() { must(t, processGroup(hello.Service).kill()) })
	l := p.leaseOf(run)
	l.end() // the run's own governor stops, and this one takes its place

	g := governor{pinned: placement.NewLayout(l.layout.Topology(), 0)}
	start := time.Now()
	look := func(second int, serviceTicks uint) {
		table := readProcessTable()
		stat := table.stats[hello.Service]
		stat.UTime = serviceTicks
		table.stats[hello.Service], table.read = stat, start.Add(time.Duration(second)*time.Second)
		g.hold([]*process{created}, table)
	}
	lowered := min(niceOf(os.Getpid())+10, 19)
	look(0, 0)
	look(10, 1500)
	wantThreads(t, hello.PID, own, lowered)
	wantThreads(t, hello.Service, own, lowered)
	look(20, 1600)
	wantThreads(t, hello.Service, all, lowered)
}
