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
	"tilemark/internal/platform/vm"
)

func (c *cluster) createEngine(ctx context.Context, spec node.Spec, identity node.Identity) (platform.Node, error) {
	return c.CreateFrom(ctx, spec, vm.Seed{Identity: identity, Engine: true})
}

// NewMachine implements vm.Hypervisor.
func (c *cluster) NewMachine(ctx context.Context, l *heldLease, base *vm.Guest, seed vm.Seed) (vm.Machine, error) {
	h := c.hosts[c.spread.Of(base.Spec)]
	_, err := c.hostFacts(ctx, h)
	if err != nil {
		return nil, err
	}
	pool := cmp.Or(base.Spec.Datastore, c.settings.Datastores[0])
	l.mu.Lock()
	l.pools[pool] = true
	l.mu.Unlock()
	g := &guest{
		Guest: base, cluster: c, lease: l, home: h, host: h, seed: seed,
		disk: l.newVolume(pool, base.Spec.Name, "qcow2"), seedDisk: new(l.newVolume(pool, base.Spec.Name, "seed")),
	}
	if !seed.Engine {
		g.agent, err = c.program()
		if err != nil {
			return nil, err
		}
	}
	return g, g.assignAddresses()
}

// Start implements vm.Machine.
func (g *guest) Start(ctx context.Context) error {
	c, l, h := g.cluster, g.lease, g.home
	content, err := g.packSeed()
	if err != nil {
		return err
	}
	clone := blankDisk(g.disk, g.Spec)
	clone.BackingStore = &libvirtxml.StorageVolumeBackingStore{
		Path: h.path(l.template(g.disk.Pool)), Format: clone.Target.Format,
	}
	if err := c.makeVolume(ctx, l, h, g.disk, clone); err != nil {
		return err
	}
	if err := c.upload(ctx, l, h, *g.seedDisk, content, content.Size); err != nil {
		return err
	}
	if err := g.offerData(); err != nil {
		return fmt.Errorf("making its filtered disk: %w", err)
	}
	return g.powerOn(ctx, *g.seedDisk)
}

// firstWriteLimit is how long a KVM guest may take to write to its disk for the first time.
const firstWriteLimit = 3 * time.Minute

// Boot implements vm.Machine. The agent is on the seed's CD, so there is no loader.
func (g *guest) Boot() vm.Boot {
	poll := func(ctx context.Context, done func() (bool, error)) error {
		return platform.Poll(ctx, 500*time.Millisecond, done)
	}
	return vm.Boot{Timeout: 10 * time.Minute, Poll: poll}
}

// Probe implements vm.Machine.
func (g *guest) Probe(ctx context.Context, booting time.Duration) (state platform.State, ip string, err error) {
	if g.hung(ctx, booting) {
		return state, "", fmt.Errorf("the guest did not get to its disk within %v; "+
			"a KVM that does not work can hang guests like this", firstWriteLimit)
	}
	state, err = g.Inspect(ctx)
	switch {
	case err != nil || !state.Running:
	case g.pausedByDisk(ctx):
		err = errors.New("the guest was paused, since its disk could not be written")
	case g.IP == "":
		ip, err = g.findAddress(ctx)
	}
	return state, ip, err
}

// hung reports whether a KVM guest that has been booting for so long will never finish.
// One that is only slow has mounted its disk by then, and so has written to it.
func (g *guest) hung(ctx context.Context, booting time.Duration) bool {
	if g.described.Emulated || booting <= firstWriteLimit {
		return false
	}
	writes, err := withDomain(ctx, g.home, g.Name, func(conn *rpc.Libvirt, d rpc.Domain) (int64, error) {
		_, _, writes, _, _, err := conn.DomainBlockStats(d, diskTarget)
		return writes, err
	})
	return err == nil && writes == 0
}

func (g *guest) pausedByDisk(ctx context.Context) bool {
	paused, _ := withDomain(ctx, g.home, g.Name, func(conn *rpc.Libvirt, d rpc.Domain) (bool, error) {
		state, reason, err := conn.DomainGetState(d, 0) // Inspect reports a host that does not answer
		byDisk := rpc.DomainPausedReason(reason) == rpc.DomainPausedIoerror
		return rpc.DomainState(state) == rpc.DomainPaused && byDisk, err
	})
	return paused
}

// Finish implements vm.Machine.
func (g *guest) Finish(ctx context.Context) error {
	if err := errors.Join(g.data.checkUsed(), g.eject(ctx)); err != nil {
		return err
	}
	return g.discardSeed(ctx)
}

// Explain implements vm.Machine.
func (g *guest) Explain(ctx context.Context, err error) error {
	return g.home.blameFullPool(ctx, g.disk.Pool, err)
}

func (g *guest) eject(ctx context.Context) error {
	empty := seedXML("")
	text, err := empty.Marshal()
	if err != nil {
		return err
	}
	return g.home.onDomain(ctx, g.Name, func(conn *rpc.Libvirt, d rpc.Domain) error {
		flags := rpc.DomainDeviceModifyLive | rpc.DomainDeviceModifyConfig | rpc.DomainDeviceModifyForce
		return conn.DomainUpdateDeviceFlags(d, text, flags)
	})
}
