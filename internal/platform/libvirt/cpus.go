package libvirt

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	rpc "github.com/digitalocean/go-libvirt"
	"k8s.io/utils/cpuset"
	"libvirt.org/go/libvirtxml"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/placement"
)

// place chooses the CPUs of guests that are about to be created, on each host in their order.
// A host that is this machine also leaves cores for the drivers, which are not guests.
func (c *cluster) place(ctx context.Context, run node.RunID, guests, drivers []node.Spec) error {
	if !c.settings.Pin || len(guests)+len(drivers) == 0 {
		return nil
	}
	parts := map[*host][]node.Spec{}
	for _, spec := range guests {
		h := c.hosts[c.spread.Of(spec)]
		parts[h] = append(parts[h], platform.GuestSized(spec))
	}
	return platform.Each(c.hosts, func(h *host) error {
		known, err := c.hostFacts(ctx, h)
		if err != nil {
			return err
		}
		specs := parts[h]
		if c.competesWithDrivers(known) {
			specs = slices.Concat(specs, drivers)
		}
		return h.pins.Place(ctx, run, c.allowed(known), specs)
	})
}

// allowed returns the threads on which a host's guests may run.
func (c *cluster) allowed(known *facts) placement.Topology {
	return known.processors.within(c.settings.NUMANodes)
}

// competesWithDrivers is true for this machine, unless the drivers can have NUMA nodes that guests do not use.
func (c *cluster) competesWithDrivers(known *facts) bool {
	return known.processors.here && len(c.allowed(known)) == len(known.processors.topology)
}

func (c *cluster) pinBeside(ctx context.Context, run node.RunID, nodes []node.Spec) (cpuset.CPUSet, error) {
	if !c.settings.Pin {
		return cpuset.New(), nil
	}
	drivers, guests := platform.SplitDrivers(nodes)
	if err := c.place(ctx, run, guests, drivers); err != nil {
		return cpuset.New(), err
	}
	sets, err := platform.Gather(c.hosts, func(h *host) ([]cpuset.CPUSet, error) {
		known, err := c.hostFacts(ctx, h)
		if err != nil || !known.processors.here {
			return nil, err
		}
		return []cpuset.CPUSet{h.pins.Exclusive(run)}, nil
	})
	return cpuset.New().Union(sets...), err
}

// roomWithin returns the part of a host's room that guests may use.
func (c *cluster) roomWithin(known *facts) platform.Room {
	room := known.room
	room.CPUs = len(c.allowed(known))
	var all, named node.Bytes
	for number, memory := range known.processors.memory {
		all += memory
		if slices.Contains(c.settings.NUMANodes, number) {
			named += memory
		}
	}
	if named > 0 {
		// libvirt does not say how much of a NUMA node's memory is cache, so each counts as full as the host.
		room.Memory = node.Bytes(float64(room.Memory) * float64(named) / float64(all))
	}
	return room
}

// checkTuning says whether a host can give its guests what the settings for CPUs, memory and I/O ask for.
func (c *cluster) checkTuning(known *facts, guests []node.Demand) (findings []platform.Finding) {
	s := c.settings
	have := cpuset.New(slices.Collect(maps.Keys(known.processors.memory))...)
	if absent := cpuset.New(s.NUMANodes...).Difference(have); !absent.IsEmpty() && !have.IsEmpty() {
		message := fmt.Sprintf("platform.numa_nodes names %v, and the host's NUMA nodes are %v.", absent, have)
		findings = append(findings, platform.Block(platform.System, message, "Name only those that every host has."))
	}
	if s.Vhost != nil && *s.Vhost && known.noKVM != "" {
		findings = append(findings,
			platform.Block(platform.System, "An emulated guest cannot use vhost.", "Remove platform.vhost."))
	}
	if known.processors.here {
		findings = append(findings, s.checkNativeIO("/proc/sys/fs/aio-max-nr", guests)...)
	}
	if s.Pin {
		findings = append(findings, platform.CheckPins(guests, len(c.allowed(known)), c.competesWithDrivers(known))...)
	}
	return findings
}

// takeShare returns the guest's share of its host, and gives it a pin if the study pins.
func (g *guest) takeShare(ctx context.Context) (_ placement.Share, err error) {
	allowed := g.cluster.allowed(g.home.facts)
	if !g.cluster.settings.Pin {
		return placement.Share{CPUs: allowed.CPUs()}, nil
	}
	g.pin, err = g.home.pins.Take(ctx, g.lease.run, allowed, g.Spec)
	if err != nil {
		return placement.Share{}, err
	}
	return g.pin.Share(), nil
}

// vCPUSets returns the host's CPUs for each vCPU, in the order of the guest's topology.
func (g *guest) vCPUSets(h *host, share placement.Share) []cpuset.CPUSet {
	if !share.Pinned {
		return slices.Repeat([]cpuset.CPUSet{share.CPUs}, len(g.topology.vCPUs))
	}
	var sets []cpuset.CPUSet
	for _, thread := range arranged(h.facts.processors.topology.Only(share.CPUs)) {
		sets = append(sets, cpuset.New(thread.CPU))
	}
	return sets
}

