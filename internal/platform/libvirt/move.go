package libvirt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	rpc "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/vm"
	"tilemark/internal/record"
)

const onFilteredDisks = "the nodes' data is on filtered disks, which the controller holds"

// obstacles returns what in the study keeps guests from moving.
func (c *cluster) obstacles() (o vm.Obstacles) {
	if len(c.settings.Filters) > 0 {
		return vm.Obstacles{Hosts: onFilteredDisks, Datastores: onFilteredDisks}
	}
	if len(c.hosts) < 2 {
		o.Hosts = "platform.hosts has only one host"
	} else if c.settings.Pin {
		o.Hosts = "a guest that is pinned would land on CPUs that another holds"
	}
	if len(c.settings.Datastores) < 2 {
		o.Datastores = "platform.datastores has only one pool"
	}
	return o
}

func (c *cluster) unsupportedOps(ctx context.Context, run node.RunID) map[record.InfraKind]string {
	unsupported := c.obstacles().Unsupported()
	if len(c.settings.Filters) > 0 {
		unsupported[record.Clone] = onFilteredDisks
	}
	if unsupported[record.LiveMigration] != "" {
		return unsupported
	}
	l := c.State(run)
	l.mu.Lock()
	pools := slices.Sorted(maps.Keys(l.pools))
	l.mu.Unlock()
	for _, pool := range pools {
		if err := c.checkShared(ctx, l, pool); err != nil {
			unsupported[record.LiveMigration] = err.Error()
		}
	}
	return unsupported
}

// checkShared makes a volume on the first host, and looks for it from the others.
func (c *cluster) checkShared(ctx context.Context, l *heldLease, pool string) (err error) {
	mark := l.newVolume(pool, "mark", "raw")
	defer func() { err = errors.Join(err, l.discard(ctx, c.hosts[0], mark)) }()
	if err := c.makeVolume(ctx, l, c.hosts[0], mark, blank(mark, "raw", node.MiB)); err != nil {
		return err
	}
	return platform.Each(c.hosts[1:], func(h *host) error {
		if seen, err := h.has(ctx, mark); seen || err != nil {
			return err
		}
		return fmt.Errorf("%s does not share the pool %q", h.uri, pool)
	})
}

