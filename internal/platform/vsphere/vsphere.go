// Package vsphere is the platform of VMs in a cluster of a vCenter. Each node is a clone of the run's template.
package vsphere

import (
	"sync"

	"tilemark/internal/platform"
	"tilemark/internal/platform/guestnet"
	"tilemark/internal/platform/payload"
	"tilemark/internal/platform/vm"
	"tilemark/internal/study"
)

// Kind returns the kind "vsphere".
func Kind(appliances platform.Appliances) platform.Kind {
	open := func(section study.Section, nodes []study.NodeSettings) platform.Platform {
		return New(decode(section, nodes), appliances, payload.Own, nil)
	}
	return platform.Kind{Name: "vsphere", Open: open}
}

// cluster is the hosts under test, and the way to their vCenter.
type cluster struct {
	vm.Lifecycle[*heldLease]
	settings  Settings
	seed      func() (seed, error)
	injector  platform.FaultInjector
	addresses *guestnet.Allocator
	// slots bounds the VMs that are being made or removed at once.
	slots chan struct{}

	vcenter   platform.Lazy[*vcenter]
	inventory platform.Lazy[*inventory]
	counters  platform.Lazy[counterIDs]
}

// New returns the platform. It logs in when it is first used.
func New(
	s Settings, appliances platform.Appliances, program payload.Source, injector platform.FaultInjector,
) platform.Platform {
	c := &cluster{
		settings: s, injector: injector,
		slots: make(chan struct{}, s.Concurrency),
		seed:  sync.OnceValues(func() (seed, error) { return seedOf(program) }),
	}
	c.Hypervisor = c
	c.Image = vm.Image{File: s.Image, Appliances: appliances, Format: "ova", Validate: checkOVA}
	// A host's policy goes first, since a second interrupt quits at once.
	c.DestroyOrder = []string{kindPolicy, kindVM, kindTemplate, kindRecord}
	c.addresses = guestnet.New(s.StaticAddresses)
	c.vcenter.Make, c.inventory.Make, c.counters.Make = s.connect, c.survey, c.findCounters
	return c
}

func (c *cluster) Capabilities() platform.Capabilities {
	capabilities := platform.Capabilities{
		UnsupportedOps: c.unsupportedOps,
		Outages:        c,
		Observer:       c,
		Meter:          c,
		Disconnect:     c.disconnect,
	}
	if c.settings.PowerPolicy != "" {
		capabilities.Exclusive = "its hosts' power policy"
	}
	return capabilities
}

func (c *cluster) disconnect() {
	if v, open := c.vcenter.Known(); open {
		v.login.end()
	}
}
