package libvirt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	rpc "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

func (c *cluster) Create(ctx context.Context, spec node.Spec, identity node.Identity) (platform.Node, error) {
	program, err := c.program()
	if err != nil {
		return nil, err
	}
	return c.create(ctx, spec, identity.Run, agentSeed(program, identity))
}

func (c *cluster) CreateEngine(ctx context.Context, spec node.Spec, identity node.Identity) (platform.Node, error) {
	return c.create(ctx, spec, identity.Run, engineSeed(identity))
}

func (c *cluster) create(ctx context.Context, spec node.Spec, run node.RunID, content seeder) (platform.Node, error) {
	l, err := c.leases.Require(run)
	if err != nil {
		return nil, err
	}
	h := c.hosts[c.spread.Of(spec)]
	if _, err := c.hostFacts(ctx, h); err != nil {
		return nil, err
	}
	pool := cmp.Or(spec.Datastore, c.settings.Datastores[0])
	g := &guest{
		cluster: c, lease: l, name: l.name + "-" + string(spec.Name), spec: platform.GuestSized(spec),
		home: h, host: h, disk: l.newVolume(pool, spec.Name, "qcow2"),
	}
	seed := l.newVolume(pool, spec.Name, "seed")
	err = g.assignAddresses()
	if err != nil {
		return nil, err
	}
	err = g.define(ctx, seed, content)
	if err == nil {
		err = g.boot(ctx)
	}
	if err == nil {
		err = errors.Join(g.data.checkUsed(), g.eject(ctx))
	}
	// The seed holds the node's key, and a guest that failed would keep its name from the next.
	ctx, cancel := platform.WithGracePeriod(ctx)
	defer cancel()
	if err != nil {
		err = h.blameFullPool(ctx, pool, err)
		return nil, errors.Join(err, g.Remove(ctx), l.discard(ctx, h, seed))
	}
	return g, l.discard(ctx, h, seed)
}

func (g *guest) define(ctx context.Context, seed volume, pack seeder) error {
	c, l, h := g.cluster, g.lease, g.home
	content, err := pack(g.networkFiles()...)
	if err != nil {
		return err
	}
	if err := c.provideTemplate(ctx, l, h, g.disk.Pool); err != nil {
		return fmt.Errorf("copying the image: %w", err)
	}
	clone := blankDisk(g.disk, g.spec)
	clone.BackingStore = &libvirtxml.StorageVolumeBackingStore{
		Path: h.path(l.template(g.disk.Pool)), Format: clone.Target.Format,
	}
	if err := c.makeVolume(ctx, l, h, g.disk, clone); err != nil {
		return err
	}
	if err := c.upload(ctx, l, h, seed, content, content.Size); err != nil {
		return err
	}
	if err := g.offerData(); err != nil {
		return fmt.Errorf("making its filtered disk: %w", err)
	}
	return g.start(ctx, seed)
}

// firstWriteLimit is how long a KVM guest may take to write to its disk for the first time.
const firstWriteLimit = 3 * time.Minute

// boot waits until the guest has an address, and listens there.
func (g *guest) boot(ctx context.Context) error {
	const limit = 10 * time.Minute
	started := time.Now()
	booting, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err := platform.Poll(booting, 500*time.Millisecond, func() (bool, error) {
		if g.hung(booting, time.Since(started)) {
			return false, fmt.Errorf("the guest did not get to its disk within %v; "+
				"a KVM that does not work can hang guests like this", firstWriteLimit)
		}
		err := g.followBoot(booting)
		if err != nil || g.address == "" {
			return false, err
		}
		dialling, cancel := context.WithTimeout(booting, 2*time.Second)
		defer cancel()
		conn, err := g.Dial(dialling)
		return err == nil && conn.Close() == nil, nil
	})
	switch {
	case ctx.Err() != nil || booting.Err() == nil:
		return cmp.Or(err, ctx.Err())
	case g.address == "":
		return fmt.Errorf("the guest did not boot within %v", limit)
	default:
		return fmt.Errorf("the guest did not answer at %s within %v; its network must be reachable from here",
			g.Address(platform.FirstPort), limit)
	}
}

// followBoot looks at a booting guest once, and notes its address when it has one.
// It fails if the guest never will listen.
func (g *guest) followBoot(ctx context.Context) error {
	state, err := g.Inspect(ctx)
	switch {
	case err != nil:
		return err
	case !state.Running:
		return g.assigned.Ended(state)
	case g.pausedByDisk(ctx):
		return errors.New("the guest was paused, since its disk could not be written")
	case g.address == "":
		g.address, err = g.findAddress(ctx)
	}
	return err
}

// hung reports whether a KVM guest that has been booting for so long will never finish.
// One that is only slow has mounted its disk by then, and so has written to it.
func (g *guest) hung(ctx context.Context, booting time.Duration) bool {
	if g.described.Emulated || booting <= firstWriteLimit {
		return false
	}
	writes, err := withDomain(ctx, g.home, g.name, func(conn *rpc.Libvirt, d rpc.Domain) (int64, error) {
		_, _, writes, _, _, err := conn.DomainBlockStats(d, diskTarget)
		return writes, err
	})
	return err == nil && writes == 0
}

func (g *guest) pausedByDisk(ctx context.Context) bool {
	paused, _ := withDomain(ctx, g.home, g.name, func(conn *rpc.Libvirt, d rpc.Domain) (bool, error) {
		state, reason, err := conn.DomainGetState(d, 0) // Inspect reports a host that does not answer
		byDisk := rpc.DomainPausedReason(reason) == rpc.DomainPausedIoerror
		return rpc.DomainState(state) == rpc.DomainPaused && byDisk, err
	})
	return paused
}

func (g *guest) eject(ctx context.Context) error {
	empty := seedXML("")
	text, err := empty.Marshal()
	if err != nil {
		return err
	}
	return g.home.onDomain(ctx, g.name, func(conn *rpc.Libvirt, d rpc.Domain) error {
		flags := rpc.DomainDeviceModifyLive | rpc.DomainDeviceModifyConfig | rpc.DomainDeviceModifyForce
		return conn.DomainUpdateDeviceFlags(d, text, flags)
	})
}
