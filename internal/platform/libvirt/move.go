package libvirt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"time"

	rpc "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/record"
)

// Lacks implements platform.Operator.
func (c *cluster) Lacks(ctx context.Context, run node.RunID) map[record.InfraKind]string {
	const oneHost, onePool = "platform.hosts has only one host", "platform.datastores has only one pool"
	lacks, pools := map[record.InfraKind]string{}, c.settings.Datastores
	if len(c.settings.Filters) > 0 {
		for _, kind := range record.InfraKinds {
			lacks[kind] = "the nodes' data is on filtered disks, which the controller holds"
		}
		return lacks
	}
	if len(pools) < 2 {
		lacks[record.StorageMigration], lacks[record.SharedNothingMigration] = onePool, onePool
	}
	if len(c.hosts) < 2 {
		lacks[record.LiveMigration], lacks[record.SharedNothingMigration] = oneHost, oneHost
		return lacks
	}
	if c.settings.Pin {
		const pinned = "a guest that is pinned would land on CPUs that another holds"
		lacks[record.LiveMigration], lacks[record.SharedNothingMigration] = pinned, pinned
		return lacks
	}
	for _, h := range c.hosts {
		if u, err := url.Parse(h.uri); err == nil && slices.Contains([]string{"", "localhost", "127.0.0.1", "::1"}, u.Hostname()) {
			why := fmt.Sprintf("the other hosts cannot reach a host by the URI %s", h.uri)
			lacks[record.LiveMigration], lacks[record.SharedNothingMigration] = why, why
			return lacks
		}
	}
	l := c.leaseOf(run)
	l.uploading.Lock()
	defer l.uploading.Unlock()
	for _, pool := range l.pools {
		if err := c.checkShared(ctx, l, pool); err != nil {
			lacks[record.LiveMigration] = err.Error()
		}
	}
	return lacks
}

// checkShared makes a volume on the first host, and looks for it from the others.
func (c *cluster) checkShared(ctx context.Context, l *lease, pool string) (err error) {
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
		return record.Location{}, cmp.Or(err, fmt.Errorf("guest %s is not running", g.name))
	}
	d, err := g.definition(ctx, h)
	if err != nil {
		return record.Location{}, err
	}
	file, at := diskOf(d).Source.File.File, record.Location{Host: h.facts.host.Name}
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
	return withDomain(ctx, h, g.name, func(conn *rpc.Libvirt, d rpc.Domain) (*libvirtxml.Domain, error) {
		var parsed libvirtxml.Domain
		text, err := conn.DomainGetXMLDesc(d, rpc.DomainXMLMigratable)
		return &parsed, cmp.Or(err, parsed.Unmarshal(text))
	})
}

func diskOf(d *libvirtxml.Domain) *libvirtxml.DomainDisk {
	return &d.Devices.Disks[slices.IndexFunc(d.Devices.Disks, func(disk libvirtxml.DomainDisk) bool { return disk.Target.Dev == diskTarget })]
}

// Move implements platform.Movable. A guest goes to and fro: between its own host and the next, or between the first two pools.
func (g *guest) Move(ctx context.Context, kind record.InfraKind) (*time.Duration, error) {
	c := g.cluster
	from, disk := g.place()
	to := g.home
	if from == g.home {
		to = c.hosts[(slices.Index(c.hosts, from)+1)%len(c.hosts)]
	}
	if _, err := c.Describe(ctx); err != nil { // the other host's pools must be known
		return nil, err
	}
	if kind == record.LiveMigration {
		return g.migrate(ctx, from, to, nil, 0)
	}
	pool := c.settings.Datastores[1]
	if kind == record.StorageMigration {
		if to = from; disk.Pool == pool {
			pool = c.settings.Datastores[0]
		}
	}
	moved := g.lease.newVolume(pool, g.spec.Name, "qcow2")
	if err := c.makeVolume(ctx, g.lease, to, moved, blankDisk(moved, g.spec)); err != nil {
		return nil, err
	}
	var downtime *time.Duration
	var err error
	if to == from {
		err = g.copyDisk(ctx, from, moved)
	} else {
		downtime, err = g.migrateWithDisk(ctx, from, to, moved)
	}
	// Whichever disk the guest does not run on is spare. If that is unknown, both wait for the end of the run.
	ctx, cancel := platform.Finishing(ctx)
	defer cancel()
	if at, lost := g.Locate(ctx); lost != nil {
		return nil, errors.Join(err, lost)
	} else if at.Disk == moved.Name {
		return downtime, errors.Join(err, g.lease.discard(ctx, from, disk))
	}
	return nil, errors.Join(err, g.lease.discard(ctx, to, moved))
}

