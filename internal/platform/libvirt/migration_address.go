package libvirt

import (
	"net"
	"net/netip"
	"slices"
	"strings"
)

// dataAddress returns the address at which the source is likely to reach the target, or "" if none is known.
// Unless it is imposed, the target's own migration_host comes before it.
func (m *migration) dataAddress() (address string, imposed bool) {
	c := m.guest.cluster
	if len(c.settings.Migration.Addresses) > 0 {
		return c.settings.Migration.Addresses[slices.Index(c.hosts, m.to)], true
	}
	reached := m.target.wire.address
	e, _ := parseURI(m.to.uri) // the connection has seen to it
	if e.transport == overUnix {
		reached = ownAddressTowards(m.source.wire.address)
	}
	if !reached.IsGlobalUnicast() {
		return "", false
	}
	// libvirt refuses to offer a host name like this.
	return reached.String(), strings.HasPrefix(m.to.facts.host.Name, "localhost")
}

// ownAddressTowards returns this machine's address on its way to another. Nothing is sent.
func ownAddressTowards(other netip.Addr) netip.Addr {
	const anyPort = 9
	conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(netip.AddrPortFrom(other, anyPort)))
	if err != nil {
		return netip.Addr{}
	}
	defer conn.Close()
	return conn.LocalAddr().(*net.UDPAddr).AddrPort().Addr().Unmap()
}

// dataURI leaves the port to the target if there is none.
func dataURI(address, port string) string {
	return "tcp://" + strings.TrimSuffix(net.JoinHostPort(address, port), ":")
}

// byAddress puts an address in the URI that a target offers, if that only holds its host name: other hosts often
// cannot resolve that. Anything else there is the migration_host that its administrator chose.
func byAddress(offered, hostName, address string) string {
	port, named := strings.CutPrefix(offered, "tcp:"+hostName+":")
	if !named || address == "" {
		return offered
	}
	return dataURI(address, port)
}
