package vspheretest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"tilemark/internal/platform/guestnet"
)

// Guest is what runs in a VM, until ctx ends.
type Guest func(ctx context.Context, m Machine) error

// Machine is a VM as its guest sees it.
type Machine struct {
	// Address is a loopback address of its own.
	Address string
	// Info holds tilemark's guestinfo as it was at power-on, by the last word of each key. Tell adds to it.
	Info map[string]string
	Tell func(key, value string)
}

const guestinfo = "guestinfo.tilemark."

// The addresses start at random, which keeps the VMs of two test processes apart.
var (
	firstAddress = rand.Uint32N(1 << 21)
	addresses    atomic.Uint32
)

func newAddress() string {
	n := firstAddress + addresses.Add(1)
	return fmt.Sprintf("127.%d.%d.%d", 64+n>>15, n>>7&255, 1+n&127)
}

// watcher starts and ends the guests. The simulator calls it with the VM locked.
type watcher struct{ *VCenter }

func (*watcher) Reference() types.ManagedObjectReference {
	return types.ManagedObjectReference{Type: "Watcher", Value: "watcher"}
}

func (*watcher) PutObject(*simulator.Context, mo.Reference)                    {}
func (*watcher) RemoveObject(*simulator.Context, types.ManagedObjectReference) {}

func (w *watcher) UpdateObject(_ *simulator.Context, object mo.Reference, changes []types.PropertyChange) {
	if !slices.ContainsFunc(changes, func(c types.PropertyChange) bool { return c.Name == "runtime.powerState" }) {
		return
	}
	vm := w.registry().Get(object.Reference()).(*simulator.VirtualMachine)
	if vm.Runtime.PowerState == types.VirtualMachinePowerStatePoweredOn {
		w.powerOn(vm)
		return
	}
	w.mu.Lock()
	end := w.guests[vm.Self]
	delete(w.guests, vm.Self)
	w.mu.Unlock()
	if end != nil {
		end()
	}
}

func (v *VCenter) powerOn(vm *simulator.VirtualMachine) {
	m := Machine{Address: newAddress(), Info: map[string]string{}}
	for _, option := range vm.Config.ExtraConfig {
		if key, ours := strings.CutPrefix(option.GetOptionValue().Key, guestinfo); ours {
			m.Info[key] = fmt.Sprint(option.GetOptionValue().Value)
		}
	}
	if len(m.Info) == 0 {
		return
	}
	v.mu.Lock()
	network := v.network
	v.mu.Unlock()
	static := m.Info[guestnet.OfferKey] != "" && !network.IgnoresOffers
	if !static {
		network.report(vm, m.Address)
	}
	m.Tell = func(key, value string) {
		v.running.Go(func() { // the VM may be locked by a call that waits for the guest
			v.context().WithLock(vm, func() {
				same := func(o types.BaseOptionValue) bool { return o.GetOptionValue().Key == guestinfo+key }
				vm.Config.ExtraConfig = slices.DeleteFunc(slices.Clone(vm.Config.ExtraConfig), same)
				setting := &types.OptionValue{Key: guestinfo + key, Value: value}
				vm.Config.ExtraConfig = append(vm.Config.ExtraConfig, setting)
			})
		})
	}
	ctx, cancel := context.WithCancel(context.Background())
	ended, name := make(chan struct{}), vm.Name
	v.running.Go(func() {
		defer close(ended)
		if static && !v.takeStaticAddress(ctx, vm, network, &m) {
			return
		}
		if err := v.guest(ctx, m); err != nil && ctx.Err() == nil {
			v.t.Logf("the guest of %s: %v", name, err)
		}
	})
	v.mu.Lock()
	defer v.mu.Unlock()
	v.guests[vm.Self] = func() { cancel(); <-ended }
}

func (v *VCenter) powerAllOff() {
	v.mu.Lock()
	for _, end := range v.guests {
		end()
	}
	v.mu.Unlock()
	v.running.Wait()
}
