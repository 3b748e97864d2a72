package libvirt

import (
	"cmp"
	"io/fs"
	"net/url"
	"os"
	"slices"
	"strings"

	"k8s.io/utils/cpuset"
	"libvirt.org/go/libvirtxml"

	"tilemark/internal/node"
	"tilemark/internal/platform/placement"
)

// processors is what is known of a host's CPUs and NUMA nodes.
type processors struct {
	topology placement.Topology
	// memory is that of each NUMA node, by its number.
	memory map[int]node.Bytes
	amd    bool
	// here is true if the host is the controller's machine.
	here bool
}

// processorsOf reads a host's capabilities. If those do not list all of its CPUs, each is a core of its own.
func processorsOf(capabilities libvirtxml.Caps, count int) processors {
	p := processors{memory: map[int]node.Bytes{}}
	if numa := capabilities.Host.NUMA; numa != nil && numa.Cells != nil {
		for _, cell := range numa.Cells.Cells {
			p.memory[cell.ID] = node.Bytes(cmp.Or(cell.Memory, &libvirtxml.CapsHostNUMAMemory{}).Size) * node.KiB
			for _, cpu := range cmp.Or(cell.CPUS, &libvirtxml.CapsHostNUMACPUs{}).CPUs {
				siblings, _ := cpuset.Parse(cpu.Siblings) // a CPU that is offline has none
				if !siblings.IsEmpty() {
					thread := placement.Thread{CPU: cpu.ID, Core: siblings.List()[0], NUMA: cell.ID}
					p.topology = append(p.topology, thread)
				}
			}
		}
	}
	if len(p.topology) != count {
		p.topology = nil
		for cpu := range count {
			p.topology = append(p.topology, placement.Thread{CPU: cpu, Core: cpu})
		}
	}
	vendor := cmp.Or(capabilities.Host.CPU, &libvirtxml.CapsHostCPU{}).Vendor
	p.amd = vendor == "AMD"
	if vendor == "Intel" {
		markEfficiencyCores(p.topology, capabilities.Host.Cache)
	}
	return p
}

// markEfficiencyCores tells Intel's kinds of core apart, which capabilities do not name. Efficiency cores
// share their second-level caches. Where those are not listed, they are known by having one thread beside cores of two.
func markEfficiencyCores(t placement.Topology, caches *libvirtxml.CapsHostCache) {
	slow := cpuset.New()
	for _, bank := range cmp.Or(caches, &libvirtxml.CapsHostCache{}).Banks {
		cpus, _ := cpuset.Parse(bank.CPUs) // a bank without a list has no cores
		if bank.Level == 2 && t.Only(cpus).Cores().Size() > 1 {
			slow = slow.Union(cpus)
		}
	}
	if slow.IsEmpty() {
		slow = singleThreaded(t)
	}
	// They come in fours, so fewer are cores whose other thread is offline.
	const cluster = 4
	if slow.Size() < cluster || len(t.Without(slow)) == 0 {
		return
	}
	for i, thread := range t {
		t[i].Class = placement.Performance
		if slow.Contains(thread.CPU) {
			t[i].Class = placement.Efficiency
		}
	}
}

func singleThreaded(t placement.Topology) cpuset.CPUSet {
	var cpus []int
	for _, core := range groupThreads(t, func(thread placement.Thread) int { return thread.Core }) {
		if len(core) == 1 {
			cpus = append(cpus, core[0].CPU)
		}
	}
	return cpuset.New(cpus...)
}

// groupThreads returns the threads that have the same key, from the largest group to the smallest.
func groupThreads(t placement.Topology, key func(placement.Thread) int) (groups []placement.Topology) {
	sorted := slices.SortedFunc(slices.Values(t), func(a, b placement.Thread) int {
		return cmp.Or(key(a)-key(b), a.CPU-b.CPU)
	})
	for i, thread := range sorted {
		if i == 0 || key(sorted[i-1]) != key(thread) {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], thread)
	}
	slices.SortStableFunc(groups, func(a, b placement.Topology) int { return len(b) - len(a) })
	return groups
}

// thisMachine is the controller's, as far as it takes to recognise it among the hosts.
type thisMachine struct {
	name string
	// sys is like /sys.
	sys fs.FS
}

func ownMachine() thisMachine {
	name, _ := os.Hostname() // without one, it is known by its socket alone
	return thisMachine{name: name, sys: os.DirFS("/sys")}
}

// refine reads the topology from this machine's own files if it is the host, since those name the kinds of core.
func (p processors) refine(uri, hostName string, this thisMachine) processors {
	short := func(name string) string {
		first, _, _ := strings.Cut(name, ".")
		return first
	}
	u, err := url.Parse(uri)
	// A socket that the URI names may be forwarded from elsewhere.
	ownSocket := err == nil && u.Host == "" && !u.Query().Has("socket")
	text, _ := fs.ReadFile(this.sys, "devices/system/cpu/online") // without it, no CPU matches
	online, _ := cpuset.Parse(strings.TrimSpace(string(text)))
	if (ownSocket || short(hostName) == short(this.name)) && online.Equals(p.topology.CPUs()) {
		p.topology, p.here = placement.Read(this.sys, online), true
	}
	return p
}

// within returns the threads on which guests may run, whose memory must come from some NUMA nodes.
// That is all of them if there are no such nodes, or if those have only memory.
func (p processors) within(numaNodes []int) placement.Topology {
	if near := p.topology.InNUMANodes(numaNodes...); len(near) > 0 {
		return near
	}
	return p.topology
}
