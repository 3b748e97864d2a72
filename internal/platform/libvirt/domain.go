package libvirt

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	rpc "github.com/digitalocean/go-libvirt"
	"k8s.io/utils/cpuset"
	"libvirt.org/go/libvirtxml"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/placement"
	"tilemark/internal/record"
)

// The targets of a guest's disk and of the drive that holds its seed.
const diskTarget, seedTarget = "vda", "sda"

func (g *guest) diskXML(file string) libvirtxml.DomainDisk {
	return g.io.tuneDisk(libvirtxml.DomainDisk{
		Device: "disk",
		Driver: &libvirtxml.DomainDiskDriver{
			Name: "qemu", Type: "qcow2", Discard: "unmap",
			Cache: strings.ReplaceAll(g.io.cache, "-", ""), IO: string(g.io.diskIO),
		},
		Source: &libvirtxml.DomainDiskSource{File: &libvirtxml.DomainDiskSourceFile{File: file}},
		Target: &libvirtxml.DomainDiskTarget{Dev: diskTarget, Bus: "virtio"},
	})
}

// seedXML returns the CD drive that holds the seed. The drive is empty if file is.
func seedXML(file string) libvirtxml.DomainDisk {
	return libvirtxml.DomainDisk{
		Device: "cdrom", ReadOnly: &libvirtxml.DomainDiskReadOnly{},
		Driver: &libvirtxml.DomainDiskDriver{Name: "qemu", Type: "raw"},
		Source: &libvirtxml.DomainDiskSource{File: &libvirtxml.DomainDiskSourceFile{File: file}},
		Target: &libvirtxml.DomainDiskTarget{Dev: seedTarget, Bus: "scsi"},
	}
}

// powerOn defines the guest and starts it.
// If the host lacks something that the study did not ask for, the guest does without.
func (g *guest) powerOn(ctx context.Context, seed volume) error {
	c, h := g.cluster, g.home
	share, err := g.takeShare(ctx)
	if err != nil {
		return err
	}
	for {
		text, err := g.domainXML(h, seed, share)
		if err != nil {
			return err
		}
		err = c.effect(ctx, h, func(conn *rpc.Libvirt) error {
			domain, err := conn.DomainDefineXML(text)
			if err != nil {
				return err
			}
			return conn.DomainCreate(domain)
		})
		if err == nil {
			return g.follow(ctx, share)
		}
		if err := c.settings.noteFailure(err, g.io, &c.missing); err != nil {
			return err
		}
		if err := h.undefine(ctx, g.Name); err != nil {
			return err
		}
	}
}

// domainXML returns the guest's definition. It also sets the guest's I/O settings, topology and description.
func (g *guest) domainXML(h *host, seed volume, share placement.Share) (string, error) {
	s, vCPUs, kvm := g.cluster.settings, platform.CeilCPUs(g.Spec.CPUs), h.facts.noKVM == ""
	g.io = s.forGuest(vCPUs, kvm, &g.cluster.missing)
	g.topology = flatTopology(vCPUs)
	// Without KVM, QEMU loses the interrupts of vCPUs that follow a gap in the topology, and the guest hangs.
	if share.Pinned && kvm {
		g.topology = mirrorTopology(h.facts.processors.topology.Only(share.CPUs))
	}
	d := &libvirtxml.Domain{
		Type: "kvm", Name: g.Name, Metadata: label{Run: g.lease.run}.metadata(),
		Memory:   &libvirtxml.DomainMemory{Value: uint(g.Spec.Memory / node.KiB)},
		OS:       &libvirtxml.DomainOS{Type: &libvirtxml.DomainOSType{Type: "hvm", Arch: "x86_64"}},
		Features: &libvirtxml.DomainFeatureList{ACPI: &libvirtxml.DomainFeature{}},
		CPU:      g.cpuXML(h), CPUTune: quotaXML(g.Spec.CPUs), Clock: clockXML(),
		OnReboot: "destroy", Devices: g.devices(h, seed),
	}
	if !kvm {
		d.Type = "qemu"
	}
	if g.io.ioThread {
		d.IOThreads = 1
	}
	if s.HugePages {
		d.MemoryBacking = &libvirtxml.DomainMemoryBacking{MemoryHugePages: &libvirtxml.DomainMemoryHugepages{}}
	}
	if g.data != nil {
		d.Devices.Disks = append(d.Devices.Disks, g.io.tuneDisk(g.data.xml()))
	}
	g.topology.apply(d, g.Spec.Memory, g.largestPage())
	g.confine(d, h, share)
	g.described = g.describe(d)
	text, err := d.Marshal()
	return strings.Replace(text, "</devices>", g.extraDevices()+"</devices>", 1), err
}

func (g *guest) cpuXML(h *host) *libvirtxml.DomainCPU {
	if h.facts.noKVM != "" {
		// QEMU's default processor claims to be an Opteron but lacks its instructions, which crashes OpenBLAS.
		return &libvirtxml.DomainCPU{Mode: "custom", Check: "none", Model: &libvirtxml.DomainCPUModel{Value: "Nehalem"}}
	}
	cpu := &libvirtxml.DomainCPU{Mode: "host-passthrough"}
	if len(g.cluster.settings.Hosts) > 1 {
		cpu.Mode = "host-model" // which libvirt can check against the host that a guest migrates to
	}
	if h.facts.processors.amd && g.topology.threads > 1 {
		// Without this, an AMD guest takes sibling threads for cores.
		cpu.Features = []libvirtxml.DomainCPUFeature{{Policy: "require", Name: "topoext"}}
	}
	return cpu
}

