package guestnet

import (
	"fmt"
	"net"
	"net/netip"

	"tilemark/internal/platform"
	"tilemark/internal/study"
)

// Static is a study's "platform.static_addresses": addresses for guests on a network without DHCP.
type Static struct {
	Range string `study:"range,required"`
	// Prefix is the length of the subnet's prefix.
	Prefix  int    `study:"prefix,required,min=8,max=30"`
	Gateway string `study:"gateway"`
}

// Validate reports what is wrong with the settings at a section. They may be nil.
func (s *Static) Validate(at study.Section) {
	if s == nil || s.Range == "" || s.Prefix == 0 { // decoding has reported what is missing
		return
	}
	addresses, err := ParseRange(s.Range)
	if err != nil {
		at.Key("range").Faultf("%s: %v", at.Key("range"), err)
		return
	}
	subnet := s.Subnet()
	hosts := HostsOf(subnet)
	if !hosts.Contains(addresses.First) || !hosts.Contains(addresses.Last) {
		at.Key("range").Faultf("%s must lie within %v, the hosts of the subnet %v; change it, or the prefix",
			at.Key("range"), hosts, subnet)
	}
	switch gateway := parseIPv4(s.Gateway); {
	case s.Gateway == "":
	case !hosts.Contains(gateway):
		at.Key("gateway").Faultf("%s must be an address in the guests' subnet %v, and not %q",
			at.Key("gateway"), subnet, s.Gateway)
	case addresses.Contains(gateway):
		at.Key("gateway").Faultf("%s is among the guests' own addresses; leave it out of the range", at.Key("gateway"))
	}
}

// Addresses returns the range, which is empty if it is not valid.
func (s *Static) Addresses() Range {
	addresses, _ := ParseRange(s.Range)
	return addresses
}

// Subnet returns the one that the guests are in.
func (s *Static) Subnet() netip.Prefix {
	return netip.PrefixFrom(s.Addresses().First, s.Prefix).Masked()
}

// neighbour returns an address in the subnet that is known to answer: the gateway's, or else one of this machine's.
// It returns the zero Addr if there is neither.
func (s *Static) neighbour() netip.Addr {
	if s.Gateway != "" {
		return parseIPv4(s.Gateway)
	}
	for _, own := range OwnAddresses() {
		if s.Subnet().Contains(own.Addr()) {
			return own.Addr()
		}
	}
	return netip.Addr{}
}

// OwnAddresses returns this machine's addresses, each with the prefix of its subnet.
func OwnAddresses() (all []netip.Prefix) {
	addresses, _ := net.InterfaceAddrs() // they only refine advice and probes
	for _, address := range addresses {
		prefix, err := netip.ParsePrefix(address.String())
		if err == nil {
			all = append(all, prefix)
		}
	}
	return all
}

const widenStatic = "Widen platform.static_addresses.range, or lower the load."

// CheckStatic says whether there are static addresses for so many guests. Under DHCP it finds nothing.
func (a *Allocator) CheckStatic(guests int) (findings []platform.Finding) {
	if a.static == nil {
		return nil
	}
	if !a.static.neighbour().IsValid() {
		findings = append(findings, platform.Warn(platform.System,
			fmt.Sprintf("This machine is not in %v, and guests have no gateway to answer it through.",
				a.static.Subnet()),
			"Unless its traffic is translated into that subnet, set platform.static_addresses.gateway."))
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	supply := Supply{Of: "The static range", Size: a.static.Addresses().Size(), Others: len(a.occupied)}
	return append(findings, supply.Check(guests, widenStatic))
}

// Supply is the addresses that a network has to give.
type Supply struct {
	// Of names it at the start of a sentence.
	Of string
	// Others is how many of its Size are held by other machines.
	Size, Others int
}

// Check says whether it is enough for so many guests.
func (s Supply) Check(guests int, remedy string) platform.Finding {
	has := fmt.Sprintf("%s has %d addresses", s.Of, s.Size)
	if s.Others > 0 {
		has += fmt.Sprintf(", of which others hold %d", s.Others)
	}
	message := fmt.Sprintf("%s, and the guests need %d.", has, guests)
	if guests > s.Size-s.Others {
		return platform.Block(platform.Addresses, message, remedy)
	}
	return platform.OKf(platform.Addresses, "%s", message)
}