// copyDisk mirrors the disk to a volume, and then switches to that.
func (g *guest) copyDisk(ctx context.Context, h *host, to volume) error {
	target := g.diskXML(h.path(to))
	target.BackingStore = &libvirtxml.DomainDiskBackingStore{}
	text, err := target.Marshal()
	if err != nil {
		return err
	}
	err = h.onDomain(ctx, g.name, func(conn *rpc.Libvirt, d rpc.Domain) error {
		return conn.DomainBlockCopy(d, diskTarget, text, nil, rpc.DomainBlockCopyReuseExt|rpc.DomainBlockCopyTransientJob)
	})
	if err == nil {
		err = platform.Poll(ctx, 100*time.Millisecond, func() (bool, error) {
			err := g.endCopy(ctx, h, rpc.DomainBlockJobAbortPivot)
			return err == nil, unless(err, rpc.ErrBlockCopyActive) // which says that it is not ready
		})
	}
	if err != nil {
		ctx, cancel := platform.Finishing(ctx)
		defer cancel()
		_ = g.endCopy(ctx, h, 0) // there may be none to end
	}
	return err
}

func (g *guest) endCopy(ctx context.Context, h *host, flags rpc.DomainBlockJobAbortFlags) error {
	return h.onDomain(ctx, g.name, func(conn *rpc.Libvirt, d rpc.Domain) error { return conn.DomainBlockJobAbort(d, diskTarget, flags) })
}

func (g *guest) migrateWithDisk(ctx context.Context, from, to *host, moved volume) (*time.Duration, error) {
	d, err := g.definition(ctx, from)
	if err != nil {
		return nil, err
	}
	disk := diskOf(d)
	disk.Source, disk.BackingStore = g.diskXML(to.path(moved)).Source, nil
	text, err := d.Marshal()
	if err != nil {
		return nil, err
	}
	value := *rpc.NewTypedParamValueString(text)
	return g.migrate(ctx, from, to,
		[]rpc.TypedParam{{Field: rpc.MigrateParamDestXML, Value: value}, {Field: rpc.MigrateParamPersistXML, Value: value}}, rpc.MigrateNonSharedDisk)
}

func (g *guest) migrate(ctx context.Context, from, to *host, params []rpc.TypedParam, flags rpc.DomainMigrateFlags) (*time.Duration, error) {
	flags |= rpc.MigrateLive | rpc.MigratePeer2peer | rpc.MigratePersistDest | rpc.MigrateUndefineSource
	if *cmp.Or(g.cluster.settings.UnsafeMigration, new(from.facts.noKVM != "")) {
		flags |= rpc.MigrateUnsafe
	}
	// The call is heard out after an abort, so that the guest is not left between two hosts.
	finishing, cancel := platform.Finishing(ctx)
	defer cancel()
	ended := make(chan struct{})
	defer close(ended)
	defer context.AfterFunc(ctx, func() { g.abort(finishing, from, ended) })()
	err := from.doApart(finishing, func(conn *rpc.Libvirt) error {
		d, err := conn.DomainLookupByName(g.name)
		if err == nil {
			_, err = conn.DomainMigratePerform3Params(d, rpc.OptString{to.uri}, params, nil, flags)
		}
		return err
	})
	if is(err, rpc.ErrMigrateUnsafe) {
		return nil, platform.Refused(fmt.Errorf("%w; if the hosts do share this pool safely, set platform.unsafe_migration to true", err))
	} else if err != nil {
		return nil, err
	}
	g.mu.Lock()
	g.host = to
	g.mu.Unlock()
	return g.downtime(finishing, to), nil
}

// abort tries until the migration has ended, since its job may not have begun.
func (g *guest) abort(ctx context.Context, h *host, ended <-chan struct{}) {
	for h.onDomain(ctx, g.name, (*rpc.Libvirt).DomainAbortJob) != nil && ctx.Err() == nil {
		select {
		case <-ended:
			return
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// downtime returns nil if the host does not say.
func (g *guest) downtime(ctx context.Context, h *host) *time.Duration {
	stats, _ := withDomain(ctx, h, g.name, func(conn *rpc.Libvirt, d rpc.Domain) ([]rpc.TypedParam, error) {
		_, stats, err := conn.DomainGetJobStats(d, rpc.DomainJobStatsCompleted)
		return stats, err
	})
	for _, stat := range stats {
		if ms, ok := stat.Value.I.(uint64); ok && stat.Field == rpc.DomainJobDowntime {
			return new(time.Duration(ms) * time.Millisecond)
		}
	}
	return nil
}
