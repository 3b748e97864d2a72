package vsphere

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/vm"
	"tilemark/internal/study"
)

var untried = platform.Warn(platform.System,
	"tilemark's vSphere support has been tried only on a simulator, never on a real vCenter or ESXi host.", "")

func (c *cluster) Check(ctx context.Context, run node.RunID, demands []node.Demand) []platform.Finding {
	inv, err := c.inventory.Get(ctx)
	if err != nil {
		return slices.Concat([]platform.Finding{untried}, unusable(err), []platform.Finding{c.Image.Check(demands)},
			c.checkStudy(demands))
	}
	loggedIn := platform.OKf(platform.System, "Logged in to %s.", inv.ServiceContent.About.FullName)
	if inv.simulated {
		loggedIn = platform.Warn(platform.System,
			"This vCenter is a simulator, so scores and watts are labelled simulated.", "")
	}
	findings := []platform.Finding{untried, loggedIn, c.Image.Check(demands)}
	guests := vm.Demands(demands)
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
	unknownRoles := vm.CheckRoleKeys("platform.roles", maps.Keys(c.settings.Roles), demands)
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
		reservedCPUs += reserved(c.settings.vmOf(d.Spec).CPUReservation, float64(d.Spec.CPUs))
		guests[i].Spec.Reserve = false // a reservation keeps no CPU from others
	}
	memory := func(d node.Demand) node.Bytes {
		reservation := reserved(c.settings.vmOf(d.Spec).MemoryReservation, float64(d.Spec.Memory))
		return max(vm.HostMemory(d), node.Bytes(reservation))
	}
	findings := vm.CheckHost(platform.Room{CPUs: h.CPUs, Memory: h.freeMemory}, guests, memory)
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

func checkOVA(path string) error {
	image, err := openOVA(path)
	if err != nil {
		return err
	}
	return image.Close()
}
