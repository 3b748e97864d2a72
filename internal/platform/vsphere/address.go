package vsphere

import (
	"cmp"
	"context"
	"net/netip"
	"slices"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"tilemark/internal/platform/guestnet"
)

// The keys under which the controller and the appliance agree on a static address.
const offerKey, answerKey = guestinfo + guestnet.OfferKey, guestinfo + guestnet.AnswerKey

// findAddress returns "" until the VM has one. Its tools start only once all of its cards have asked for theirs.
func (g *guest) findAddress(ctx context.Context, vm mo.VirtualMachine) (string, error) {
	var cards []types.GuestNicInfo
	if vm.Guest != nil {
		cards = vm.Guest.Net
	}
	if address := addressOf(cards); address != "" {
		return address, g.Addresses.Verify(address)
	}
	if slices.ContainsFunc(cards, func(card types.GuestNicInfo) bool { return ipv4Of(card) != "" }) {
		return "", g.Addresses.Unaddressed()
	}
	if vm.Config == nil || !g.Addresses.Static() {
		return "", nil
	}
	return "", g.Addresses.Renegotiate(valueOf(vm.Config.ExtraConfig, answerKey), func(offer string) error {
		return g.setOption(ctx, "offering it another address", offerKey, offer)
	})
}

// addressOf returns that of a card that was passed through, if there is one, and else that of the last card.
func addressOf(cards []types.GuestNicInfo) (address string) {
	last := int32(-1)
	for _, card := range cards {
		own := ipv4Of(card)
		if card.DeviceConfigId < 0 && own != "" {
			return own
		}
		if card.DeviceConfigId > last {
			last, address = card.DeviceConfigId, own
		}
	}
	return address
}

func ipv4Of(card types.GuestNicInfo) (address string) {
	for _, text := range card.IpAddress {
		ip, err := netip.ParseAddr(text)
		if err == nil && ip.Is4() && !ip.IsLinkLocalUnicast() {
			address = cmp.Or(address, text)
		}
	}
	return address
}
