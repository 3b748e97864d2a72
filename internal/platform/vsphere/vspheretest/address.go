package vspheretest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/vmware/govmomi/simulator"

	"tilemark/internal/platform"
	"tilemark/internal/platform/guestnet"
)

// Network is how guests fare in getting an address. By default they get one for their last card.
type Network struct {
	// Occupied holds static addresses that other machines answer for.
	Occupied []string
	// IgnoresOffers makes guests use DHCP even if they are offered a static address.
	IgnoresOffers bool
	// FirstCardOnly has DHCP answer the first card, and not the last.
	FirstCardOnly bool
}

// SetNetwork holds for the VMs that are powered on from now on.
func (v *VCenter) SetNetwork(network Network) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.network = network
}

// report does as a guest's tools do. The VM must be locked.
func (n Network) report(vm *simulator.VirtualMachine, address string) {
	card := len(vm.Guest.Net) - 1
	if n.FirstCardOnly {
		card = 0
	}
	vm.Guest.Net[card].IpAddress = []string{"fe80::1", address}
}

// takeStaticAddress does as the appliance does, and reports whether the machine has an address before ctx ends.
func (v *VCenter) takeStaticAddress(
	ctx context.Context, vm *simulator.VirtualMachine, network Network, m *Machine,
) bool {
	var refused string
	return platform.Poll(ctx, 10*time.Millisecond, func() (bool, error) {
		offered := make(chan string, 1)
		v.running.Go(func() { // the VM may be locked by a call that waits for the guest
			v.context().WithLock(vm, func() {
				address := offeredAddress(vm)
				if !slices.Contains(network.Occupied, address) {
					network.report(vm, address)
				}
				offered <- address
			})
		})
		select {
		case m.Address = <-offered:
		case <-ctx.Done():
			return false, ctx.Err()
		}
		occupied := slices.Contains(network.Occupied, m.Address)
		if occupied && m.Address != refused {
			refused = m.Address
			m.Tell(guestnet.AnswerKey, "occupied "+m.Address)
		}
		return !occupied, nil
	}) == nil
}

func offeredAddress(vm *simulator.VirtualMachine) (address string) {
	for _, option := range vm.Config.ExtraConfig {
		if value := option.GetOptionValue(); value.Key == guestinfo+guestnet.OfferKey {
			address, _, _ = strings.Cut(fmt.Sprint(value.Value), "/")
		}
	}
	return address
}
