package placement

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/utils/cpuset"

	"tilemark/internal/node"
)

// coresPerDriverCore keeps a quarter of the cores for the drivers before any node takes a sibling thread.
const coresPerDriverCore = 4

// Layout shares a host's CPUs among a run's nodes and drivers. It has no side effects, and no lock.
//
// While there are enough CPUs, each node has its own. Once there are not, nobody is pinned, and the host's kernel
// balances them: only it knows which nodes are busy, and a deal by head count leaves some CPUs full and others idle.
type Layout struct {
	topology Topology
	all      cpuset.CPUSet
	// quota is a ceiling on all nodes and drivers together, or 0.
	quota node.CPUs
	specs map[node.Name]node.Spec
	pins  map[node.Name]cpuset.CPUSet
	// foreign holds the CPUs of the run's nodes that another platform has pinned on this host.
	foreign cpuset.CPUSet
	drivers cpuset.CPUSet
	shared  bool
}

// NewLayout returns an empty layout. The quota is a ceiling on all nodes and drivers together, or 0.
func NewLayout(t Topology, quota node.CPUs) Layout {
	return Layout{
		topology: t, all: t.CPUs(), drivers: t.CPUs(), quota: quota,
		specs: map[node.Name]node.Spec{}, pins: map[node.Name]cpuset.CPUSet{},
	}
}

// Topology returns the host's.
func (l Layout) Topology() Topology { return l.topology }

// Capacity is the processor time that all nodes and drivers have between them.
func (l Layout) Capacity() node.CPUs {
	count := node.CPUs(len(l.topology))
	return min(count, cmp.Or(l.quota, count))
}

// Shared is true once the nodes have outgrown CPUs of their own. It lasts while any node does,
// so that a search's steps near its maximum are all held alike.
func (l Layout) Shared() bool { return l.shared }

// Specs returns the nodes and drivers, by name.
func (l Layout) Specs() []node.Spec {
	return slices.SortedFunc(maps.Values(l.specs), func(a, b node.Spec) int { return cmp.Compare(a.Name, b.Name) })
}

// Has reports whether a node has been placed, with as many CPUs as it now asks for.
func (l Layout) Has(spec node.Spec) bool {
	placed, ok := l.specs[spec.Name]
	return ok && placed.Role == spec.Role && placed.CPUs == spec.CPUs && placed.Reserve == spec.Reserve
}

// With returns the layout after adding nodes and drivers, in their order. Those that it has already stay where
// they are while the CPUs suffice. Taken is the CPUs that other runs have claimed, which it avoids if it can.
func (l Layout) With(added []node.Spec, taken cpuset.CPUSet) Layout {
	added = slices.DeleteFunc(slices.Clone(added), l.Has)
	l.specs, l.pins = maps.Clone(l.specs), maps.Clone(l.pins)
	for _, spec := range added {
		l.Drop(spec.Name)
	}
	for _, spec := range added {
		l.specs[spec.Name] = spec
	}
	need := NeedOf(slices.Collect(maps.Values(l.specs)))
	l.shared = l.shared || !need.CanPin(l.Capacity())
	if l.shared {
		clear(l.pins)
		l.drivers = l.all
		return l
	}
	l.pinNodes(added, need.ample(), taken)
	l.placeDrivers(need.ample(), taken)
	return l
}

// Beside returns a layout of drivers alone, which keep off the cores of nodes that another platform has pinned.
func (l Layout) Beside(pinned cpuset.CPUSet) Layout {
	l.foreign = pinned
	return l.With(nil, cpuset.New())
}

// Drop frees a node's CPUs for the next that is added.
func (l *Layout) Drop(name node.Name) {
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

// Exclusive returns the CPUs that nodes have to themselves.
func (l Layout) Exclusive() cpuset.CPUSet {
	return cpuset.New().Union(slices.Collect(maps.Values(l.pins))...)
}

// pinNodes gives each added node CPUs of its own.
func (l *Layout) pinNodes(added []node.Spec, need Need, taken cpuset.CPUSet) {
	t := l.topology
	wanted := NeedOf(added).Nodes
	free := t.Without(l.Exclusive())
	free = firstWith(wanted+need.Drivers, free.Without(t.wholeCores(taken)), free.Without(taken), free)
	busy := t.Only(l.Exclusive()).Cores()
	spare := func() int { return free.Cores().Difference(busy).Size() - l.driverCores(need) }
	// Where the idle cores are too few for all, each node gets a like part, and fills it with siblings of its own.
	cores := spare()
	for _, spec := range added {
		if spec.Role == node.Driver {
			continue
		}
		threads := whole(spec.CPUs)
		r := request{threads: threads, busy: busy, part: max(1, threads*cores/wanted), available: spare()}
		chosen := r.choose(free)
		l.pins[spec.Name] = chosen.CPUs()
		free = free.Without(chosen.CPUs())
		busy = busy.Union(chosen.Cores())
	}
}

// driverCores returns how many cores nodes leave idle for the drivers, while they have any other thread to take.
func (l Layout) driverCores(need Need) int {
	if need.Drivers == 0 {
		return 0
	}
	// The drivers are left the cores that nodes want least, which on a hybrid CPU have fewer threads.
	threads := map[int]int{}
	for _, thread := range l.topology {
		threads[thread.Core]++
	}
	fewest := slices.Min(slices.Collect(maps.Values(threads)))
	return max(len(threads)/coresPerDriverCore, (need.Drivers+fewest-1)/fewest)
}

// placeDrivers gives the drivers all other cores. They get the nodes' siblings only if those cores are too few.
func (l *Layout) placeDrivers(need Need, taken cpuset.CPUSet) {
	t := l.topology
	pinned := l.Exclusive().Union(l.foreign)
	if pinned.IsEmpty() {
		l.drivers = l.all
		return
	}
	rest, apart := t.Without(pinned), t.Without(t.wholeCores(pinned))
	enough := min(max(1, need.Drivers), max(1, len(rest)))
	rest = firstWith(enough,
		apart.Without(t.wholeCores(taken)), apart.Without(taken), rest.Without(taken), apart, rest, t)
	if l.quota > 0 && need.Nodes > 0 {
		// Drivers that used up the common quota would have the nodes throttled with them.
		most := max(1, int(l.Capacity())-need.Nodes)
		rest = request{threads: most, part: most, available: most}.choose(rest)
	}
	l.drivers = rest.CPUs()
}

// firstWith returns the first choice that has enough threads, or else the last.
func firstWith(enough int, choices ...Topology) Topology {
	for _, choice := range choices {
		if len(choice) >= enough {
			return choice
		}
	}
	return choices[len(choices)-1]
}
