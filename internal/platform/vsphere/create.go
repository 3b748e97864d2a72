package vsphere

import (
	"context"
	"net"
	"time"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"

	"tilemark/internal/platform"
	"tilemark/internal/platform/vm"
)

// NewMachine implements vm.Hypervisor.
func (c *cluster) NewMachine(ctx context.Context, l *heldLease, base *vm.Guest, start vm.Seed) (vm.Machine, error) {
	inv, err := c.inventory.Get(ctx)
	if err != nil {
		return nil, err
	}
	agent, err := c.seed()
	if err != nil {
		return nil, err
	}
	g := &guest{
		Guest: base, cluster: c, inventory: inv, lease: l, label: label{Run: l.run, Kind: kindVM, Name: base.Name},
		settings: c.settings.vmOf(base.Spec), home: inv.hosts[inv.spread.Of(base.Spec)], seed: agent,
	}
	g.sealed, g.key = seal(start.Identity)
	g.host.Store(g.home)
	return g, nil
}

// Start implements vm.Machine.
func (g *guest) Start(ctx context.Context) error {
	return g.cluster.inSlot(ctx, func() error {
		return g.start(ctx, g.lease.template, option(identityKey, g.sealed), option(seedKey, g.seed.proof))
	})
}

// start clones the template, gives the clone its hardware and guestinfo, and powers it on.
func (g *guest) start(ctx context.Context, t *template, info ...types.BaseOptionValue) (err error) {
	c, inv := g.cluster, g.inventory
	clone := types.VirtualMachineCloneSpec{
		Snapshot: t.snapshot,
		Config:   &types.VirtualMachineConfigSpec{ExtraConfig: []types.BaseOptionValue{g.label.option()}},
		Location: types.VirtualMachineRelocateSpec{
			Pool: new(inv.pool.Reference()), Host: &g.home.ref, Datastore: new(inv.datastoreOf(g.Spec).ref),
			Profile: g.profile(),
		},
	}
	if t.snapshot != nil {
		clone.Location.DiskMoveType = string(types.VirtualMachineRelocateDiskMoveOptionsCreateNewChildDiskBacking)
	}
	g.ref, err = c.perform(ctx, inv.vcenter, "cloning the template", func(ctx context.Context) (*object.Task, error) {
		return t.vm.Clone(ctx, inv.folder, g.Name, clone)
	})
	if err != nil {
		return err
	}
	g.Addresses, err = c.addresses.Assign(g.ref.Value, "", len(inv.networks))
	if err != nil {
		return err
	}
	if g.Addresses.Static() {
		info = append(info, option(offerKey, g.Addresses.Offer()))
	}
	config := g.hardware(t)
	config.ExtraConfig = append(append(config.ExtraConfig, info...), g.label.option())
	if err := c.reconfigure(ctx, inv.vcenter, "configuring its VM", g.ref, config); err != nil {
		return err
	}
	_, err = c.perform(ctx, inv.vcenter, "powering it on", object.NewVirtualMachine(inv.Client, g.ref).PowerOn)
	return err
}

// Boot implements vm.Machine. The agent is sent to the VM's loader.
func (g *guest) Boot() vm.Boot {
	send := func(ctx context.Context, conn net.Conn) (err error) {
		g.packages, err = g.seed.send(ctx, conn, g.key)
		return err
	}
	loader := &vm.Loader{Port: loaderPort, Ready: greeted, Send: send}
	return vm.Boot{Timeout: 5 * time.Minute, Poll: watch, Loader: loader}
}

// Probe implements vm.Machine.
func (g *guest) Probe(ctx context.Context, _ time.Duration) (state platform.State, ip string, err error) {
	props, err := g.look(ctx, "config.extraConfig", "guest.net")
	if err != nil {
		return state, "", err
	}
	state = stateOf(props)
	if state.Running && g.IP == "" {
		ip, err = g.findAddress(ctx, props)
	}
	return state, ip, err
}

// Finish implements vm.Machine. From here on, the run observes the VM.
func (g *guest) Finish(ctx context.Context) error {
	// An empty value removes a setting.
	if err := g.setOption(ctx, "removing its identity", identityKey, ""); err != nil {
		return err
	}
	g.lease.mu.Lock()
	defer g.lease.mu.Unlock()
	g.lease.guests[g.ref] = g
	return nil
}

// setOption changes one of the VM's advanced settings.
func (g *guest) setOption(ctx context.Context, doing, key, value string) error {
	change := types.VirtualMachineConfigSpec{ExtraConfig: []types.BaseOptionValue{option(key, value)}}
	return g.cluster.inSlot(ctx, func() error {
		return g.cluster.reconfigure(ctx, g.inventory.vcenter, doing, g.ref, change)
	})
}
