package libvirt

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"sync"
	"sync/atomic"

	"libvirt.org/go/libvirtxml"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/storage/iofilter"
	"tilemark/internal/storage/iofilter/nbd"
	"tilemark/internal/storage/rawdisk"
)

// dataSerial is how the appliance knows a disk for its data.
const dataSerial, dataTarget = "tilemark-data", "vdz"

// filteredDisks is the guests' data disks. They are files without names, so they go with the controller.
type filteredDisks struct {
	server nbd.Server

	mu sync.Mutex
	// address is empty until the server listens.
	address string
	byGuest map[string]*filteredDisk
}

type filteredDisk struct {
	iofilter.Filter
	// export is random, and so known only to the guest's host.
	address, export string
	written         atomic.Bool
	counts          iofilter.Counts
	// endGuest is called once if a mirror loses its replica, since what follows would be measured without it.
	endGuest func()
	ending   sync.Once
}

func (d *filteredDisk) Write(p []byte, offset int64) error {
	d.written.Store(true)
	err := d.Filter.Write(p, offset)
	if d.unmirrored() {
		d.ending.Do(d.endGuest)
	}
	return err
}

// unmirrored reports whether a guest has a disk whose mirror has lost its replica.
func (d *filteredDisk) unmirrored() bool { return d != nil && d.counts.Tally().Outages > 0 }

// powerOff does not wait, since QEMU may need the answers to its requests before it can end.
func (g *guest) powerOff() {
	h, _ := g.place()
	go func() {
		ctx, cancel := platform.WithGracePeriod(context.Background())
		defer cancel()
		if err := h.undefine(ctx, g.Name); err != nil {
			slog.Error("a guest whose mirror has lost its replica could not be ended", "guest", g.Name, "error", err)
		}
	}()
}

func (s Settings) filterFolder() string {
	scratch, _ := platform.ScratchFolder()
	return cmp.Or(s.FilterDir, scratch)
}

// filterAddress is by default on the way to the first host.
func (s Settings) filterAddress() (string, error) {
	u, err := url.Parse(s.Hosts[0])
	if err != nil || s.FilterListen != "" || u.Hostname() == "" {
		return cmp.Or(s.FilterListen, "127.0.0.1:0"), nil //nolint:nilerr // a bad URI has been reported
	}
	route, err := net.Dial("udp", net.JoinHostPort(u.Hostname(), "9")) // which sends nothing
	if err != nil {
		return "", fmt.Errorf("finding this machine's address (%w); set platform.filter_listen", err)
	}
	return net.JoinHostPort(route.LocalAddr().(*net.UDPAddr).IP.String(), "0"), route.Close()
}

func (c *cluster) checkFilters(demands []node.Demand) []platform.Finding {
	if len(c.settings.Filters) == 0 {
		return nil
	}
	var names []string
	for _, d := range demands {
		names = append(names, string(d.Spec.Name))
	}
	file, err := rawdisk.Scratch(c.settings.filterFolder())
	if err == nil {
		err = errors.Join(c.settings.Filters.CheckDisks(names), rawdisk.BypassCache(file), file.Close())
	}
	if err != nil {
		return []platform.Finding{platform.Block(platform.System, fmt.Sprintf("The filters cannot be used: %v.", err),
			"Check platform.filters, and that platform.filter_dir is a folder on a disk that offers direct I/O.")}
	}
	return []platform.Finding{platform.OKf(platform.System, "The nodes' data is in %s on this machine, behind %v.",
		c.settings.filterFolder(), c.settings.Filters)}
}

// offerData gives the guest its filtered disk, if it is to have one.
func (g *guest) offerData() error {
	s, disks := g.cluster.settings, &g.cluster.filtered
	if len(s.Filters) == 0 || g.Spec.Role == node.Driver {
		return nil
	}
	disks.mu.Lock()
	defer disks.mu.Unlock()
	if err := disks.listen(s); err != nil {
		return err
	}
	file, err := rawdisk.Scratch(s.filterFolder())
	if err != nil {
		return err
	}
	disk := iofilter.Disk{
		Name: string(g.Spec.Name), Size: int64(g.Spec.Disk / node.MiB * node.MiB), Folder: s.filterFolder(),
		Temporary: true, New: true, Direct: true,
	}
	if err := file.Truncate(disk.Size); err != nil {
		return errors.Join(err, file.Close())
	}
	data := &filteredDisk{address: disks.address, export: rand.Text(), endGuest: g.powerOff}
	disk.Counts = &data.counts
	data.Filter, err = s.Filters.Attach(disk, iofilter.NewFile(file, 0, true))
	if err != nil {
		return err
	}
	g.data = data
	disks.byGuest[g.Name] = g.data
	disks.server.Add(g.data.export, disk.Size, g.data)
	return nil
}

func (f *filteredDisks) listen(s Settings) error {
	if f.address != "" {
		return nil
	}
	address, err := s.filterAddress()
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	f.address, f.byGuest = listener.Addr().String(), map[string]*filteredDisk{}
	f.server.Listen(listener)
	return nil
}

// withdraw frees a guest's disk, if it has one.
func (f *filteredDisks) withdraw(guest string) error {
	f.mu.Lock()
	disk := f.byGuest[guest]
	delete(f.byGuest, guest)
	f.mu.Unlock()
	if disk == nil {
		return nil
	}
	f.server.Remove(disk.export)
	return disk.Close()
}

func (d *filteredDisk) xml() libvirtxml.DomainDisk {
	host, port, _ := net.SplitHostPort(d.address) // it is a listener's
	return libvirtxml.DomainDisk{
		Device: "disk", Serial: dataSerial,
		Driver: &libvirtxml.DomainDiskDriver{Name: "qemu", Type: "raw", Cache: "none"},
		Source: &libvirtxml.DomainDiskSource{Network: &libvirtxml.DomainDiskSourceNetwork{
			Protocol: "nbd", Name: d.export, Hosts: []libvirtxml.DomainDiskSourceHost{{Name: host, Port: port}},
		}},
		Target: &libvirtxml.DomainDiskTarget{Dev: dataTarget, Bus: "virtio"},
	}
}

// checkUsed fails if a guest that has booted has not made a file system on its filtered disk. d may be nil.
func (d *filteredDisk) checkUsed() error {
	if d != nil && !d.written.Load() {
		return errors.New("the guest keeps its data elsewhere than on its filtered disk; build platform.image again")
	}
	return nil
}
