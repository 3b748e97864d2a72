package vsphere

import (
	"cmp"
	"fmt"

	"tilemark/internal/platform"
)

// coresPerSocket is the study's, or else gives the VM the fewest equal sockets of which each fits a NUMA node.
// vSphere would make each CPU a socket, and the guest would then not know that its CPUs share a cache.
func (g *guest) coresPerSocket() int32 {
	cpus := int32(platform.CeilCPUs(g.Spec.CPUs))
	if g.settings.CoresPerSocket > 0 {
		return min(g.settings.CoresPerSocket, cpus)
	}
	cores := max(1, min(cpus, cmp.Or(g.settings.CPUsPerNUMANode, int32(g.home.numaCores))))
	for cpus%cores != 0 {
		cores--
	}
	return cores
}

// describeHardware returns the phrases that disclose the VM's sockets, disk controller and network cards.
func (g *guest) describeHardware() []string {
	phrases := []string{"paravirtual SCSI"}
	if g.settings.SRIOV == "" || len(g.inventory.networks) > 1 {
		phrases = append(phrases, "vmxnet3")
	}
	if platform.CeilCPUs(g.Spec.CPUs) > 1 {
		phrases = append(phrases, fmt.Sprintf("%d-core sockets", g.coresPerSocket()))
	}
	return phrases
}
