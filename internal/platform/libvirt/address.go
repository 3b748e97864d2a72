package libvirt

import (
	"context"
	"strings"
	"time"

	rpc "github.com/digitalocean/go-libvirt"

	"tilemark/internal/platform"
	"tilemark/internal/platform/guestnet"
	"tilemark/internal/platform/payload"
)

// scope returns the one in which a host's guests ask for addresses.
func (n network) scope(h *host) guestnet.Scope {
	if len(n.ranges) == 0 {
		return ""
	}
	return guestnet.Scope(h.uri)
}

func (g *guest) assignAddresses() (err error) {
	g.Addresses, err = g.cluster.addresses.Assign(g.Name, g.home.facts.network.scope(g.home), 1)
	if err == nil {
		g.mac = g.Addresses.MACs[0]
	}
	return err
}

// networkFiles returns what the guest's seed holds for its network.
func (g *guest) networkFiles() []payload.File {
	if !g.Addresses.Static() {
		return nil
	}
	return []payload.File{{Name: guestnet.OfferKey, Content: []byte(g.Addresses.Offer())}}
}

// findAddress asks the guest itself, so it works whoever gives out addresses. It returns "" until the guest has one.
func (g *guest) findAddress(ctx context.Context) (string, error) {
	cards, _ := withDomain(ctx, g.home, g.Name, func(conn *rpc.Libvirt, d rpc.Domain) ([]rpc.DomainInterface, error) {
		// It fails until the guest has booted.
		return conn.DomainInterfaceAddresses(d, uint32(rpc.DomainInterfaceAddressesSrcAgent), 0)
	})
	address, onLastCard := lastAddress(cards)
	if g.Addresses.Static() {
		return g.agreeOnAddress(ctx, address)
	}
	if address != "" && !onLastCard { // load would go through other hardware than the study's
		return "", g.Addresses.Unaddressed()
	}
	return address, nil
}

// lastAddress returns that of the last card that has one. Load goes to the last card, since the study added that.
func lastAddress(cards []rpc.DomainInterface) (address string, onLastCard bool) {
	for _, card := range cards {
		if !strings.HasPrefix(card.Name, "eth") {
			continue
		}
		onLastCard = false
		for _, a := range card.Addrs {
			if rpc.IPAddrType(a.Type) == rpc.IPAddrTypeIpv4 {
				address, onLastCard = a.Addr, true
			}
		}
	}
	return address, onLastCard
}

// agreeOnAddress returns the static address that the guest reports, once it has found nobody else there.
func (g *guest) agreeOnAddress(ctx context.Context, reported string) (string, error) {
	err := g.Addresses.Verify(reported)
	if err != nil {
		return "", err
	}
	answer, _ := g.read(ctx, g.home, payload.NodeFolder+guestnet.AnswerKey) // there is none at first
	if g.Addresses.Took(string(answer)) {
		return reported, nil
	}
	return "", g.Addresses.Renegotiate(string(answer), func(offer string) error {
		return g.write(ctx, g.home, payload.NodeFolder+guestnet.OfferKey, []byte(offer))
	})
}

// releaseLeases has a guest give its DHCP leases back, for others to use. If it cannot, they expire.
func (h *host) releaseLeases(ctx context.Context, name string) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	_ = h.onDomain(ctx, name, func(conn *rpc.Libvirt, d rpc.Domain) error {
		started, err := callAgent[struct{ PID int }](conn, d, "guest-exec", agentArgs{Path: "/etc/tilemark/release"})
		if err != nil {
			return err
		}
		return platform.Poll(ctx, 50*time.Millisecond, func() (bool, error) {
			status, err := callAgent[struct{ Exited bool }](conn, d, "guest-exec-status", agentArgs{PID: started.PID})
			return status.Exited, err
		})
	})
}