// Locate implements platform.Movable.
func (g *guest) Locate(ctx context.Context) (record.Location, error) {
	h, err := g.runsOn(ctx)
	if h == nil {
		return record.Location{}, cmp.Or(err, fmt.Errorf("guest %s is not running", g.Name))
	}
	d, err := g.definition(ctx, h)
	if err != nil {
		return record.Location{}, err
	}
	file := diskOf(d).Source.File.File
	at := record.Location{Host: h.facts.host.Name}
	for name, pool := range h.facts.pools {
		if path.Dir(file) == path.Clean(pool.folder) {
			at.Datastore, at.Disk = name, path.Base(file)
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.host, g.disk = h, volume{at.Datastore, at.Disk}
	return at, nil
}

func (g *guest) definition(ctx context.Context, h *host) (*libvirtxml.Domain, error) {
	return withDomain(ctx, h, g.Name, func(conn *rpc.Libvirt, d rpc.Domain) (*libvirtxml.Domain, error) {
		var parsed libvirtxml.Domain
		text, err := conn.DomainGetXMLDesc(d, rpc.DomainXMLMigratable)
		return &parsed, cmp.Or(err, parsed.Unmarshal(text))
	})
}

func diskOf(d *libvirtxml.Domain) *libvirtxml.DomainDisk {
	isOwn := func(disk libvirtxml.DomainDisk) bool { return disk.Target.Dev == diskTarget }
	return &d.Devices.Disks[slices.IndexFunc(d.Devices.Disks, isOwn)]
}

// Move implements platform.Movable.
func (g *guest) Move(ctx context.Context, kind record.InfraKind) (*time.Duration, error) {
	c := g.cluster
	from, disk := g.place()
	to := vm.TargetHost(c.hosts, g.home, from)
	if _, err := c.Describe(ctx); err != nil { // the other host's pools must be known
		return nil, err
	}
	if kind != record.StorageMigration && from.facts.host.Name == to.facts.host.Name {
		return nil, platform.Refused(fmt.Errorf("the hosts %s and %s are both named %s; rename one: %s",
			from.uri, to.uri, to.facts.host.Name, to.command("sudo", "hostnamectl", "set-hostname", "NAME")))
	}
	if kind == record.LiveMigration {
		return (&migration{guest: g, from: from, to: to}).run(ctx)
	}
	if kind == record.SharedNothingMigration { // the second pool is the one that hosts need not share
		return g.moveWithDisk(ctx, route{from, to, c.settings.Datastores[1]}, disk)
	}
	pool := vm.TargetDatastore(c.settings.Datastores, func(pool string) bool { return pool == disk.Pool })
	return g.moveWithDisk(ctx, route{from, from, pool}, disk)
}

// moveWithDisk copies the guest's disk to a new volume, on its host or on the one that the guest goes to.
func (g *guest) moveWithDisk(ctx context.Context, r route, old volume) (downtime *time.Duration, err error) {
	began := time.Now()
	moved := g.lease.newVolume(r.pool, g.Spec.Name, "qcow2")
	err = g.cluster.makeVolume(ctx, g.lease, r.to, moved, blankDisk(moved, g.Spec))
	switch {
	case err != nil:
		err = failure{route: r, began: began, err: err}.judge(g.cluster.settings)
	case r.to == r.from:
		err = g.copyDisk(ctx, r, moved)
	default:
		downtime, err = (&migration{guest: g, from: r.from, to: r.to, disk: &moved}).run(ctx)
	}
	ctx, cancel := platform.WithGracePeriod(ctx)
	defer cancel()
	if err != nil {
		err = r.to.blameFullPool(ctx, r.pool, err)
	}
	// Whichever disk the guest does not run on is spare. If that is unknown, both wait for the end of the run.
	at, lost := g.Locate(ctx)
	switch {
	case lost != nil:
		return nil, joinInLine(err, lost)
	case at.Disk == moved.Name:
		return downtime, joinInLine(err, g.lease.discard(ctx, r.from, old))
	default:
		return nil, joinInLine(err, g.lease.discard(ctx, r.to, moved))
	}
}

// copyDisk mirrors the disk to a volume, and then switches to that.
func (g *guest) copyDisk(ctx context.Context, r route, to volume) error {
	h, s := r.from, g.cluster.settings
	began := time.Now()
	target := g.diskXML(h.path(to))
	target.BackingStore = &libvirtxml.DomainDiskBackingStore{}
	text, err := target.Marshal()
	if err != nil {
		return err
	}
	err = h.onDomain(ctx, g.Name, func(conn *rpc.Libvirt, d rpc.Domain) error {
		flags := rpc.DomainBlockCopyReuseExt | rpc.DomainBlockCopyTransientJob
		if s.Migration.mirrorsWrites(conn) {
			flags |= rpc.DomainBlockCopySynchronousWrites
		}
		return conn.DomainBlockCopy(d, diskTarget, text, nil, flags)
	})
	started := err == nil
	if started {
		err = platform.Poll(ctx, 100*time.Millisecond, func() (bool, error) {
			err := g.endCopy(ctx, h, rpc.DomainBlockJobAbortPivot)
			return err == nil, unless(err, rpc.ErrBlockCopyActive) // which says that it is not ready
		})
	}
	if err == nil {
		r.prove()
		return nil
	}
	ctx, cancel := platform.WithGracePeriod(ctx)
	defer cancel()
	_ = g.endCopy(ctx, h, 0) // there may be none to end
	return failure{route: r, began: began, err: err, flowed: started}.judge(s)
}

func (g *guest) endCopy(ctx context.Context, h *host, flags rpc.DomainBlockJobAbortFlags) error {
	return h.onDomain(ctx, g.Name, func(conn *rpc.Libvirt, d rpc.Domain) error {
		return conn.DomainBlockJobAbort(d, diskTarget, flags)
	})
}
