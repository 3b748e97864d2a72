package libvirt

import (
	"fmt"
	"net/netip"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	rpc "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"tilemark/internal/platform"
	"tilemark/internal/platform/guestnet"
)

// virsh returns a command line for the host.
func (h *host) virsh(words ...string) string {
	return platform.Command(append([]string{"virsh", "-c", h.uri}, words...)...)
}

// isThisMachine reports whether the host's URI names the controller's machine.
func (h *host) isThisMachine() bool {
	e, _ := parseURI(h.uri) // the study's check has seen to it
	return slices.Contains([]string{"", "localhost", "127.0.0.1", "::1"}, e.host)
}

// isSession reports whether the daemon runs as an ordinary user. Root's session is the system's daemon.
func (h *host) isSession() bool {
	e, _ := parseURI(h.uri) // the study's check has seen to it
	if e.host == "" {
		return e.ownDaemon()
	}
	return e.session && e.user != "root"
}

func (h *host) withoutKVM(conn *rpc.Libvirt, why string) platform.Finding {
	var capabilities libvirtxml.Caps
	text, _ := conn.ConnectGetCapabilities() // without them the advice is general
	_ = capabilities.Unmarshal(text)
	var features string
	if capabilities.Host.CPU != nil {
		features = expand(conn, capabilities.Host.CPU)
	}
	hasQEMU := slices.ContainsFunc(capabilities.Guests, func(g libvirtxml.CapsGuest) bool {
		return g.Arch.Name == "x86_64"
	})
	return h.kvmRemedy(why, hasQEMU, features)
}

const installQEMU = "if command -v apt-get; then apt-get install --yes qemu-system-x86 qemu-utils; " +
	"else dnf install --assumeyes qemu-kvm; fi"

// kvmRemedy returns the finding for a host without KVM. cpu is the XML of its CPU, with all features listed.
func (h *host) kvmRemedy(why string, hasQEMU bool, cpu string) platform.Finding {
	const orEmulate = "To try the platform out, many times slower, set platform.emulate to true."
	message := fmt.Sprintf("Guests cannot run at full speed: %s.", why)
	extension := hardwareVirtualization.FindStringSubmatch(cpu)
	switch {
	case !hasQEMU:
		return platform.Block(platform.System, "libvirt finds no QEMU for x86-64.", "Install it:").
			WithCommands(h.command("sudo", "sh", "-c", installQEMU))
	case extension == nil:
		return platform.Block(platform.System, message,
			"Turn on virtualization in the firmware or the outer hypervisor. "+orEmulate)
	default:
		module := map[string]string{"vmx": "kvm_intel", "svm": "kvm_amd"}[extension[1]]
		return platform.Block(platform.System, message,
			orEmulate+" Otherwise load KVM's module, which fails if the firmware has virtualization turned off:").
			WithCommands(h.command("sudo", "modprobe", module))
	}
}

// orNameAnother offers the names that a host has for a key, if it has any.
func orNameAnother(key string, names []string) string {
	if len(names) == 0 {
		return "Make it:"
	}
	slices.Sort(names)
	return fmt.Sprintf("Name one that the host has (%s) under platform.%s, or make it:", strings.Join(names, ", "), key)
}

// missingPool returns the finding for a pool that the host lacks. folders has those of its other pools, by name.
func (h *host) missingPool(name string, folders map[string]string) platform.Finding {
	// AppArmor and SELinux let QEMU use files under these folders. A session's is in its user's home.
	folder := "/var/lib/libvirt/images"
	if h.isSession() {
		folder = "/.local/share/libvirt/images"
	}
	taken := false
	var names []string
	for other, theirs := range folders {
		names = append(names, other)
		taken = taken || strings.HasSuffix(path.Clean(theirs), folder)
	}
	if taken || name != "default" {
		folder += "/" + url.PathEscape(name)
	}
	define := h.virsh("pool-define-as", "--name", name, "--type", "dir", "--target", folder)
	if h.isSession() { // only the host's own shell knows the home folder
		const script = `virsh -c qemu:///session pool-define-as --name "$1" --type dir --target "$HOME$2"`
		define = h.command("sh", "-c", script, "sh", name, folder)
	}
	return platform.Block(platform.System,
		fmt.Sprintf("There is no storage pool %q.", name), orNameAnother("datastores", names)).
		WithCommands(
			define,
			h.virsh("pool-start", "--build", "--pool", name),
			h.virsh("pool-autostart", "--pool", name),
		)
}

