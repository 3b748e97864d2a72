//go:build linux

package local

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/utils/cpuset"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/placement"
)

const (
	// A node is pinned once it uses pinAt of its CPUs, and stays so until it uses less than releaseAt.
	pinAt     = 0.95
	releaseAt = 0.75

	// governorInterval is the shortest time between two looks. On a machine with many processes a look takes
	// long, and the governor then waits governorIdleness times as long as that.
	governorInterval = 250 * time.Millisecond
	governorIdleness = 50
)

// governor stands in for a CPU quota where nodes share CPUs and there is no cgroup. It pins a node while that
// reaches its ceiling, and leaves all others to the kernel. Pinning all would leave some CPUs full and others idle.
type governor struct {
	// pinned holds the nodes that are pinned now.
	pinned placement.Layout
	last   processTable
}

// usage is the processor time that a node has used lately, as a part of its ceiling.
type usage struct {
	spec node.Spec
	part float64
}

// decide pins and releases nodes. If more are busy than there are CPUs for, the busiest come first:
// the others cannot then reach their ceilings.
func (g *governor) decide(nodes []usage) {
	slices.SortFunc(nodes, func(a, b usage) int {
		return cmp.Or(cmp.Compare(b.part, a.part), cmp.Compare(a.spec.Name, b.spec.Name))
	})
	var busy []node.Spec
	free := len(g.pinned.Topology())
	for _, n := range nodes {
		threshold := pinAt
		if g.pinned.Has(n.spec) {
			threshold = releaseAt
		}
		if cpus := platform.CeilCPUs(n.spec.CPUs); n.part >= threshold && cpus <= free {
			busy = append(busy, n.spec)
			free -= cpus
		}
	}
	for _, spec := range g.pinned.Specs() {
		if !slices.Contains(busy, spec) {
			g.pinned.Drop(spec.Name)
		}
	}
	g.pinned = g.pinned.With(busy, cpuset.New())
}

// govern holds the run's governed nodes to their CPUs until ctx ends.
func (l *lease) govern(ctx context.Context, topology placement.Topology) {
	g := governor{pinned: placement.NewLayout(topology, 0)}
	for wait := governorInterval; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		nodes := slices.DeleteFunc(l.processes(), func(p *process) bool { return !p.isGoverned() })
		if len(nodes) > 0 {
			table := readProcessTable()
			wait = max(governorInterval, governorIdleness*time.Since(table.read))
			g.hold(nodes, table)
		}
	}
}

// hold moves nodes by what they have used since the last look.
func (g *governor) hold(nodes []*process, now processTable) {
	usages := make([]usage, len(nodes))
	for i, p := range nodes {
		usages[i] = usage{spec: p.spec, part: float64(now.usedSince(g.last, p.group()) / p.spec.CPUs)}
	}
	g.decide(usages)
	for _, p := range nodes {
		p.restrict(g.pinned.ShareOf(p.spec).CPUs, now)
	}
	g.last = now
}

func (p *process) isGoverned() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.share.governed && !p.reaped
}

// restrict moves a governed node to some CPUs, unless it is there.
func (p *process) restrict(cpus cpuset.CPUSet, table processTable) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.reaped || !p.share.governed || p.restricted.Equals(cpus) {
		return
	}
	s := p.share
	s.CPUs = cpus
	if confine(table.family(p.group()), s) == nil { // otherwise the next look tries again
		p.restricted = cpus
	}
}
