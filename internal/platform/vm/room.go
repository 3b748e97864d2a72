package vm

import (
	"slices"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

// systemMemory is what the appliance takes of a guest's.
const systemMemory = 96 * node.MiB

// Demands returns what nodes demand as guests, which always have a size and run a system of their own.
func Demands(nodes []node.Demand) []node.Demand {
	guests := slices.Clone(nodes)
	for i := range guests {
		guests[i].Spec = platform.GuestSized(guests[i].Spec)
		guests[i].Needs.Memory += systemMemory
	}
	return guests
}

// HostMemory returns how much of its host's memory a guest comes to use. It fills its own with its disk's cache.
func HostMemory(guest node.Demand) node.Bytes {
	return max(guest.Needs.Memory, min(guest.Spec.Memory, guest.Needs.Memory+guest.Needs.Disk))
}

// CheckHost says whether a host has the CPUs and the memory for some guests, given the memory that each takes of it.
// It leaves out their disks, since a datastore need not be one host's own.
func CheckHost(room platform.Room, guests []node.Demand, memory func(node.Demand) node.Bytes) []platform.Finding {
	taking := slices.Clone(guests)
	for i, d := range guests {
		taking[i].Needs.Memory = memory(d)
	}
	return slices.DeleteFunc(room.Check(taking), func(f platform.Finding) bool { return f.Topic == platform.Disk })
}
