// Package guestnet gives virtual machines their addresses: MAC addresses that are used again, so that
// guests do not use up a DHCP server's leases, and static IP addresses for networks without DHCP.
package guestnet

import (
	"fmt"
	"net/netip"
	"sync"

	"tilemark/internal/platform"
)

// Scope names the DHCP server that a guest asks, where hosts each have their own. Otherwise it is empty.
type Scope string

// Allocator hands out the addresses of one platform's guests. Its methods may be called concurrently.
type Allocator struct {
	// static is nil under DHCP.
	static *Static
	store  seriesStore

	mu sync.Mutex
	// series is the one that was last taken, and holding says whether it still is.
	series  series
	holding bool
	guests  map[string]*Assignment
	// occupied holds the static addresses that other machines have answered for.
	occupied map[netip.Addr]bool
}

// New returns an allocator. Without static addresses, guests use DHCP.
func New(static *Static) *Allocator {
	return &Allocator{
		static: static, store: userStore(),
		guests: map[string]*Assignment{}, occupied: map[netip.Addr]bool{},
	}
}

// Assign gives addresses to a guest that has so many network cards, until Release is called with the same id.
// An id that has addresses keeps them. If the static range is used up, the error is a platform.Limit.
func (a *Allocator) Assign(id string, scope Scope, cards int) (*Assignment, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	earlier := a.guests[id]
	if earlier != nil { // an attempt failed, and what it made could not be removed
		return earlier, nil
	}
	assigned := &Assignment{allocator: a, scope: scope, slot: a.freeSlot(scope)}
	if a.static != nil {
		address, err := a.freeAddress()
		if err != nil {
			return nil, err
		}
		assigned.address = address
	}
	if !a.holding {
		a.series, a.holding = a.store.take(a.series), true
	}
	for card := range cards {
		assigned.MACs = append(assigned.MACs, a.series.mac(scope, assigned.slot, card))
	}
	a.guests[id] = assigned
	return assigned, nil
}

// freeSlot returns the lowest, so that there are never more leases than there have been guests at once.
func (a *Allocator) freeSlot(scope Scope) (slot int) {
	taken := map[int]bool{}
	for _, guest := range a.guests {
		if guest.scope == scope {
			taken[guest.slot] = true
		}
	}
	for taken[slot] {
		slot++
	}
	return slot
}

func (a *Allocator) freeAddress() (netip.Addr, error) {
	taken := map[netip.Addr]bool{}
	for _, guest := range a.guests {
		taken[guest.address] = true
	}
	addresses := a.static.Addresses()
	for address := addresses.First; addresses.Contains(address); address = address.Next() {
		if !taken[address] && !a.occupied[address] {
			return address, nil
		}
	}
	return netip.Addr{}, platform.Exhausted(platform.Addresses, fmt.Errorf(
		"all %d addresses of platform.static_addresses.range are in use, %d of them by other machines; widen it",
		addresses.Size(), len(a.occupied)))
}

// Release frees the addresses of a guest that is known to be gone. An unknown id is no error.
func (a *Allocator) Release(id string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.guests, id)
	if len(a.guests) > 0 || !a.holding {
		return
	}
	clear(a.occupied) // the next guests probe them again
	// Without a cache the series stays ours, and serves at least this run.
	a.holding = a.store.putBack(a.series) != nil
}

// MACs returns those that the first cards of so many guests have, or will get. A lease for one of them is theirs.
func (a *Allocator) MACs(scope Scope, guests int) map[string]bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	next := a.series
	if !a.holding {
		unused := a.store.unused(a.series)
		if len(unused) == 0 {
			return nil
		}
		next = unused[0]
	}
	macs := map[string]bool{}
	for slot := range guests {
		macs[next.mac(scope, slot, 0)] = true
	}
	return macs
}
