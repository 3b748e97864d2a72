package libvirt

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"slices"

	rpc "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"tilemark/internal/platform"
	"tilemark/internal/platform/guestnet"
)

// network is what a host tells of the guests' network. Of a plain bridge it tells nothing.
type network struct {
	name   string
	active bool
	// bridge is the device, and forward the network's mode, which is empty for an isolated one.
	bridge, forward string
	// own holds the host's IPv4 addresses on it, with their subnets.
	own []netip.Prefix
	// ranges are those of libvirt's DHCP server.
	ranges []guestnet.Range
	// holders gives the MAC address that each address is leased to. For one that is reserved it is empty.
	holders map[netip.Addr]string
}

// managed reports whether libvirt makes the network, and does not just connect guests to one that is there.
func (n network) managed() bool {
	return n.name != "" && slices.Contains([]string{"", "nat", "route", "open"}, n.forward)
}

func parseNetwork(text string) (network, error) {
	var described libvirtxml.Network
	err := described.Unmarshal(text)
	n := network{name: described.Name, holders: map[netip.Addr]string{}}
	if described.Forward != nil {
		n.forward = cmp.Or(described.Forward.Mode, "nat")
	}
	if described.Bridge != nil {
		n.bridge = described.Bridge.Name
	}
	for _, ip := range described.IPs {
		address, _ := netip.ParseAddr(ip.Address) // libvirt has checked all addresses
		if !address.Is4() {
			continue
		}
		bits, _ := net.IPMask(net.ParseIP(ip.Netmask).To4()).Size()
		classful, _ := net.IP(address.AsSlice()).DefaultMask().Size()
		n.own = append(n.own, netip.PrefixFrom(address, cmp.Or(int(ip.Prefix), bits, classful)))
		if ip.DHCP != nil {
			n.addDHCP(ip.DHCP)
		}
	}
	return n, err
}

func (n *network) addDHCP(dhcp *libvirtxml.NetworkDHCP) {
	for _, r := range dhcp.Ranges {
		parsed, _ := guestnet.ParseRange(r.Start + "-" + r.End)
		n.ranges = append(n.ranges, parsed)
	}
	for _, reserved := range dhcp.Hosts {
		address, _ := netip.ParseAddr(reserved.IP)
		n.holders[address] = ""
	}
}

func describeNetwork(conn *rpc.Libvirt, found rpc.Network) (network, error) {
	text, err := conn.NetworkGetXMLDesc(found, 0)
	if err != nil {
		return network{}, err
	}
	return parseNetwork(text)
}

// readNetwork returns the faults of the guests' network.
func (f *facts) readNetwork(conn *rpc.Libvirt, h *host, s Settings) ([]platform.Finding, error) {
	if s.Bridge != "" {
		return h.checkBridge(conn, s.Bridge, "Name one that it has under platform.bridge."), nil
	}
	found, err := conn.NetworkLookupByName(s.Network)
	if is(err, rpc.ErrNoNetwork) {
		return []platform.Finding{h.missingNetwork(s.Network, s.StaticAddresses, allNetworks(conn))}, nil
	}
	if err != nil {
		return nil, err
	}
	n, err := describeNetwork(conn, found)
	active, activeErr := conn.NetworkIsActive(found)
	n.active = active == 1
	err = cmp.Or(err, activeErr)
	if err == nil && n.active && len(n.ranges) > 0 {
		err = n.readLeases(conn, found)
	}
	if err != nil {
		return nil, err
	}
	f.network = n
	faults := h.networkFaults(n, s.StaticAddresses)
	if n.forward == "bridge" && n.bridge != "" {
		remedy := fmt.Sprintf("The network %q needs it: make it, or name another network under platform.network.",
			n.name)
		faults = append(faults, h.checkBridge(conn, n.bridge, remedy)...)
	}
	return faults, nil
}

func (n *network) readLeases(conn *rpc.Libvirt, found rpc.Network) error {
	leases, _, err := conn.NetworkGetDhcpLeases(found, nil, 1, 0)
	for _, lease := range leases {
		address, _ := netip.ParseAddr(lease.Ipaddr)
		if len(lease.Mac) > 0 {
			n.holders[address] = lease.Mac[0]
		}
	}
	return err
}

