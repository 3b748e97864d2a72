package platform

import (
	"cmp"

	"tilemark/internal/node"
)

// FirstPort is where an agent listens if it has an address to itself.
// Its services take the next ports, up to Ports in all.
const (
	FirstPort = 7000
	Ports     = 12
)

// GuestSized gives a node the amounts that a guest cannot do without.
func GuestSized(spec node.Spec) node.Spec {
	spec.CPUs = cmp.Or(spec.CPUs, 1)
	spec.Memory = cmp.Or(spec.Memory, 2*node.GiB)
	spec.Disk = cmp.Or(spec.Disk, 32*node.GiB)
	return spec
}
