package docker

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/api/types/system"
	"github.com/moby/moby/client"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

const (
	// bridgePorts is the most that a Linux bridge has.
	bridgePorts = 1023
	// ampleBits is the length of a prefix with about as many addresses.
	ampleBits = 22
	// neighbourLimitFile holds the size of the ARP table, which all of a kernel's containers share.
	neighbourLimitFile = "/proc/sys/net/ipv4/neigh/default/gc_thresh3"
)

// podmanPool is the first of Podman's default pools, which its API does not list.
var podmanPool = netip.MustParsePrefix("10.89.0.0/16")

// makeNetwork makes the run's bridge. A run with host networking gets one too, so that its nodes can listen on the
// gateway's address and not on every address.
// If the engine gives the bridge a small subnet, makeNetwork asks for a larger one from the same pool.
func (e *engine) makeNetwork(ctx context.Context, l *heldLease, pools []system.NetworkAddressPool) error {
	return e.gate.Do(ctx, func(ctx context.Context) error {
		if err := e.createNetwork(ctx, l, nil); err != nil {
			return err
		}
		wider := widerSubnets(l.subnet, pools)
		if len(wider) == 0 || e.settings.Network == Host {
			return nil
		}
		if _, err := e.client.NetworkRemove(ctx, l.name, client.NetworkRemoveOptions{}); err != nil {
			return fmt.Errorf("enlarging the run's network: %w", err)
		}
		for _, subnet := range wider {
			// The engine refuses one that overlaps another of its networks.
			if e.createNetwork(ctx, l, &network.IPAM{Config: []network.IPAMConfig{{Subnet: subnet}}}) == nil {
				return nil
			}
		}
		return e.createNetwork(ctx, l, nil)
	})
}

func (e *engine) createNetwork(ctx context.Context, l *heldLease, addresses *network.IPAM) error {
	options := client.NetworkCreateOptions{Driver: "bridge", Labels: l.labels, IPAM: addresses}
	if _, err := e.client.NetworkCreate(ctx, l.name, options); err != nil {
		return fmt.Errorf("making the run's network: %w", err)
	}
	made, err := e.client.NetworkInspect(ctx, l.name, client.NetworkInspectOptions{})
	for _, config := range made.Network.IPAM.Config {
		if config.Subnet.Addr().Is4() {
			l.gateway, l.subnet = cmp.Or(config.Gateway, config.Subnet.Addr().Next()).String(), config.Subnet
		}
	}
	return err
}

// widerSubnets returns subnets to try in place of a small one, from the pool that it came from.
// Each is at most a quarter of the pool. They are from its end, since engines deal from the start.
func widerSubnets(given netip.Prefix, pools []system.NetworkAddressPool) (wider []netip.Prefix) {
	const tries = 3
	pools = append(slices.Clone(pools), system.NetworkAddressPool{Base: podmanPool})
	i := slices.IndexFunc(pools, func(pool system.NetworkAddressPool) bool { return pool.Base.Contains(given.Addr()) })
	if i < 0 {
		return nil
	}
	pool := pools[i].Base
	bits := max(ampleBits, pool.Bits()+2)
	if bits >= given.Bits() {
		return nil
	}
	for n := range tries {
		wider = append(wider, netip.PrefixFrom(beforeEnd(pool, (n+1)<<(32-bits)), bits))
	}
	return wider
}

// beforeEnd counts back from the end of an IPv4 subnet: with a left of 1, it returns the last address.
func beforeEnd(subnet netip.Prefix, left int) netip.Addr {
	bytes := subnet.Masked().Addr().As4()
	binary.BigEndian.PutUint32(bytes[:], binary.BigEndian.Uint32(bytes[:])+1<<(32-subnet.Bits())-uint32(left))
	return netip.AddrFrom4(bytes)
}

const subnetRemedy = "Give the engine a larger pool of addresses (default-address-pools in Docker's daemon.json, " +
	"default_subnet_pools in Podman's containers.conf), add a host, or set platform.network to host."

// checkAddresses says whether the run's bridge can hold the nodes.
func (e *engine) checkAddresses(known facts, demands []node.Demand, arpFile string) (findings []platform.Finding) {
	if e.settings.Network == Host {
		return nil
	}
	if len(demands) > bridgePorts {
		message := fmt.Sprintf("There are %d containers, and a bridge has only %d ports.", len(demands), bridgePorts)
		const remedy = "Add a host, or set platform.network to host."
		findings = append(findings, platform.Block(platform.Addresses, message, remedy))
	}
	need := len(demands)
	for _, d := range demands {
		if d.Spec.Privileges.Has(node.OwnNetwork) {
			need++ // for the address that it may hold beside its own
		}
	}
	const reserved = 3 // the subnet's first and last addresses, and the gateway's
	if have := 1<<(32-known.Subnet.Bits()) - reserved; known.Subnet.IsValid() && need > have {
		message := fmt.Sprintf(
			"The containers need %d addresses, and the engine gives a run a /%d subnet, which has %d.",
			need, known.Subnet.Bits(), have)
		findings = append(findings, platform.Block(platform.Addresses, message, subnetRemedy))
	}
	if known.here() {
		findings = append(findings, checkNeighbours(arpFile, len(demands))...)
	}
	return findings
}

// checkNeighbours allows for each container's entry for its host, and the host's for it.
// A kernel whose table is full drops packets, which would look like the platform's timeouts.
func checkNeighbours(file string, containers int) []platform.Finding {
	text, _ := os.ReadFile(file) // a controller in a container cannot see it
	limit, err := strconv.Atoi(strings.TrimSpace(string(text)))
	need := 2 * containers
	if err != nil || need < limit {
		return nil
	}
	message := fmt.Sprintf("%d containers take %d entries of the kernel's ARP table, which holds %d.",
		containers, need, limit)
	raise := platform.Command("sudo", "sysctl", "net.ipv4.neigh.default.gc_thresh3=16384")
	return []platform.Finding{platform.Block(platform.Addresses, message, "Enlarge it.").WithCommands(raise)}
}

// checkTracking is for a bridge, whose firewall rules have the engine's kernel track every connection.
func (e *engine) checkTracking(known facts, demands []node.Demand) []platform.Finding {
	findings := platform.Tracking{Max: known.Tracked, InUse: e.settings.Network == Bridge}.Check(demands)
	if known.here() {
		return findings
	}
	for i, f := range findings {
		findings[i].Commands = nil
		for _, command := range f.Commands {
			if e.address == "" || isLoopback(e.address) {
				findings[i].Remedy += fmt.Sprintf(" On the engine's machine, run `%s`.", command)
			} else {
				findings[i] = findings[i].WithCommands(platform.Command("ssh", "-t", "--", e.address, command))
			}
		}
	}
	return findings
}

// markExhausted marks an error as a platform.Limit if it says that a bridge is out of addresses or ports.
// It knows the words of Docker, Podman and the kernel.
func markExhausted(err error) error {
	for _, words := range []string{
		"no available ipv4 addresses", "no available addresses", "failed to find free ip", "no ip addresses available",
		"exchange full",
	} {
		if strings.Contains(strings.ToLower(err.Error()), words) {
			full := fmt.Errorf("the run's bridge is full: %w. %s", err, subnetRemedy)
			return platform.Exhausted(platform.Addresses, full)
		}
	}
	return err
}
