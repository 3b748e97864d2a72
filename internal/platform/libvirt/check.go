package libvirt

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/vm"
)

// systemDisk is the room that the template's own file systems take on a guest's disk.
const systemDisk = 4*node.GiB + 128*node.MiB

func (c *cluster) Check(ctx context.Context, run node.RunID, demands []node.Demand) []platform.Finding {
	known := make([]*facts, len(c.hosts))
	findings, _ := platform.Gather(c.hosts, func(h *host) ([]platform.Finding, error) {
		surveyed, err := c.survey(ctx, h)
		if err != nil {
			return []platform.Finding{h.unreachable(err)}, nil
		}
		known[slices.Index(c.hosts, h)] = surveyed
		return surveyed.faults, nil
	})
	findings = slices.Concat(findings, c.checkRoom(known, demands), platform.CheckUnshared(demands, ""),
		c.checkFilters(demands), vm.CheckRoleKeys("platform.devices", maps.Keys(c.settings.Devices), demands),
		[]platform.Finding{c.Image.Check(demands)})
	if slices.ContainsFunc(findings, func(f platform.Finding) bool { return f.Severity == platform.Blocker }) {
		return findings
	}
	return append(findings, platform.CheckOtherRuns(ctx, c, run)...)
}

// checkRoom checks that the guests fit. known has each host's facts, or nil for a host that did not answer.
func (c *cluster) checkRoom(known []*facts, demands []node.Demand) (findings []platform.Finding) {
	residents, visitors := make([][]node.Demand, len(c.hosts)), make([][]node.Demand, len(c.hosts))
	for _, d := range vm.Demands(demands) {
		home := c.spread.Of(d.Spec)
		residents[home] = append(residents[home], d)
		if c.obstacles().WillChangeHost(d) {
			next := (home + 1) % len(c.hosts)
			visitors[next] = append(visitors[next], d)
		}
	}
	for i, h := range c.hosts {
		if known[i] == nil || known[i].host.CPUs == 0 {
			continue
		}
		findings = append(findings, platform.OnHost(h.uri, slices.Concat(
			c.checkMachine(h, known[i], slices.Concat(residents[i], visitors[i])),
			c.checkNetwork(h, known[i].network, len(residents[i])),
		))...)
	}
	return slices.Concat(findings, c.checkStorage(known, residents), c.addresses.CheckStatic(len(demands)))
}

// checkMachine says whether a host has the CPUs and the memory for some guests.
func (c *cluster) checkMachine(h *host, known *facts, guests []node.Demand) (findings []platform.Finding) {
	memory := vm.HostMemory
	if c.settings.HugePages {
		findings = append(platform.CheckMemoryCeilings(guests), known.hugePages.check(h, guests))
		memory = func(node.Demand) node.Bytes { return 0 } // the pages are set aside already
	}
	findings = slices.Concat(findings, c.checkTuning(known, guests), vm.CheckHost(c.roomWithin(known), guests, memory))
	switch {
	case known.noKVM == "":
		return append(findings, platform.OKf(platform.System, "Guests run on KVM."))
	case c.settings.Emulate:
		return append(findings,
			platform.Warn(platform.System, fmt.Sprintf("Guests are emulated, as %s.", known.noKVM), ""))
	default:
		return findings // it is among the host's faults
	}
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
