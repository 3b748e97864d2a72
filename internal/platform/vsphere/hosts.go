package vsphere

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/record"
)

// host is an ESXi host that is in service.
type host struct {
	record.Host
	ref        ref
	managers   types.HostConfigManager
	datastores []ref
	networks   []ref
	vmotion    vmotion
	policies   []types.HostPowerPolicy
	cores      int
	// numaCores is how many cores each NUMA node has.
	numaCores  int
	mhz        int32
	freeMemory node.Bytes
}

func (inv *inventory) findHosts(ctx context.Context, compute ref) error {
	cluster, err := read[mo.ComputeResource](ctx, inv.vcenter, compute, "host", "configurationEx")
	if err != nil {
		return while("reading the cluster", err)
	}
	systems, err := readAll[mo.HostSystem](ctx, inv.vcenter, cluster.Host, "name", "summary",
		"datastore", "network", "configManager",
		"runtime.connectionState", "runtime.inMaintenanceMode",
		"hardware.biosInfo", "hardware.numaInfo", "hardware.cpuPowerManagementInfo",
		"config.hyperThread", "config.powerSystemInfo", "config.powerSystemCapability",
		"config.virtualNicManagerInfo", "config.network.vnic")
	if err != nil {
		return while("reading the hosts", err)
	}
	for _, s := range systems {
		if inService(s) && s.Summary.Hardware != nil {
			inv.hosts = append(inv.hosts, inv.hostOf(s, cluster))
		} else {
			inv.outOfService = append(inv.outOfService, s.Self)
		}
	}
	if len(inv.hosts) == 0 {
		return errors.New("the cluster has no host that is connected and out of maintenance mode")
	}
	slices.SortFunc(inv.hosts, func(a, b *host) int { return strings.Compare(a.Name, b.Name) })
	inv.spread = platform.NewSpread(inv.hostNames())
	return platform.Each(inv.hosts, func(h *host) error { return inv.discloseScheduler(ctx, h) })
}

func inService(s mo.HostSystem) bool {
	return s.Runtime.ConnectionState == types.HostSystemConnectionStateConnected && !s.Runtime.InMaintenanceMode
}

// checkOutOfService fails once a host that was out of service has come back, since DRS may then give it our VMs.
func (inv *inventory) checkOutOfService(ctx context.Context) error {
	systems, err := readAll[mo.HostSystem](ctx, inv.vcenter, inv.outOfService,
		"name", "runtime.connectionState", "runtime.inMaintenanceMode")
	if i := slices.IndexFunc(systems, inService); i >= 0 {
		return fmt.Errorf("the host %s has come into service since the run began, and is not metered", systems[i].Name)
	}
	return err
}

func (inv *inventory) hostOf(s mo.HostSystem, cluster mo.ComputeResource) *host {
	hardware := s.Summary.Hardware
	h := &host{
		ref: s.Self, managers: s.ConfigManager, datastores: s.Datastore,
		cores: int(hardware.NumCpuCores), mhz: hardware.CpuMhz,
		freeMemory: node.Bytes(hardware.MemorySize) - node.Bytes(s.Summary.QuickStats.OverallMemoryUsage)*node.MiB,
		Host: record.Host{
			Name: s.Name, CPUModel: strings.Join(strings.Fields(hardware.CpuModel), " "),
			CPUs: int(hardware.NumCpuThreads), Memory: hardware.MemorySize,
			Simulated: inv.simulated, System: &record.System{Facts: factsOf(s, cluster)},
		},
	}
	h.networks, h.vmotion = s.Network, vmotionOf(s)
	numaNodes := int(hardware.NumCpuPkgs)
	if s.Hardware != nil && s.Hardware.NumaInfo != nil {
		numaNodes = max(numaNodes, int(s.Hardware.NumaInfo.NumNodes))
	}
	h.numaCores = h.cores / max(1, numaNodes)
	if product := s.Summary.Config.Product; product != nil {
		h.Engine = product.FullName
	}
	h.System.Facts["vCenter"] = inv.ServiceContent.About.FullName
	if inv.simulated {
		h.Engine = "simulated " + h.Engine
	}
	if s.Config != nil && s.Config.PowerSystemCapability != nil {
		h.policies = s.Config.PowerSystemCapability.AvailablePolicy
	}
	return h
}

