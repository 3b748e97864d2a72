package libvirt

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	rpc "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/payload"
)

func (c *cluster) Create(ctx context.Context, spec node.Spec, identity node.Identity) (platform.Node, error) {
	program, err := c.program()
	if err != nil {
		return nil, err
	}
	seed, err := agentSeed(program, identity)
	if err != nil {
		return nil, err
	}
	return c.create(ctx, spec, identity.Run, seed)
}

// CreateEngine implements platform.EngineHost.
func (c *cluster) CreateEngine(ctx context.Context, spec node.Spec, identity node.Identity) (platform.Node, error) {
	seed, err := engineSeed(identity)
	if err != nil {
		return nil, err
	}
	return c.create(ctx, spec, identity.Run, seed)
}

func (c *cluster) create(ctx context.Context, spec node.Spec, run node.RunID, content payload.Archive) (platform.Node, error) {
	l, h := c.leaseOf(run), c.hosts[c.spread.Of(spec)]
	if l == nil {
		return nil, fmt.Errorf("run %q has no lease", run)
	}
	if _, err := c.learn(ctx, h); err != nil {
		return nil, err
	}
	pool := cmp.Or(spec.Datastore, c.settings.Datastores[0])
	g := &guest{cluster: c, lease: l, name: l.name + "-" + string(spec.Name), spec: platform.GuestSized(spec), home: h, host: h, disk: l.newVolume(pool, spec.Name, "qcow2")}
	seed := l.newVolume(pool, spec.Name, "seed")
	err := g.define(ctx, seed, content)
	if err == nil {
		err = g.boot(ctx)
	}
	if err == nil {
		err = errors.Join(g.data.checkUsed(), g.eject(ctx))
	}
	// The seed holds the node's key, and a guest that failed would keep its name from the next.
	ctx, cancel := platform.Finishing(ctx)
	defer cancel()
	if err != nil {
		return nil, errors.Join(err, g.Remove(ctx), l.discard(ctx, h, seed))
	}
	return g, l.discard(ctx, h, seed)
}

func (g *guest) define(ctx context.Context, seed volume, content payload.Archive) error {
	c, l, h := g.cluster, g.lease, g.home
	if err := c.provideTemplate(ctx, l, h, g.disk.Pool); err != nil {
		return fmt.Errorf("copying the image: %w", err)
	}
	clone := blankDisk(g.disk, g.spec)
	clone.BackingStore = &libvirtxml.StorageVolumeBackingStore{Path: h.path(l.template(g.disk.Pool)), Format: clone.Target.Format}
	if err := c.makeVolume(ctx, l, h, g.disk, clone); err != nil {
		return err
	}
	if err := c.upload(ctx, l, h, seed, content, content.Size); err != nil {
		return err
	}
	if err := g.offerData(); err != nil {
		return fmt.Errorf("making its filtered disk: %w", err)
	}
	text, err := g.domainXML(h, seed)
	if err != nil {
		return err
	}
	return c.effect(ctx, h, func(conn *rpc.Libvirt) error {
		domain, err := conn.DomainDefineXML(text)
		if err != nil {
			return err
		}
		return conn.DomainCreate(domain)
	})
}

// boot waits until the guest has an address, and listens there.
func (g *guest) boot(ctx context.Context) error {
	limit, hint := 3*time.Minute, " A KVM that does not work can hang guests like this."
	if g.described.Emulated {
		limit, hint = 10*time.Minute, ""
	}
	booting, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err := platform.Poll(booting, 500*time.Millisecond, func() (bool, error) {
		if state, err := g.Inspect(booting); err != nil {
			return false, err
		} else if !state.Running {
			return false, fmt.Errorf("the guest %s before it listened: %s", state.Exit, bytes.TrimSpace(state.Log))
		}
		if g.address = cmp.Or(g.address, g.findAddress(booting)); g.address == "" {
			return false, nil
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
		return fmt.Errorf("the guest did not boot within %v.%s", limit, hint)
	default:
		return fmt.Errorf("the guest did not answer at %s within %v; its network must be reachable from here", g.Address(platform.FirstPort), limit)
	}
}

// findAddress asks the guest itself, so it works whoever gives out addresses. The last card wins, since that is one that the study added.
func (g *guest) findAddress(ctx context.Context) (address string) {
	cards, _ := withDomain(ctx, g.home, g.name, func(conn *rpc.Libvirt, d rpc.Domain) ([]rpc.DomainInterface, error) {
		return conn.DomainInterfaceAddresses(d, uint32(rpc.DomainInterfaceAddressesSrcAgent), 0) // it fails until the guest has booted
	})
	for _, card := range cards {
		for _, a := range card.Addrs {
			if strings.HasPrefix(card.Name, "eth") && rpc.IPAddrType(a.Type) == rpc.IPAddrTypeIpv4 {
				address = a.Addr
			}
		}
	}
	return address
}

func (g *guest) eject(ctx context.Context) error {
	empty := seedXML("")
	text, err := empty.Marshal()
	if err != nil {
		return err
	}
	return g.home.onDomain(ctx, g.name, func(conn *rpc.Libvirt, d rpc.Domain) error {
		return conn.DomainUpdateDeviceFlags(d, text, rpc.DomainDeviceModifyLive|rpc.DomainDeviceModifyConfig|rpc.DomainDeviceModifyForce)
	})
}
