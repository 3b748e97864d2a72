package vsphere

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/study"
)

var untried = platform.Warn(platform.System,
	"tilemark's vSphere support has been tried only on a simulator, never on a real vCenter or ESXi host.", "")

func (c *cluster) Check(ctx context.Context, run node.RunID, demands []node.Demand) []platform.Finding {
	inv, err := c.inventory.get(ctx)
	if err != nil {
		return slices.Concat([]platform.Finding{untried}, unusable(err), []platform.Finding{c.checkImage(demands)},
			c.checkStudy(demands))
	}
	loggedIn := platform.OKf(platform.System, "Logged in to %s.", inv.ServiceContent.About.FullName)
	if inv.simulated {
		loggedIn = platform.Warn(platform.System,
			"This vCenter is a simulator, so scores and watts are labelled simulated.", "")
	}
	findings := []platform.Finding{untried, loggedIn, c.checkImage(demands)}
	guests := make([]node.Demand, len(demands))
	for i, d := range demands {
		d.Spec = platform.GuestSized(d.Spec)
		d.Needs.Memory += platform.GuestSystemMemory
		guests[i] = d
	}
	parts := inv.spread.Demands(guests)
	for _, h := range inv.hosts {
		findings = append(findings, platform.OnHost(h.Name, c.checkHost(h, parts[h.Name]))...)
	}
	findings = slices.Concat(findings, c.checkDatastores(inv, guests), platform.CheckDiskCeilings(guests),
		c.checkNodes(inv, guests),
		c.checkVMotion(inv, guests), c.checkPrivileges(inv, guests), c.checkStudy(demands))
	findings = append(findings, c.addresses.CheckStatic(len(demands))...)
	if run != "" {
		return findings
	}
	return slices.Concat(findings, c.checkOthersPolicies(ctx), platform.CheckOtherRuns(ctx, c, run))
}

// unusable gives each fault of a survey a finding of its own.
func unusable(err error) (findings []platform.Finding) {
	faults, several := errors.AsType[surveyFaults](err)
	if !several {
		faults = surveyFaults{err}
	}
	for _, fault := range faults {
		message := fmt.Sprintf("vSphere cannot be used: %v.", fault)
		findings = append(findings, platform.Block(platform.System, message, ""))
	}
	return findings
}

// checkStudy finds what no vCenter could do.
func (c *cluster) checkStudy(demands []node.Demand) []platform.Finding {
	unknownRoles := platform.CheckRoleKeys("platform.roles", maps.Keys(c.settings.Roles), demands)
	return append(platform.CheckUnshared(demands, ""), unknownRoles...)
}

// govc returns a command that goes to the study's vCenter, with the login of govc's own variables.
func (s Settings) govc(command string, args ...string) string {
	u, _ := s.endpoint()
	return platform.Command(append([]string{"govc", command, "-u=" + u.String()}, args...)...)
}

func (c *cluster) checkHost(h *host, guests []node.Demand) []platform.Finding {
	var reservedCPUs float64
	for i, d := range guests {
		v := c.settings.vmOf(d.Spec)
		reservedCPUs += reserved(v.CPUReservation, float64(d.Spec.CPUs))
		// A guest fills its memory with its disk's cache.
		reservation := node.Bytes(reserved(v.MemoryReservation, float64(d.Spec.Memory)))
		taken := max(min(d.Spec.Memory, d.Needs.Memory+d.Needs.Disk), reservation)
		guests[i].Needs.Memory = max(d.Needs.Memory, taken)
		guests[i].Spec.Reserve = false // a reservation keeps no CPU from others
	}
	room := platform.Room{CPUs: h.CPUs, Memory: h.freeMemory}
	findings := slices.DeleteFunc(room.Check(guests), func(f platform.Finding) bool {
		return f.Topic == platform.Disk // the datastores are not a host's own
	})
	if reservedCPUs >= float64(h.cores) { // ESXi keeps some for itself
		message := fmt.Sprintf("The nodes reserve %v, which leaves nothing of the host's %d cores.",
			node.CPUs(reservedCPUs), h.cores)
		findings = append(findings, platform.Block(platform.CPU, message,
			"Reserve less, add a host, or lower the load."))
	}
	if policy := c.settings.PowerPolicy; policy != "" {
		if _, err := h.policyKey(policy); err != nil {
			findings = append(findings, platform.Block(platform.System,
				fmt.Sprintf("It does not offer the power policy %s.", policy),
				"Have its firmware leave power management to ESXi, or remove platform.power_policy."))
		}
	}
	return findings
}

// checkNodes refuses what vSphere would ignore, or refuse only once a VM is being made.
func (c *cluster) checkNodes(inv *inventory, guests []node.Demand) (findings []platform.Finding) {
	names := inv.hostNames()
	onUnknownHost := func(d node.Demand) bool { return d.Spec.Host != "" && !slices.Contains(names, d.Spec.Host) }
	for _, d := range platform.FirstOfEachRole(guests, onUnknownHost) {
		findings = append(findings, platform.Block(platform.System,
			fmt.Sprintf("nodes.%s.host names %q, which is not among the cluster's hosts in service%s",
				d.Spec.Role, d.Spec.Host, study.Suggest(d.Spec.Host, names)), ""))
	}
	unevenSockets := func(d node.Demand) bool {
		cpus, cores := platform.CeilCPUs(d.Spec.CPUs), int(c.settings.vmOf(d.Spec).CoresPerSocket)
		return cores > 0 && cpus%min(cores, cpus) != 0
	}
	for _, d := range platform.FirstOfEachRole(guests, unevenSockets) {
		message := fmt.Sprintf("The %v of node %s do not fill whole sockets.", d.Spec.CPUs, d.Spec.Name)
		findings = append(findings, platform.Block(platform.System, message, "Change its cores_per_socket."))
	}
	return findings
}

// checkOthersPolicies refuses to run while another run has changed a host's power policy. That change could be undone
// in the middle of a measurement, and this run would take it for the host's own policy.
func (c *cluster) checkOthersPolicies(ctx context.Context) []platform.Finding {
	resources, _ := c.List(ctx) // a vCenter that does not answer fails the run's next call
	for _, r := range resources {
		if r.Kind == kindPolicy {
			return []platform.Finding{platform.Block(platform.System,
				fmt.Sprintf("Run %s has changed the power policy of %s.", r.Run, r.Host),
				"Wait for it to end or, if it is dead, put that back with `tilemark clean`, naming the study.")}
		}
	}
	return nil
}

func (c *cluster) checkImage(demands []node.Demand) platform.Finding {
	if c.settings.Image == "" {
		return c.appliances.Check(platform.FlavourOf(demands))
	}
	image, err := openOVA(c.settings.Image)
	if err != nil {
		return platform.Block(platform.System, fmt.Sprintf("The VMs' image cannot be used: %v.", err),
			"Make one with `tilemark image build --format ova --out FILE`.")
	}
	defer image.Close()
	return platform.OKf(platform.System, "VMs start from %s.", c.settings.Image)
}