func (h *host) stoppedPool(name string) platform.Finding {
	return platform.Block(platform.System, fmt.Sprintf("The storage pool %q is stopped.", name), "Start it:").
		WithCommands(h.virsh("pool-start", "--pool", name), h.virsh("pool-autostart", "--pool", name))
}

func (h *host) missingNetwork(name string, static *guestnet.Static, others []network) platform.Finding {
	message := fmt.Sprintf("There is no network %q.", name)
	if h.isSession() {
		return platform.Block(platform.System, message, "A session daemon cannot make one. Use qemu:///system, or "+
			"name a bridge under platform.bridge, such as virbr0, that the host's /etc/qemu/bridge.conf allows. "+
			"This lists the host's bridges:").
			WithCommands(h.command("ip", "-brief", "link", "show", "type", "bridge"))
	}
	var names []string
	taken := guestnet.OwnAddresses()
	for _, other := range others {
		names = append(names, other.name)
		taken = append(taken, other.own...)
	}
	subnet, found := unusedSubnet(taken)
	// A network that libvirt makes up would be out of another machine's reach, and would not have the static range.
	if !h.isThisMachine() || static != nil || !found {
		return platform.Block(platform.System, message,
			"Name another under platform.network, or a bridge under platform.bridge. These list the host's:").
			WithCommands(h.virsh("net-list", "--all"), h.virsh("iface-list", "--all"))
	}
	hosts := guestnet.HostsOf(subnet)
	definition, _ := (&libvirtxml.Network{ // it has only strings and numbers
		Name: name, Forward: &libvirtxml.NetworkForward{Mode: "nat"},
		IPs: []libvirtxml.NetworkIP{{
			Address: hosts.First.String(), Prefix: uint(subnet.Bits()),
			DHCP: &libvirtxml.NetworkDHCP{
				Ranges: []libvirtxml.NetworkDHCPRange{{Start: hosts.First.Next().String(), End: hosts.Last.String()}},
			},
		}},
	}).Marshal()
	definition = indentation.ReplaceAllString(definition, "")
	return platform.Block(platform.System, message, orNameAnother("network", names)).WithCommands(
		platform.Command("echo", definition)+" | "+h.virsh("net-define", "/dev/stdin"),
		h.virsh("net-start", "--network", name),
		h.virsh("net-autostart", "--network", name),
	)
}

var indentation = regexp.MustCompile(`\n *`)

// unusedSubnet returns a private one with room for 200 tiles.
func unusedSubnet(taken []netip.Prefix) (subnet netip.Prefix, found bool) {
	for third := 124; third < 256; third += 4 {
		subnet = netip.PrefixFrom(netip.AddrFrom4([4]byte{192, 168, byte(third), 0}), 22)
		if !slices.ContainsFunc(taken, subnet.Overlaps) {
			return subnet, true
		}
	}
	return subnet, false
}

func (h *host) withoutDHCP(n network) platform.Finding {
	message := fmt.Sprintf("The network %q gives out no addresses by DHCP.", n.name)
	const remedy = "Set platform.static_addresses. " +
		"If another DHCP server is on it, name its bridge under platform.bridge."
	if len(n.own) == 0 {
		return platform.Block(platform.System, message, remedy)
	}
	// The range is the larger part of the subnet on either side of the host's own address.
	own, addresses := n.own[0].Addr(), guestnet.HostsOf(n.own[0])
	below, above := guestnet.Range{First: addresses.First, Last: own}, guestnet.Range{First: own, Last: addresses.Last}
	if above.Size() >= below.Size() {
		addresses.First = own.Next()
	} else {
		addresses.Last = own.Prev()
	}
	words := []string{
		"net-update", "--network", n.name, "add", "ip-dhcp-range",
		fmt.Sprintf(`<range start="%v" end="%v"/>`, addresses.First, addresses.Last), "--config",
	}
	if n.active {
		words = append(words, "--live")
	}
	return platform.Block(platform.System, message, remedy+" Or give it a range:").WithCommands(h.virsh(words...))
}
