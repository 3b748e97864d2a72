// Package libvirt is the platform of QEMU guests on libvirt hosts. Each node is a linked clone of the run's template.
package libvirt

import (
	"cmp"
	"encoding/xml"
	"net"
	"os"
	"sync"

	"libvirt.org/go/libvirtxml"

	"tilemark/internal/platform"
	"tilemark/internal/platform/guestnet"
	"tilemark/internal/platform/payload"
	"tilemark/internal/platform/vm"
	"tilemark/internal/storage/iofilter"
	"tilemark/internal/study"
)

// Settings is the "platform" section of a study.
type Settings struct {
	// Hosts are libvirt URIs, and Datastores storage pools that each host has.
	Hosts      []string `study:"hosts"`
	Datastores []string `study:"datastores"`
	Emulate    bool     `study:"emulate"`
	// Image is a bootable disk of the appliance, on this machine.
	Image string `study:"image"`
	// Network is one of libvirt's, and Bridge a plain one to use in its place.
	Network string `study:"network"`
	Bridge  string `study:"bridge"`
	// StaticAddresses is nil if guests use DHCP.
	StaticAddresses *guestnet.Static `study:"static_addresses"`

	Pin       bool  `study:"pin"`
	HugePages bool  `study:"huge_pages"`
	NUMANodes []int `study:"numa_nodes,max=1023"`
	IOSettings
	// Devices holds more of a domain's device XML, by node or by role.
	Devices map[string]string `study:"devices"`
	// Filters puts each node's data on a disk that the controller serves through them.
	// The disks' files are in FilterDir, and the server listens at FilterListen.
	Filters      iofilter.Chain `study:"filters"`
	FilterDir    string         `study:"filter_dir"`
	FilterListen string         `study:"filter_listen"`
	// UnsafeMigration migrates on storage that libvirt does not take to be shared. By default only emulated guests do.
	UnsafeMigration *bool     `study:"unsafe_migration"`
	Migration       Migration `study:"migration"`
}

// Defaults returns the settings of a study that has none.
func Defaults() Settings {
	return Settings{Datastores: []string{"default"}, Network: "default", IOSettings: IOSettings{Cache: "none"}}
}

// Kind returns the kind "libvirt".
func Kind(appliances platform.Appliances) platform.Kind {
	open := func(section study.Section, nodes []study.NodeSettings) platform.Platform {
		s := Defaults()
		section.Decode(&s)
		s.Image, _ = section.Key("image").Path()
		s.FilterDir, _ = section.Key("filter_dir").Path()
		s.check(section, nodes)
		if len(s.Hosts) == 0 {
			s.Hosts = []string{cmp.Or(os.Getenv("LIBVIRT_DEFAULT_URI"), "qemu:///system")}
		}
		platform.CheckHosts(section.Key("hosts"), s.Hosts, nodes)
		s.Pin = s.Pin || platform.Reserving(nodes)
		return New(s, appliances, payload.Own, nil)
	}
	return platform.Kind{Name: "libvirt", Open: open}
}

func (s Settings) check(section study.Section, nodes []study.NodeSettings) {
	for i, host := range s.Hosts {
		if _, err := parseURI(host); err != nil {
			section.Key("hosts").Index(i).Faultf("%v", err)
		}
	}
	s.Migration.check(section)
	if host, _, err := net.SplitHostPort(s.FilterListen); s.FilterListen != "" && (err != nil || host == "") {
		section.Key("filter_listen").Faultf("platform.filter_listen must be a HOST:PORT of this machine "+
			"that the hosts can reach, and not %q", s.FilterListen)
	}
	if len(s.Datastores) == 0 {
		section.Key("datastores").Faultf("platform.datastores needs a storage pool")
	}
	if section.Key("network").Exists() && s.Bridge != "" {
		section.Key("bridge").Faultf(`guests are on either a "network" or a "bridge"; keep one`)
	}
	for name, devices := range s.Devices {
		if err := xml.Unmarshal([]byte("<devices>"+devices+"</devices>"), &libvirtxml.DomainDeviceList{}); err != nil {
			section.Key("devices").Key(name).Faultf("the devices of %s are not valid: %v", name, err)
		}
	}
	s.StaticAddresses.Validate(section.Key("static_addresses"))
	s.IOSettings.check(section)
	platform.CheckDatastores(section.Key("datastores"), s.Datastores, nodes)
	vm.CheckSized(nodes)
}

// cluster is the platform. Its hosts may share storage, and guests migrate between them.
type cluster struct {
	vm.Lifecycle[*heldLease]
	settings  Settings
	program   payload.Source
	injector  platform.FaultInjector
	hosts     []*host
	spread    *platform.Spread
	filtered  filteredDisks
	addresses *guestnet.Allocator
	missing   missingIO
}

// New returns the platform. It connects when it is first used.
func New(
	s Settings, appliances platform.Appliances, program payload.Source, injector platform.FaultInjector,
) platform.Platform {
	c := &cluster{settings: s, program: program, injector: injector, spread: platform.NewSpread(s.Hosts)}
	c.Hypervisor = c
	c.Image = vm.Image{File: s.Image, Appliances: appliances, Format: "qcow2", Validate: checkQcow2}
	c.DestroyOrder = []string{kindDomain, kindVolume, kindLease}
	c.filtered.server.Private = true
	c.addresses = guestnet.New(s.StaticAddresses)
	for _, uri := range s.Hosts {
		c.hosts = append(c.hosts, &host{uri: uri})
	}
	return c
}

func (c *cluster) Capabilities() platform.Capabilities {
	return platform.Capabilities{
		UnsupportedOps: c.unsupportedOps,
		Outages:        c,
		CreateEngine:   c.createEngine,
		PinBeside:      c.pinBeside,
		Disconnect:     c.disconnect,
	}
}

func (c *cluster) disconnect() {
	c.filtered.server.Close()
	var closing sync.WaitGroup
	for _, h := range c.hosts {
		closing.Go(h.disconnect)
	}
	closing.Wait()
}
