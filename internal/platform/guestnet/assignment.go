package guestnet

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"tilemark/internal/platform"
)

// The names under which the controller and a guest agree on a static address: as files, or as keys of guestinfo.
// The guest probes the address in the offer, and answers "took ADDRESS", or "occupied ADDRESS" to get another offer.
const (
	OfferKey  = "offer"
	AnswerKey = "answer"
)

// Assignment is one guest's addresses. Only the one who creates that guest uses it.
type Assignment struct {
	// MACs has one for each network card.
	MACs []string

	allocator *Allocator
	scope     Scope
	slot      int
	// address is the static one on offer. It changes under the allocator's lock.
	address netip.Addr
}

// Static reports whether the guest is to take a static address.
func (g *Assignment) Static() bool { return g.allocator.static != nil }

// Offer returns the line that tells the guest its static address.
func (g *Assignment) Offer() string {
	s := g.allocator.static
	orDash := func(address netip.Addr) string {
		if !address.IsValid() {
			return "-"
		}
		return address.String()
	}
	return fmt.Sprintf("%v/%d %s %s %s",
		g.address, s.Prefix, orDash(parseIPv4(s.Gateway)), orDash(s.neighbour()), strings.Join(g.MACs, ","))
}

// Took reports whether the guest's answer is that it has the address on offer.
func (g *Assignment) Took(answer string) bool {
	return strings.TrimSpace(answer) == "took "+g.address.String()
}

// Renegotiate makes the guest another offer through send, if it answered that the present one is occupied.
// If there is none left, the error is a platform.Limit.
func (g *Assignment) Renegotiate(answer string, send func(offer string) error) error {
	if strings.TrimSpace(answer) != "occupied "+g.address.String() {
		return nil
	}
	err := g.moveOn()
	if err != nil {
		return err
	}
	return send(g.Offer())
}

func (g *Assignment) moveOn() error {
	a := g.allocator
	a.mu.Lock()
	defer a.mu.Unlock()
	a.occupied[g.address] = true
	next, err := a.freeAddress()
	if err != nil {
		return err
	}
	g.address = next
	return nil
}

var errOldImage = platform.Refused(errors.New("the guest asked DHCP in spite of platform.static_addresses, " +
	"so platform.image is from a release without them; make a new one with `tilemark image build`"))

// Verify refuses an address that the guest reports, if that is not the static one on offer.
func (g *Assignment) Verify(reported string) error {
	if g.Static() && reported != "" && reported != g.address.String() {
		return errOldImage
	}
	return nil
}

// Unaddressed returns the error of a guest to whose card for load DHCP gave no address.
func (g *Assignment) Unaddressed() error {
	if g.Static() {
		return errOldImage
	}
	return platform.Exhausted(platform.Addresses, errors.New(
		"the guest got no address, so its network has no DHCP server, or one that has run out; "+
			"widen the server's range, or set platform.static_addresses"))
}

// Ended returns the error of a guest that ended before it listened.
func (g *Assignment) Ended(state platform.State) error {
	if bytes.Contains(state.Log, []byte("No DHCP server gave the guest an address.")) {
		return g.Unaddressed()
	}
	return fmt.Errorf("the guest %s before it listened: %s", state.Exit, bytes.TrimSpace(state.Log))
}