// allNetworks returns those that can be read, for advice.
func allNetworks(conn *rpc.Libvirt) (all []network) {
	listed, _, _ := conn.ConnectListAllNetworks(1, 0)
	for _, found := range listed {
		n, err := describeNetwork(conn, found)
		if err == nil {
			all = append(all, n)
		}
	}
	return all
}

// lacksBridge is false where that is not certain. Before version 9, libvirt may know only of bridges in ifcfg files.
func (h *host) lacksBridge(conn *rpc.Libvirt, name string) bool {
	const knowsAllInterfaces = 9_000_000
	_, err := conn.InterfaceLookupByName(name)
	if !is(err, rpc.ErrNoInterface) {
		return false
	}
	version, _ := conn.ConnectGetLibVersion()
	if version >= knowsAllInterfaces {
		return true
	}
	_, err = net.InterfaceByName(name)
	return err != nil && h.isThisMachine()
}

func (h *host) checkBridge(conn *rpc.Libvirt, name, remedy string) []platform.Finding {
	if !h.lacksBridge(conn, name) {
		return nil
	}
	return []platform.Finding{
		platform.Block(platform.System,
			fmt.Sprintf("There is no bridge %q.", name), remedy+" This lists the host's devices:").
			WithCommands(h.virsh("iface-list", "--all")),
	}
}

// networkFaults returns them in the order in which their commands can be run.
func (h *host) networkFaults(n network, static *guestnet.Static) (faults []platform.Finding) {
	if n.managed() && static == nil && len(n.ranges) == 0 {
		faults = append(faults, h.withoutDHCP(n))
	}
	if !n.active {
		faults = append(faults,
			platform.Block(platform.System, fmt.Sprintf("The network %q is stopped.", n.name), "Start it:").
				WithCommands(h.virsh("net-start", "--network", n.name), h.virsh("net-autostart", "--network", n.name)))
	}
	if static == nil {
		return faults
	}
	if i := slices.IndexFunc(n.ranges, static.Addresses().Overlaps); i >= 0 {
		faults = append(faults, platform.Block(platform.System,
			fmt.Sprintf("The network %q gives out %v by DHCP, which overlaps platform.static_addresses.range.",
				n.name, n.ranges[i]),
			"Choose other addresses, or remove that key."))
	}
	inSubnet := func(own netip.Prefix) bool { return own.Contains(static.Addresses().First) }
	if len(n.own) > 0 && !slices.ContainsFunc(n.own, inSubnet) {
		faults = append(faults, platform.Block(platform.System,
			fmt.Sprintf("The network %q is %v, and platform.static_addresses.range lies outside it.",
				n.name, n.own[0].Masked()),
			"Choose addresses in it, or another network."))
	}
	return faults
}

// checkNetwork says whether libvirt's DHCP server has addresses for so many guests, and whether load can reach them.
func (c *cluster) checkNetwork(h *host, n network, guests int) (findings []platform.Finding) {
	if n.managed() && (n.forward == "" || n.forward == "nat") && !h.isThisMachine() {
		findings = append(findings, platform.Warn(platform.System,
			fmt.Sprintf("The network %q is private to its host, "+
				"whose firewall by default lets no other machine connect to guests.", n.name),
			"Name a bridge under platform.bridge, or a routed network, or run tilemark on the host."))
	}
	if len(n.ranges) == 0 || c.settings.StaticAddresses != nil {
		return findings
	}
	supply := guestnet.Supply{Of: fmt.Sprintf("The DHCP range of the network %q", n.name)}
	ours := c.addresses.MACs(n.scope(h), guests)
	for _, r := range n.ranges {
		supply.Size += r.Size()
		for address, mac := range n.holders {
			if r.Contains(address) && !ours[mac] {
				supply.Others++
			}
		}
	}
	finding := supply.Check(guests,
		"Use a network with a wider range, or lower the load. This shows who holds addresses:")
	if finding.Severity == platform.Blocker {
		finding = finding.WithCommands(h.virsh("net-dhcp-leases", "--network", n.name))
	}
	return append(findings, finding)
}
