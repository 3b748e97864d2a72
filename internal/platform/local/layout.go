//go:build linux

package local

import (
	"maps"
	"slices"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

// quotaSlack is added to the quota of a node whose pinning already holds it to
// exactly that much. The kernel hands out quota in slices, so it would
// otherwise throttle a busy node that cannot exceed its share.
const quotaSlack = 1.05

// layout shares a machine's CPUs among a run's nodes and drivers. It has no side effects.
type layout struct {
	processors processors
	// quotas is true if cgroup quotas can be written.
	quotas bool
	// shared is true once the nodes have outgrown CPUs of their own. It lasts while
	// any node does, since only a privileged user can raise a priority again.
	shared bool
	specs  map[node.Name]node.Spec
	// pins holds the CPUs of each node that does not run on all of them.
	pins    map[node.Name]cpuList
	drivers cpuList
}

// share is one node's or driver's part of a layout.
type share struct {
	cpus cpuList
	// quota is 0 where there is none.
	quota node.CPUs
	// yields is true if it runs at a lower priority than the drivers.
	yields bool
	// pinned is true for a node that does not run on all CPUs.
	pinned bool
	// usable is the most processor time that it can get.
	usable node.CPUs
}

func (s share) equal(other share) bool {
	return s.quota == other.quota && s.yields == other.yields && slices.Equal(s.cpus, other.cpus)
}

func newLayout(p processors, quotas bool) layout {
	return layout{processors: p, quotas: quotas, specs: map[node.Name]node.Spec{}, pins: map[node.Name]cpuList{}}
}

// tally is the whole CPUs that it takes to keep nodes apart from each other and from the drivers.
type tally struct {
	nodes, drivers int
	// unbounded is true if a node has no ceiling, so that no number of CPUs is enough.
	unbounded bool
}

func tallyOf(specs []node.Spec) tally {
	var t tally
	driven := false
	for _, spec := range specs {
		if spec.Role == node.Driver {
			t.drivers += platform.Whole(spec.CPUs)
			driven = true
		} else {
			t.nodes += platform.Whole(spec.CPUs)
			t.unbounded = t.unbounded || spec.CPUs == 0
		}
	}
	if driven {
		t.drivers = max(1, t.drivers)
	}
	return t
}

func (t tally) fits(p processors) bool {
	return !t.unbounded && (t.nodes == 0 || node.CPUs(t.nodes+t.drivers) <= p.capacity())
}

func (l layout) all() []node.Spec { return slices.Collect(maps.Values(l.specs)) }

// with returns the layout after adding nodes. Those already placed stay where
// they are while the CPUs suffice. Taken is the CPUs that other runs have claimed.
func (l layout) with(added []node.Spec, taken cpuList) layout {
	l.specs, l.pins = maps.Clone(l.specs), maps.Clone(l.pins)
	for _, spec := range added {
		l.drop(spec.Name)
	}
	for _, spec := range added {
		l.specs[spec.Name] = spec
	}
	need := tallyOf(l.all())
	l.shared = l.shared || !need.fits(l.processors)
	switch {
	case !l.shared:
		l.separate(added, need, taken)
	case l.quotas:
		clear(l.pins)
		l.drivers = l.processors.allowed
	default:
		l.overlap(added)
		l.drivers = l.processors.allowed
	}
	return l
}

// drop frees a node's CPUs for the next that is added.
func (l *layout) drop(name node.Name) {
	if _, present := l.specs[name]; !present {
		return
	}
	delete(l.specs, name)
	delete(l.pins, name)
	for _, spec := range l.specs {
		if spec.Role != node.Driver {
			return
		}
	}
	l.shared = false
}

// separate gives each added node CPUs of its own, and the drivers the rest.
func (l *layout) separate(added []node.Spec, need tally, taken cpuList) {
	p := l.processors
	if need.nodes == 0 {
		l.drivers = p.allowed
		return
	}
	takenCores := p.wholeCores(taken)
	free := p.allowed.without(l.exclusive())
	wanted := tallyOf(added).nodes + need.drivers
	free = firstWith(wanted, free.without(takenCores), free.without(taken), free)
	for _, spec := range added {
		if spec.Role != node.Driver {
			l.pins[spec.Name], free = free[:platform.Whole(spec.CPUs)], free[platform.Whole(spec.CPUs):]
		}
	}

	rest := p.allowed.without(l.exclusive())
	apart := rest.without(p.wholeCores(l.exclusive()))
	rest = firstWith(max(1, need.drivers), apart.without(takenCores), apart.without(taken), rest.without(taken), apart, rest)
	// Drivers that used up a quota on our own cgroup would have the nodes throttled with them.
	l.drivers = rest[:min(len(rest), int(p.capacity())-need.nodes)]
}

// firstWith returns the first choice that has enough CPUs, or else the last.
func firstWith(enough int, choices ...cpuList) cpuList {
	for _, choice := range choices {
		if len(choice) >= enough {
			return choice
		}
	}
	return choices[len(choices)-1]
}

// overlap pins each added node to the least crowded CPUs. Without quotas, nothing else holds it to its share.
func (l *layout) overlap(added []node.Spec) {
	crowd := map[int]int{}
	for _, cpus := range l.pins {
		for _, cpu := range cpus {
			crowd[cpu]++
		}
	}
	for _, spec := range added {
		if spec.Role == node.Driver || spec.CPUs == 0 {
			continue
		}
		cpus := slices.Clone(l.processors.allowed)
		slices.SortStableFunc(cpus, func(a, b int) int { return crowd[a] - crowd[b] })
		l.pins[spec.Name] = cpus[:platform.Whole(spec.CPUs)]
		for _, cpu := range l.pins[spec.Name] {
			crowd[cpu]++
		}
	}
}

// exclusive returns the CPUs that nodes have to themselves, in rising order.
func (l layout) exclusive() cpuList {
	if l.shared {
		return nil
	}
	cpus := slices.Concat(slices.Collect(maps.Values(l.pins))...)
	slices.Sort(cpus)
	return cpus
}

func (l layout) shareOf(spec node.Spec) share {
	s := share{cpus: l.processors.allowed, yields: l.shared}
	if pinned, ok := l.pins[spec.Name]; ok {
		s.cpus, s.pinned = pinned, true
	}
	if spec.Role == node.Driver {
		s = share{cpus: l.drivers}
		if spec.CPUs > 0 && !l.quotas {
			s.cpus = s.cpus[:min(len(s.cpus), platform.Whole(spec.CPUs))]
		}
	}
	s.usable = min(node.CPUs(len(s.cpus)), l.processors.capacity())
	if spec.CPUs == 0 {
		return s
	}
	s.usable = min(s.usable, spec.CPUs)
	if l.quotas {
		s.quota = spec.CPUs
		if spec.CPUs == node.CPUs(len(s.cpus)) {
			s.quota *= quotaSlack
		}
		if l.processors.quota > 0 {
			s.quota = min(s.quota, l.processors.quota) // cgroup v1 refuses more than an ancestor has
		}
	}
	return s
}