// confine keeps all of a domain's threads to a share of a host, in place of any that it had.
// vhost's threads follow the emulator's.
func (g *guest) confine(d *libvirtxml.Domain, h *host, share placement.Share) {
	if d.CPUTune == nil {
		d.CPUTune = &libvirtxml.DomainCPUTune{}
	}
	tune := d.CPUTune
	tune.VCPUPin, tune.EmulatorPin, tune.IOThreadPin = nil, nil, nil
	d.NUMATune = g.numaTune(h, share)
	if !share.Pinned && share.CPUs.Equals(h.facts.processors.topology.CPUs()) {
		return
	}
	for i, cpus := range g.vCPUSets(h, share) {
		pin := libvirtxml.DomainCPUTuneVCPUPin{VCPU: uint(g.topology.vCPUs[i]), CPUSet: cpus.String()}
		tune.VCPUPin = append(tune.VCPUPin, pin)
	}
	tune.EmulatorPin = &libvirtxml.DomainCPUTuneEmulatorPin{CPUSet: share.CPUs.String()}
	if g.io.ioThread {
		tune.IOThreadPin = []libvirtxml.DomainCPUTuneIOThreadPin{{IOThread: ioThreadID, CPUSet: share.CPUs.String()}}
	}
}

// numaTune returns nil where the kernel's own policy is right: it takes memory from the NUMA node of the thread that
// first touches it, and from another if that is full. So it is for a guest whose threads are all on one node.
// Unlike a policy in the XML, that lets the memory follow a guest that is unpinned later.
func (g *guest) numaTune(h *host, share placement.Share) *libvirtxml.DomainNUMATune {
	var tune libvirtxml.DomainNUMATune
	named := g.cluster.settings.NUMANodes
	if len(named) > 0 {
		tune.Memory = &libvirtxml.DomainNUMATuneMemory{Mode: "strict", Nodeset: cpuset.New(named...).String()}
	}
	if share.Pinned && g.topology.sockets > 1 {
		for cell, cores := range arrange(h.facts.processors.topology.Only(share.CPUs)) {
			number := cores[0][0].NUMA
			// QEMU exits if it is told to prefer a NUMA node from which it can get no memory.
			if h.facts.processors.memory[number] == 0 || len(named) > 0 && !slices.Contains(named, number) {
				continue
			}
			tune.MemNodes = append(tune.MemNodes, libvirtxml.DomainNUMATuneMemNode{
				CellID: uint(cell), Mode: "preferred", Nodeset: strconv.Itoa(number),
			})
		}
	}
	if tune.Memory == nil && tune.MemNodes == nil {
		return nil
	}
	return &tune
}

// follow has a guest that has just started be moved to other CPUs whenever its pin changes.
func (g *guest) follow(ctx context.Context, started placement.Share) error {
	if g.pin == nil {
		return nil
	}
	err := g.home.onDomain(ctx, g.Name, func(conn *rpc.Libvirt, d rpc.Domain) error {
		return g.setPolling(conn, d, started)
	})
	if err != nil {
		return err
	}
	return g.pin.Follow(ctx, started, g.repin)
}

// repin moves the threads of a running guest.
func (g *guest) repin(ctx context.Context, share placement.Share) error {
	h := g.home
	err := h.onDomain(ctx, g.Name, func(conn *rpc.Libvirt, d rpc.Domain) error {
		errs := []error{conn.DomainPinEmulator(d, cpuMap(share.CPUs), rpc.DomainAffectLive)}
		for i, cpus := range g.vCPUSets(h, share) {
			errs = append(errs, conn.DomainPinVcpu(d, uint32(g.topology.vCPUs[i]), cpuMap(cpus)))
		}
		if g.io.ioThread {
			errs = append(errs, conn.DomainPinIothread(d, ioThreadID, cpuMap(share.CPUs), rpc.DomainAffectLive))
		}
		return errors.Join(append(errs, g.setPolling(conn, d, share))...)
	})
	return unless(err, rpc.ErrNoDomain, rpc.ErrOperationInvalid) // the second says that it is not running
}

// setPolling has the I/O thread of a pinned guest sleep between requests, since it would spin on a vCPU's own CPU.
func (g *guest) setPolling(conn *rpc.Libvirt, d rpc.Domain, share placement.Share) error {
	if !g.io.ioThread {
		return nil
	}
	var nanoseconds uint64 = 32768 // QEMU's default
	if share.Pinned {
		nanoseconds = 0
	}
	limit := rpc.TypedParam{Field: rpc.DomainIothreadPollMaxNs, Value: *rpc.NewTypedParamValueUllong(nanoseconds)}
	return conn.DomainSetIothreadParams(d, ioThreadID, []rpc.TypedParam{limit}, uint32(rpc.DomainAffectLive))
}

// cpuMap returns CPUs as libvirt takes them, with a bit for each.
func cpuMap(cpus cpuset.CPUSet) []byte {
	bits := make([]byte, slices.Max(cpus.List())/8+1)
	for _, cpu := range cpus.List() {
		bits[cpu/8] |= 1 << (cpu % 8)
	}
	return bits
}

// dependsOnHost is true if a guest's XML names CPUs that differ between hosts. A pinned guest does not leave its own.
func (s Settings) dependsOnHost() bool { return len(s.NUMANodes) > 0 }

// retune rewrites a guest's XML for the host that it is about to migrate to.
func (g *guest) retune(d *libvirtxml.Domain, to *host) {
	if g.cluster.settings.dependsOnHost() {
		g.confine(d, to, placement.Share{CPUs: g.cluster.allowed(to.facts).CPUs()})
	}
}
