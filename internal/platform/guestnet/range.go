package guestnet

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"strings"
)

// Range is the IPv4 addresses from First to Last, both included. The zero Range is empty.
type Range struct{ First, Last netip.Addr }

// ParseRange reads one such as "10.0.0.10-10.0.0.99".
func ParseRange(text string) (Range, error) {
	first, last, _ := strings.Cut(text, "-")
	r := Range{parseIPv4(first), parseIPv4(last)}
	if !r.First.IsValid() || !r.Last.IsValid() {
		return Range{}, fmt.Errorf("%q is not a first and a last IPv4 address, such as 10.0.0.10-10.0.0.99", text)
	}
	if r.Last.Less(r.First) {
		return Range{}, fmt.Errorf("%q ends before it starts", text)
	}
	return r, nil
}

// parseIPv4 returns the zero Addr for any other text.
func parseIPv4(text string) netip.Addr {
	address, err := netip.ParseAddr(strings.TrimSpace(text))
	if err != nil || !address.Is4() {
		return netip.Addr{}
	}
	return address
}

// HostsOf returns all of an IPv4 subnet's addresses but its own and its broadcast address.
func HostsOf(subnet netip.Prefix) Range {
	base := subnet.Masked().Addr()
	var broadcast [4]byte
	binary.BigEndian.PutUint32(broadcast[:], number(base)|^uint32(0)>>subnet.Bits())
	return Range{base.Next(), netip.AddrFrom4(broadcast).Prev()}
}

func number(address netip.Addr) uint32 { return binary.BigEndian.Uint32(address.AsSlice()) }

// Size returns how many addresses it has.
func (r Range) Size() int {
	if !r.First.IsValid() {
		return 0
	}
	return int(number(r.Last)-number(r.First)) + 1
}

// Contains reports whether the address is in it.
func (r Range) Contains(address netip.Addr) bool {
	return address.Is4() && r.First.Compare(address) <= 0 && address.Compare(r.Last) <= 0
}

// Overlaps reports whether the two have an address in common.
func (r Range) Overlaps(other Range) bool { return r.Contains(other.First) || other.Contains(r.First) }

func (r Range) String() string { return r.First.String() + "-" + r.Last.String() }