const policyFact = record.PowerFact + "policy"

func factsOf(s mo.HostSystem, cluster mo.ComputeResource) map[string]string {
	hardware := s.Summary.Hardware
	facts := map[string]string{
		"machine": joined(hardware.Vendor, hardware.Model), "EVC mode": s.Summary.CurrentEVCModeKey,
		"processors": fmt.Sprintf("%d sockets, %d cores, %d MHz",
			hardware.NumCpuPkgs, hardware.NumCpuCores, hardware.CpuMhz),
	}
	if hardware := s.Hardware; hardware != nil {
		if bios := hardware.BiosInfo; bios != nil {
			facts["firmware"] = joined(bios.Vendor, bios.BiosVersion)
			if bios.ReleaseDate != nil {
				facts["firmware"] = joined(facts["firmware"], bios.ReleaseDate.UTC().Format(time.DateOnly))
			}
		}
		if numa := hardware.NumaInfo; numa != nil && numa.NumNodes > 0 {
			facts["NUMA nodes"] = fmt.Sprint(numa.NumNodes)
		}
		if power := hardware.CpuPowerManagementInfo; power != nil {
			facts[record.PowerFact+"hardware support"] = power.HardwareSupport
		}
	}
	if config := s.Config; config != nil {
		if config.HyperThread != nil {
			facts["SMT"] = onOff(config.HyperThread.Active)
		}
		if config.PowerSystemInfo != nil {
			facts[policyFact] = policyName(config.PowerSystemInfo.CurrentPolicy)
		}
	}
	if config, ok := cluster.ConfigurationEx.(*types.ClusterConfigInfoEx); ok {
		facts["DRS"] = "off"
		if config.DrsConfig.Enabled != nil && *config.DrsConfig.Enabled {
			facts["DRS"] = joined("on", string(config.DrsConfig.DefaultVmBehavior))
		}
		facts["HA"] = onOff(config.DasConfig.Enabled != nil && *config.DasConfig.Enabled)
	}
	maps.DeleteFunc(facts, func(_, value string) bool { return value == "" })
	return facts
}

func onOff(on bool) string {
	if on {
		return "on"
	}
	return "off"
}

// joined returns the parts that are not empty, with commas between them.
func joined(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ")
}

// discloseScheduler adds the settings that keep VMs from sharing a core, which cost much of what SMT gives.
func (inv *inventory) discloseScheduler(ctx context.Context, h *host) error {
	if h.managers.AdvancedOption == nil {
		return nil
	}
	keys := []string{"VMkernel.Boot.hyperthreadingMitigation", "VMkernel.Boot.hyperthreadingMitigationIntraVM"}
	for _, key := range keys {
		options, err := object.NewOptionManager(inv.Client, *h.managers.AdvancedOption).Query(ctx, key)
		if value := valueOf(options, key); value != "" {
			h.System.Facts[key] = value
		} else if err != nil && !is[types.BaseMethodFault](err) { // a host may lack it, or withhold it
			return while("reading the settings of "+h.Name, err)
		}
	}
	return nil
}

// Describe gives the power policy that the study asks for, since no node is made until that is in force.
func (c *cluster) Describe(ctx context.Context) (described []record.Host, err error) {
	inv, err := c.inventory.Get(ctx)
	if err != nil {
		return nil, err
	}
	for _, h := range inv.hosts {
		one := h.Host
		one.System = &record.System{Facts: maps.Clone(h.System.Facts)}
		if c.settings.PowerPolicy != "" {
			one.System.Facts[policyFact] = c.settings.PowerPolicy
		}
		for i, d := range inv.datastores {
			capacity := node.Bytes(d.summary.Capacity).String()
			one.System.Facts[fmt.Sprint("datastore ", i+1)] = joined(d.summary.Type, capacity)
		}
		described = append(described, one)
	}
	return described, nil
}
