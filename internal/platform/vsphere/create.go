package vsphere

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

// bootTimeout covers a VM's boot, and the sending of its agent.
const bootTimeout = 5 * time.Minute

func (c *cluster) Create(ctx context.Context, spec node.Spec, identity node.Identity) (platform.Node, error) {
	l, err := c.leases.Require(identity.Run)
	if err != nil {
		return nil, err
	}
	inv, err := c.inventory.get(ctx)
	if err != nil {
		return nil, err
	}
	seed, err := c.seed()
	if err != nil {
		return nil, err
	}
	t, err := c.provideTemplate(ctx, inv, l)
	if err != nil {
		return nil, err
	}
	g := &guest{
		cluster: c, inventory: inv, lease: l, label: l.label(kindVM, "-"+string(spec.Name)),
		spec: platform.GuestSized(spec), settings: c.settings.vmOf(spec), home: inv.hosts[inv.spread.Of(spec)],
	}
	g.host.Store(g.home)
	sealed, key := seal(identity)
	err = c.inSlot(ctx, func() error {
		return g.start(ctx, t, option(identityKey, sealed), option(seedKey, seed.proof))
	})
	if err == nil {
		err = g.boot(ctx, seed, key)
	}
	if err == nil {
		err = c.inSlot(ctx, func() error {
			// An empty value removes a setting.
			change := types.VirtualMachineConfigSpec{ExtraConfig: []types.BaseOptionValue{option(identityKey, "")}}
			return c.reconfigure(ctx, inv.vcenter, "removing its identity", g.ref, change)
		})
	}
	err = g.classifyCreation(ctx, err)
	if err != nil { // a VM that failed would keep its name from the next
		ctx, cancel := platform.WithGracePeriod(ctx)
		defer cancel()
		return nil, errors.Join(err, g.Remove(ctx))
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.guests[g.ref] = g
	return g, nil
}

// start clones the template, gives the clone its hardware and guestinfo, and powers it on.
func (g *guest) start(ctx context.Context, t *template, info ...types.BaseOptionValue) (err error) {
	c, inv := g.cluster, g.inventory
	clone := types.VirtualMachineCloneSpec{
		Snapshot: t.snapshot,
		Config:   &types.VirtualMachineConfigSpec{ExtraConfig: []types.BaseOptionValue{g.label.option()}},
		Location: types.VirtualMachineRelocateSpec{
			Pool: new(inv.pool.Reference()), Host: &g.home.ref, Datastore: new(inv.datastoreOf(g.spec).ref),
			Profile: g.profile(),
		},
	}
	if t.snapshot != nil {
		clone.Location.DiskMoveType = string(types.VirtualMachineRelocateDiskMoveOptionsCreateNewChildDiskBacking)
	}
	g.ref, err = c.perform(ctx, inv.vcenter, "cloning the template", func(ctx context.Context) (*object.Task, error) {
		return t.vm.Clone(ctx, inv.folder, g.label.Name, clone)
	})
	if err != nil {
		return err
	}
	g.assigned, err = c.addresses.Assign(g.ref.Value, "", len(inv.networks))
	if err != nil {
		return err
	}
	if g.assigned.Static() {
		info = append(info, option(offerKey, g.assigned.Offer()))
	}
	config := g.hardware(t)
	config.ExtraConfig = append(append(config.ExtraConfig, info...), g.label.option())
	if err := c.reconfigure(ctx, inv.vcenter, "configuring its VM", g.ref, config); err != nil {
		return err
	}
	_, err = c.perform(ctx, inv.vcenter, "powering it on", object.NewVirtualMachine(inv.Client, g.ref).PowerOn)
	return err
}

// boot waits for the VM's address, sends its loader the agent, and waits until that listens.
func (g *guest) boot(ctx context.Context, seed seed, key string) error {
	booting, cancel := context.WithTimeout(ctx, bootTimeout)
	defer cancel()
	conn, err := g.awaitPort(booting, loaderPort, greeted)
	if err == nil {
		g.packages, err = seed.send(booting, conn, key)
		err = while("sending it the agent", err)
	}
	if err == nil {
		if conn, err = g.awaitPort(booting, platform.FirstPort, func(net.Conn) bool { return true }); err == nil {
			return conn.Close()
		}
	}
	switch {
	case ctx.Err() != nil || booting.Err() == nil:
		return cmp.Or(ctx.Err(), err)
	case g.address == "":
		return fmt.Errorf("the VM told no address within %v; its console may show why it did not boot", bootTimeout)
	default:
		return fmt.Errorf("the VM did not answer at %s within %v; its ports %d to %d must be reachable from here",
			g.address, bootTimeout, loaderPort, platform.FirstPort+platform.Ports-1)
	}
}

func (g *guest) awaitPort(ctx context.Context, port int, ready func(net.Conn) bool) (conn net.Conn, err error) {
	err = watch(ctx, func() (bool, error) {
		vm, err := g.look(ctx, "config.extraConfig", "guest.net")
		if err != nil {
			return false, err
		}
		if state := stateOf(vm); !state.Running {
			return false, g.assigned.Ended(state)
		}
		if g.address == "" {
			g.address, err = g.findAddress(ctx, vm)
			if err != nil {
				return false, err
			}
		}
		if g.address != "" {
			dialer := net.Dialer{Timeout: 2 * time.Second}
			conn, _ = dialer.DialContext(ctx, "tcp", g.Address(port)) // it is refused until the port opens
		}
		if conn != nil && !ready(conn) {
			conn.Close()
			conn = nil
		}
		return conn != nil, nil
	})
	return conn, err
}
