//go:build linux

package local

import (
	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/placement"
)

// layout is a run's placement on this machine, with the means that there are to hold nodes to it.
type layout struct {
	placement.Layout
	// quotas is true if cgroup quotas can be written. ownQuota is the ceiling on our own cgroup, or 0.
	quotas   bool
	ownQuota node.CPUs
}

func newLayout(p processors, quotas bool) layout {
	return layout{Layout: placement.NewLayout(p.topology, p.quota), quotas: quotas, ownQuota: p.quota}
}

// share is how one node or driver is held.
type share struct {
	placement.Share
	// quota is 0 where none is written.
	quota node.CPUs
	// yields is true if it runs at a lower priority than the drivers.
	yields bool
	// governed is true if neither a quota nor pinning holds it, so that the governor must.
	governed bool
	// usable is the most processor time that it can get.
	usable node.CPUs
}

func (s share) equal(other share) bool {
	return s.quota == other.quota && s.yields == other.yields && s.CPUs.Equals(other.CPUs)
}

func (l layout) shareOf(spec node.Spec) share {
	s := share{Share: l.ShareOf(spec), yields: l.Shared() && spec.Role != node.Driver}
	s.usable = min(node.CPUs(s.CPUs.Size()), l.Capacity())
	if spec.CPUs == 0 {
		return s
	}
	s.usable = min(s.usable, spec.CPUs)
	switch whole := platform.CeilCPUs(spec.CPUs); {
	case l.quotas && l.ownQuota > 0:
		s.quota = min(s.Quota, l.ownQuota) // cgroup v1 refuses more than an ancestor has
	case l.quotas:
		s.quota = s.Quota
	case whole >= s.CPUs.Size():
	case spec.Role == node.Driver:
		s.CPUs = l.DriverCPUs(spec)
	default:
		s.governed = true
	}
	return s
}
