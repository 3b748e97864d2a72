package libvirt

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"libvirt.org/go/libvirtxml"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/record"
)

// The targets of a guest's disk and of the drive that holds its seed.
const diskTarget, seedTarget = "vda", "sda"

func (g *guest) diskXML(file string) libvirtxml.DomainDisk {
	return libvirtxml.DomainDisk{
		Device: "disk", Driver: &libvirtxml.DomainDiskDriver{Name: "qemu", Type: "qcow2", Cache: strings.ReplaceAll(g.cluster.settings.Cache, "-", ""), Discard: "unmap"},
		Source: &libvirtxml.DomainDiskSource{File: &libvirtxml.DomainDiskSourceFile{File: file}},
		Target: &libvirtxml.DomainDiskTarget{Dev: diskTarget, Bus: "virtio"},
	}
}

// seedXML is an empty drive if there is no file.
func seedXML(file string) libvirtxml.DomainDisk {
	return libvirtxml.DomainDisk{
		Device: "cdrom", Driver: &libvirtxml.DomainDiskDriver{Name: "qemu", Type: "raw"}, ReadOnly: &libvirtxml.DomainDiskReadOnly{},
		Source: &libvirtxml.DomainDiskSource{File: &libvirtxml.DomainDiskSourceFile{File: file}},
		Target: &libvirtxml.DomainDiskTarget{Dev: seedTarget, Bus: "scsi"},
	}
}

// domainXML also describes the node.
func (g *guest) domainXML(h *host, seed volume) (string, error) {
	s, spec := g.cluster.settings, g.spec
	d := &libvirtxml.Domain{
		Type: "kvm", Name: g.name, Metadata: label{Run: g.lease.run}.metadata(),
		Memory:   &libvirtxml.DomainMemory{Value: uint(spec.Memory / node.KiB)},
		VCPU:     &libvirtxml.DomainVCPU{Value: uint(platform.Whole(spec.CPUs))},
		OS:       &libvirtxml.DomainOS{Type: &libvirtxml.DomainOSType{Type: "hvm", Arch: "x86_64"}},
		Features: &libvirtxml.DomainFeatureList{ACPI: &libvirtxml.DomainFeature{}},
		CPU:      &libvirtxml.DomainCPU{Mode: "host-passthrough"},
		OnReboot: "destroy", Devices: g.devices(h, seed),
	}
	held := []string{"KVM guest"}
	if h.facts.noKVM != "" {
		// QEMU's default processor claims to be an Opteron but lacks its instructions, which crashes OpenBLAS.
		d.Type, d.CPU, held[0] = "qemu", &libvirtxml.DomainCPU{Mode: "custom", Check: "none", Model: &libvirtxml.DomainCPUModel{Value: "Nehalem"}}, "emulated guest"
	} else if len(s.Hosts) > 1 {
		d.CPU.Mode, held = "host-model", append(held, "CPU mode host-model") // which libvirt can check against the host that a guest migrates to
	}
	held = append(append(held, g.tune(h, d)...), "disk cache "+s.Cache)
	extra := cmp.Or(s.Devices[string(spec.Name)], s.Devices[string(spec.Role)])
	if extra != "" {
		held = append(held, "extra devices")
	}
	if g.data != nil {
		d.Devices.Disks, held = append(d.Devices.Disks, g.data.xml()), append(held, fmt.Sprint("data served by the controller through ", s.Filters))
	}
	g.described = record.Node{
		Name: string(spec.Name), Role: string(spec.Role), CPUs: float64(spec.CPUs), Memory: int64(spec.Memory),
		Held: strings.Join(held, ", "), Pinned: s.Pin, Emulated: d.Type == "qemu", Simulated: g.data != nil && s.Filters.Simulated(),
	}
	text, err := d.Marshal()
	return strings.Replace(text, "</devices>", extra+"</devices>", 1), err
}

// tune applies the study's settings for CPUs and memory, and names them.
func (g *guest) tune(h *host, d *libvirtxml.Domain) (held []string) {
	const period = 100_000 // microseconds
	s, cpus := g.cluster.settings, g.spec.CPUs
	d.CPUTune = &libvirtxml.DomainCPUTune{}
	if cpus != node.CPUs(platform.Whole(cpus)) {
		d.CPUTune.GlobalPeriod = &libvirtxml.DomainCPUTunePeriod{Value: period}
		d.CPUTune.GlobalQuota, held = &libvirtxml.DomainCPUTuneQuota{Value: int64(cpus * period)}, append(held, "with a CPU quota")
	}
	if s.Pin {
		pinned := h.pins.Take(g.spec, h.facts.room.CPUs)
		for vcpu, cpu := range pinned {
			d.CPUTune.VCPUPin = append(d.CPUTune.VCPUPin, libvirtxml.DomainCPUTuneVCPUPin{VCPU: uint(vcpu), CPUSet: strconv.Itoa(cpu)})
		}
		held = append(held, "pinned to CPU "+platform.ListCPUs(pinned))
	}
	if s.HugePages {
		d.MemoryBacking, held = &libvirtxml.DomainMemoryBacking{MemoryHugePages: &libvirtxml.DomainMemoryHugepages{}}, append(held, "huge pages")
	}
	if len(s.NUMANodes) > 0 {
		d.NUMATune = &libvirtxml.DomainNUMATune{Memory: &libvirtxml.DomainNUMATuneMemory{Mode: "strict", Nodeset: platform.ListCPUs(s.NUMANodes)}}
		held = append(held, "memory on NUMA node "+platform.ListCPUs(s.NUMANodes))
	}
	return held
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
		Interfaces:  []libvirtxml.DomainInterface{{MAC: &libvirtxml.DomainInterfaceMAC{Address: g.mac}, Source: network, Model: &libvirtxml.DomainInterfaceModel{Type: "virtio"}}},
		Serials:     []libvirtxml.DomainSerial{{Source: &libvirtxml.DomainChardevSource{Pty: &libvirtxml.DomainChardevSourcePty{}}}},
		Channels: []libvirtxml.DomainChannel{{
			Source: &libvirtxml.DomainChardevSource{UNIX: &libvirtxml.DomainChardevSourceUNIX{}},
			Target: &libvirtxml.DomainChannelTarget{VirtIO: &libvirtxml.DomainChannelTargetVirtIO{Name: "org.qemu.guest_agent.0"}},
		}},
		RNGs:       []libvirtxml.DomainRNG{{Model: "virtio", Backend: &libvirtxml.DomainRNGBackend{Random: &libvirtxml.DomainRNGBackendRandom{Device: "/dev/urandom"}}}},
		MemBalloon: &libvirtxml.DomainMemBalloon{Model: "none"},
	}
}
