package libvirt

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync/atomic"

	"libvirt.org/go/libvirtxml"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/study"
)

// DiskIO is how QEMU reads and writes a disk's file.
type DiskIO string

// The ways.
const (
	IOUring  DiskIO = "io_uring"
	NativeIO DiskIO = "native"
	ThreadIO DiskIO = "threads"
)

// IOSettings are the keys for a guest's disks and network card. Where one is absent, a guest gets the best
// that the hosts have.
type IOSettings struct {
	Cache    string `study:"cache,oneof=none|directsync|write-through|write-back"`
	DiskIO   DiskIO `study:"disk_io,oneof=io_uring|native|threads"`
	IOThread *bool  `study:"io_thread"`
	// DiskQueues and NetworkQueues are ceilings, since a guest uses at most one for each vCPU.
	DiskQueues    int   `study:"disk_queues,min=1,max=256"`
	NetworkQueues int   `study:"network_queues,min=1,max=256"`
	Vhost         *bool `study:"vhost"`
}

const (
	// maxQueues is the most that a tap device can have.
	maxQueues = 256
	// ioThreadID is that of a guest's one I/O thread.
	ioThreadID = 1
	// aioEventsPerGuest is how much of fs.aio-max-nr QEMU reserves: 1024 in its main thread, and in the I/O thread.
	aioEventsPerGuest = 2048
)

// direct reports whether the cache mode bypasses the host's page cache.
func (s IOSettings) direct() bool { return s.Cache == "none" || s.Cache == "directsync" }

func (s IOSettings) check(section study.Section) {
	if s.DiskIO == NativeIO && !s.direct() {
		at := section.Key("disk_io")
		at.Faultf("%s cannot be native with the cache mode %s, since native I/O bypasses the host's cache; "+
			"use io_uring or threads, or the cache mode none", at, s.Cache)
	}
}

// missingIO is what a host has turned out to lack. libvirt does not tell until a guest asks for it.
// It holds for all hosts, so that guests can migrate between them.
type missingIO struct {
	ioUring, vhost, multiqueue atomic.Bool
}

// guestIO is the settings as they apply to one guest.
type guestIO struct {
	cache                     string
	diskIO                    DiskIO
	ioThread, vhost           bool
	vCPUs                     int
	diskQueues, networkQueues int
}

// forGuest prefers io_uring, which suits every cache mode. Native I/O draws on a pool of the host's,
// which at Linux's default size holds 32 guests.
func (s IOSettings) forGuest(vCPUs int, kvm bool, missing *missingIO) guestIO {
	io := guestIO{
		cache: s.Cache, diskIO: s.DiskIO, vCPUs: vCPUs,
		ioThread:      *cmp.Or(s.IOThread, new(true)),
		vhost:         kvm && *cmp.Or(s.Vhost, new(!missing.vhost.Load())),
		diskQueues:    min(vCPUs, cmp.Or(s.DiskQueues, maxQueues)),
		networkQueues: min(vCPUs, cmp.Or(s.NetworkQueues, maxQueues)),
	}
	if s.NetworkQueues == 0 && missing.multiqueue.Load() {
		io.networkQueues = 1
	}
	switch {
	case io.diskIO != "":
	case !missing.ioUring.Load():
		io.diskIO = IOUring
	case s.direct():
		io.diskIO = NativeIO
	default:
		io.diskIO = ThreadIO
	}
	return io
}

// noteFailure learns from a guest that did not start. It returns nil if the guest is to be started again without
// something that the study did not ask for, and otherwise the error with any remedy.
func (s IOSettings) noteFailure(err error, io guestIO, missing *missingIO) error {
	says := func(words string) bool { return strings.Contains(err.Error(), words) }
	var lacking *atomic.Bool
	var asked bool
	var remedy string
	switch {
	case io.diskIO == NativeIO && says("Unable to use native AIO"):
		return platform.Exhausted(platform.Disk, fmt.Errorf("%w; raise the host's fs.aio-max-nr, of which each guest "+
			"takes %d, or set platform.disk_io to threads", err, aioEventsPerGuest))
	case io.diskIO == IOUring && (says("io uring is not") || says("use io_uring") || says("io_uring was specified")):
		lacking, asked, remedy = &missing.ioUring, s.DiskIO != "", "set platform.disk_io to native or threads"
	case io.vhost && says("vhost-net was requested"):
		lacking, asked = &missing.vhost, s.Vhost != nil
		remedy = "run `modprobe vhost_net` on the host, or set platform.vhost to false"
	case io.networkQueues > 1 && says("multiqueue is not supported"):
		lacking, asked, remedy = &missing.multiqueue, s.NetworkQueues != 0, "set platform.network_queues to 1"
	default:
		return err
	}
	if asked {
		return platform.Refused(fmt.Errorf("%w; %s", err, remedy))
	}
	lacking.Store(true)
	return nil
}

// checkNativeIO is for a host that is this machine, whose limit is in a file like /proc/sys/fs/aio-max-nr.
func (s IOSettings) checkNativeIO(file string, demands []node.Demand) []platform.Finding {
	if s.DiskIO != NativeIO {
		return nil
	}
	text, _ := os.ReadFile(file) // a kernel without the file refuses the first guest
	limit, err := strconv.Atoi(strings.TrimSpace(string(text)))
	need := len(demands) * aioEventsPerGuest
	if err != nil || need <= limit {
		return nil
	}
	message := fmt.Sprintf("Native disk I/O for %d guests takes %d of fs.aio-max-nr, which is %d.",
		len(demands), need, limit)
	raise := platform.Command("sudo", "sysctl", fmt.Sprint("fs.aio-max-nr=", max(2*need, 1<<20)))
	const remedy = "Raise it, or remove platform.disk_io."
	return []platform.Finding{platform.Block(platform.Disk, message, remedy).WithCommands(raise)}
}

// tuneDisk applies what suits a disk of any source.
func (io guestIO) tuneDisk(disk libvirtxml.DomainDisk) libvirtxml.DomainDisk {
	disk.Driver.Queues = new(uint(io.diskQueues))
	if io.ioThread {
		disk.Driver.IOThread = new(uint(ioThreadID))
	}
	return disk
}

func (io guestIO) cardDriver() *libvirtxml.DomainInterfaceDriver {
	driver := &libvirtxml.DomainInterfaceDriver{Name: "qemu"}
	if io.vhost {
		driver.Name = "vhost"
	}
	if io.networkQueues > 1 {
		driver.Queues = uint(io.networkQueues)
	}
	return driver
}

// disclosed returns the settings by their keys.
func (io guestIO) disclosed() map[string]string {
	queues := func(n int) string {
		if n == io.vCPUs {
			return "one for each vCPU"
		}
		return strconv.Itoa(n)
	}
	return map[string]string{
		"cache":          io.cache,
		"disk_io":        string(io.diskIO),
		"io_thread":      strconv.FormatBool(io.ioThread),
		"disk_queues":    queues(io.diskQueues),
		"network_queues": queues(io.networkQueues),
		"vhost":          strconv.FormatBool(io.vhost),
	}
}

// String reads like "disk cache none (io_uring, 2 queues, I/O thread), network (2 queues, vhost)".
func (io guestIO) String() string {
	queues := func(n int) string {
		if n == 1 {
			return "1 queue"
		}
		return fmt.Sprint(n, " queues")
	}
	disk, network := queues(io.diskQueues), queues(io.networkQueues)
	if io.ioThread {
		disk += ", I/O thread"
	}
	if io.vhost {
		network += ", vhost"
	}
	return fmt.Sprintf("disk cache %s (%s, %s), network (%s)", io.cache, io.diskIO, disk, network)
}
