package libvirt

import (
	"slices"

	"k8s.io/utils/cpuset"
	"libvirt.org/go/libvirtxml"

	"tilemark/internal/node"
	"tilemark/internal/platform/placement"
)

// maxSlots is the most vCPUs, present or not, that QEMU's default machine can have.
const maxSlots = 255

// guestTopology is the processors that a guest sees. It has a socket for each NUMA node of the host that it spans.
//
// QEMU knows only sockets of equal size and cores of equal size. So the guest has slots for the largest of each,
// and those that stand for no thread of the host are left empty.
type guestTopology struct {
	sockets, cores, threads int
	// vCPUs are the slots that are filled, in the order of arrange.
	vCPUs []int
}

// flatTopology is that of a guest whose vCPUs have no threads of their own.
func flatTopology(vCPUs int) guestTopology {
	g := guestTopology{sockets: 1, cores: vCPUs, threads: 1}
	for slot := range vCPUs {
		g.vCPUs = append(g.vCPUs, slot)
	}
	return g
}

// arrange returns a host's threads by NUMA node and then by core, with the largest of each first.
func arrange(t placement.Topology) (sockets [][]placement.Topology) {
	for _, socket := range groupThreads(t, func(thread placement.Thread) int { return thread.NUMA }) {
		sockets = append(sockets, groupThreads(socket, func(thread placement.Thread) int { return thread.Core }))
	}
	return sockets
}

// arranged returns the threads in the order of arrange.
func arranged(t placement.Topology) placement.Topology {
	return slices.Concat(slices.Concat(arrange(t)...)...)
}

// mirrorTopology returns that of a guest that is pinned to the threads.
func mirrorTopology(t placement.Topology) guestTopology {
	sockets := arrange(t)
	g := guestTopology{sockets: len(sockets)}
	for _, cores := range sockets {
		g.cores, g.threads = max(g.cores, len(cores)), max(g.threads, len(cores[0]))
	}
	if g.slots() > maxSlots {
		return flatTopology(len(t))
	}
	for socket, cores := range sockets {
		for core, threads := range cores {
			for thread := range threads {
				g.vCPUs = append(g.vCPUs, (socket*g.cores+core)*g.threads+thread)
			}
		}
	}
	return g
}

func (g guestTopology) slots() int { return g.sockets * g.cores * g.threads }

func (g guestTopology) socketOf(slot int) int { return slot / (g.cores * g.threads) }

// apply gives a domain its vCPUs, and a NUMA node for each of several sockets. A page is the largest that may back it.
func (g guestTopology) apply(d *libvirtxml.Domain, memory, page node.Bytes) {
	d.VCPU = &libvirtxml.DomainVCPU{Value: uint(g.slots())}
	d.CPU.Topology = &libvirtxml.DomainCPUTopology{Sockets: g.sockets, Cores: g.cores, Threads: g.threads}
	if len(g.vCPUs) < g.slots() {
		d.VCPU.Current, d.VCPUs = uint(len(g.vCPUs)), g.slotsXML()
	}
	if g.sockets > 1 {
		d.CPU.Numa = g.cellsXML(memory, page)
	}
}

// slotsXML marks all after the first empty slot as hotpluggable, as libvirt requires. They are there from the boot.
func (g guestTopology) slotsXML() *libvirtxml.DomainVCPUs {
	slots := &libvirtxml.DomainVCPUs{}
	hotpluggable := "no"
	for slot := range g.slots() {
		enabled := "yes"
		if !slices.Contains(g.vCPUs, slot) {
			enabled, hotpluggable = "no", "yes"
		}
		slots.VCPU = append(slots.VCPU,
			libvirtxml.DomainVCPUsVCPU{Id: new(uint(slot)), Enabled: enabled, Hotpluggable: hotpluggable})
	}
	return slots
}

// cellsXML divides the memory by the sockets' vCPUs, in whole pages. The first cell gets what is left over.
func (g guestTopology) cellsXML(memory, page node.Bytes) *libvirtxml.DomainNuma {
	vCPUs, slots := make([]int, g.sockets), make([][]int, g.sockets)
	for _, slot := range g.vCPUs {
		vCPUs[g.socketOf(slot)]++
	}
	for slot := range g.slots() {
		slots[g.socketOf(slot)] = append(slots[g.socketOf(slot)], slot)
	}
	cells := make([]libvirtxml.DomainCell, g.sockets)
	left := memory
	for socket := g.sockets - 1; socket >= 0; socket-- {
		size := max(page, memory*node.Bytes(vCPUs[socket])/node.Bytes(len(g.vCPUs))/page*page)
		if socket == 0 {
			size = left
		}
		left -= size
		cells[socket] = libvirtxml.DomainCell{
			ID: new(uint(socket)), CPUs: cpuset.New(slots[socket]...).String(),
			Memory: uint(size / node.KiB), Unit: "KiB",
		}
	}
	return &libvirtxml.DomainNuma{Cell: cells}
}
