package libvirt

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

// systemDisk is the room that the template's own file systems take on a guest's disk.
const systemDisk = 4*node.GiB + 128*node.MiB

func (c *cluster) Check(ctx context.Context, run node.RunID, demands []node.Demand) []platform.Finding {
	parts := c.spread.Demands(demands)
	_, _ = c.Describe(ctx) // so that each host's room can allow for the others; one that fails says so below
	findings, _ := platform.Gather(c.hosts, func(h *host) ([]platform.Finding, error) {
		known, err := c.learn(ctx, h)
		if err != nil {
			return []platform.Finding{platform.Block(platform.System, fmt.Sprintf("A host cannot be used: %v.", err),
				fmt.Sprintf("Make sure that `virsh -c %s pool-list` works, and check platform.datastores and platform.network.", h.uri))}, nil
		}
		return platform.OnHost(h.uri, append(c.checkRoom(known, parts[h.uri]), c.checkKVM(known))), nil
	})
	findings = slices.Concat(findings, platform.CheckUnshared(demands, ""), c.checkFilters(demands))
	if findings = slices.Concat(findings, platform.CheckRoleKeys("platform.devices", maps.Keys(c.settings.Devices), demands), []platform.Finding{c.checkImage(demands)}); slices.ContainsFunc(findings, func(f platform.Finding) bool { return f.Severity == platform.Blocker }) {
		return findings
	}
	return append(findings, platform.CheckOtherRuns(ctx, c, run)...)
}

func (c *cluster) checkRoom(known *facts, demands []node.Demand) []platform.Finding {
	guests := make([]node.Demand, len(demands))
	for i, d := range demands {
		d.Spec, d.Needs.Memory = platform.GuestSized(d.Spec), d.Needs.Memory+platform.GuestSystemMemory
		// A guest fills its memory with its disk's cache.
		if taken := min(d.Spec.Memory, d.Needs.Memory+d.Needs.Disk); c.settings.HugePages {
			d.Needs.Memory = 0 // they are set aside already, and a guest that lacks them does not start
		} else {
			d.Needs.Memory = max(d.Needs.Memory, taken)
		}
		guests[i] = d
	}
	room := known.room
	first := known.pools[c.settings.Datastores[0]]
	// Besides the template, guests that have been moved each have a copy of its data.
	room.Disk = (first.free - systemDisk) / node.Bytes(c.sharing(first))
	return room.Check(guests)
}

// sharing returns how many hosts' first pools look like the same storage. It errs towards more.
func (c *cluster) sharing(p pool) (hosts int) {
	for _, h := range c.hosts {
		h.learning.Lock()
		if h.facts != nil {
			theirs := h.facts.pools[c.settings.Datastores[0]]
			if theirs.folder == p.folder && max(theirs.free, p.free)-min(theirs.free, p.free) < node.GiB {
				hosts++
			}
		}
		h.learning.Unlock()
	}
	return max(1, hosts)
}

func (c *cluster) checkKVM(known *facts) platform.Finding {
	switch {
	case known.noKVM == "":
		return platform.Finef(platform.System, "Guests run on KVM.")
	case c.settings.Emulate:
		return platform.Warn(platform.System, fmt.Sprintf("Guests are emulated, as %s.", known.noKVM), "")
	default:
		return platform.Block(platform.System, fmt.Sprintf("Guests cannot run at full speed: %s.", known.noKVM),
			"Turn on virtualization in the firmware or the outer hypervisor. To try the platform out, many times slower, set platform.emulate to true.")
	}
}

func (c *cluster) checkImage(demands []node.Demand) platform.Finding {
	if c.settings.Image == "" {
		return c.appliances.Check(platform.FlavourOf(demands))
	}
	if err := checkQcow2(c.settings.Image); err != nil {
		return platform.Block(platform.System, fmt.Sprintf("The guests' image cannot be used: %v.", err), "Make one with `tilemark image build --format qcow2 --out FILE`.")
	}
	return platform.Finef(platform.System, "Guests start from %s.", c.settings.Image)
}

func checkQcow2(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	var magic [4]byte
	if _, err := file.Read(magic[:]); err != nil || string(magic[:]) != "QFI\xfb" {
		return fmt.Errorf("%s is not a qcow2 file", path)
	}
	return nil
}