// quotaXML holds a guest whose CPUs are a fraction, together with QEMU's own threads. It is nil for any other.
func quotaXML(cpus node.CPUs) *libvirtxml.DomainCPUTune {
	const period = 100_000 // microseconds
	if cpus == node.CPUs(platform.CeilCPUs(cpus)) {
		return nil
	}
	return &libvirtxml.DomainCPUTune{
		GlobalPeriod: &libvirtxml.DomainCPUTunePeriod{Value: period},
		GlobalQuota:  &libvirtxml.DomainCPUTuneQuota{Value: int64(cpus * period)},
	}
}

// clockXML leaves out the HPET, which is emulated in QEMU's process and so is slow to read.
func clockXML() *libvirtxml.DomainClock {
	return &libvirtxml.DomainClock{Offset: "utc", Timer: []libvirtxml.DomainTimer{
		{Name: "rtc", TickPolicy: "catchup"}, {Name: "pit", TickPolicy: "delay"}, {Name: "hpet", Present: "no"},
	}}
}

// largestPage is the largest that can back each of the guest's NUMA nodes.
func (g *guest) largestPage() node.Bytes {
	memory := g.Spec.Memory
	if g.cluster.settings.HugePages && memory%node.GiB == 0 && memory >= node.Bytes(g.topology.sockets)*node.GiB {
		return node.GiB
	}
	return 2 * node.MiB
}

func (g *guest) extraDevices() string {
	devices := g.cluster.settings.Devices
	return cmp.Or(devices[string(g.Spec.Name)], devices[string(g.Spec.Role)])
}

// describe returns the node's description, without its pinning, which can change.
func (g *guest) describe(d *libvirtxml.Domain) record.Node {
	s, spec := g.cluster.settings, g.Spec
	settings := g.io.disclosed()
	settings["huge_pages"], settings["numa_nodes"] = strconv.FormatBool(s.HugePages), "any"
	held := []string{"KVM guest"}
	if d.Type == "qemu" {
		held = []string{"emulated guest"}
	}
	if d.CPU.Mode == "host-model" {
		held = append(held, "CPU mode host-model")
	}
	if d.CPUTune.GlobalQuota != nil {
		held = append(held, "with a CPU quota")
	}
	if s.HugePages {
		held = append(held, "huge pages")
	}
	if len(s.NUMANodes) > 0 {
		settings["numa_nodes"] = cpuset.New(s.NUMANodes...).String()
		held = append(held, "on NUMA node "+settings["numa_nodes"])
	}
	held = append(held, g.io.String())
	if g.extraDevices() != "" {
		held = append(held, "extra devices")
	}
	if g.data != nil {
		held = append(held, fmt.Sprint("data served by the controller through ", s.Filters))
	}
	return record.Node{
		Name: string(spec.Name), Role: string(spec.Role), CPUs: float64(spec.CPUs), Memory: int64(spec.Memory),
		Held: strings.Join(held, ", "), Settings: settings,
		Emulated: d.Type == "qemu", Simulated: g.data != nil && s.Filters.Simulated(),
	}
}

func (g *guest) devices(h *host, seed volume) *libvirtxml.DomainDeviceList {
	s := g.cluster.settings
	network := &libvirtxml.DomainInterfaceSource{Network: &libvirtxml.DomainInterfaceSourceNetwork{Network: s.Network}}
	if s.Bridge != "" {
		network = &libvirtxml.DomainInterfaceSource{Bridge: &libvirtxml.DomainInterfaceSourceBridge{Bridge: s.Bridge}}
	}
	return &libvirtxml.DomainDeviceList{
		Disks:       []libvirtxml.DomainDisk{g.diskXML(h.path(g.disk)), seedXML(h.path(seed))},
		Controllers: []libvirtxml.DomainController{{Type: "scsi", Model: "virtio-scsi"}, {Type: "usb", Model: "none"}},
		Interfaces: []libvirtxml.DomainInterface{{
			MAC:    &libvirtxml.DomainInterfaceMAC{Address: g.mac},
			Source: network, Model: &libvirtxml.DomainInterfaceModel{Type: "virtio"}, Driver: g.io.cardDriver(),
		}},
		Serials: []libvirtxml.DomainSerial{{
			Source: &libvirtxml.DomainChardevSource{Pty: &libvirtxml.DomainChardevSourcePty{}},
		}},
		Channels: []libvirtxml.DomainChannel{{
			Source: &libvirtxml.DomainChardevSource{UNIX: &libvirtxml.DomainChardevSourceUNIX{}},
			Target: &libvirtxml.DomainChannelTarget{
				VirtIO: &libvirtxml.DomainChannelTargetVirtIO{Name: "org.qemu.guest_agent.0"},
			},
		}},
		RNGs: []libvirtxml.DomainRNG{{
			Model:   "virtio",
			Backend: &libvirtxml.DomainRNGBackend{Random: &libvirtxml.DomainRNGBackendRandom{Device: "/dev/urandom"}},
		}},
		MemBalloon: &libvirtxml.DomainMemBalloon{Model: "none"},
	}
}
