package vsphere

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

// vmotion is what decides whether VMs can move to a host and from it.
type vmotion struct {
	enabled bool
	// adapters are the VMkernel adapters that could carry it.
	adapters []string
	// generation is that of its processors, such as "intel-icelake", and evc true if the cluster hides it from VMs.
	generation string
	evc        bool
}

func vmotionOf(s mo.HostSystem) vmotion {
	v := vmotion{
		enabled:    s.Summary.Config.VmotionEnabled,
		generation: s.Summary.MaxEVCModeKey, evc: s.Summary.CurrentEVCModeKey != "",
	}
	if s.Config == nil || s.Config.VirtualNicManagerInfo == nil || s.Config.Network == nil {
		v.enabled = true // what cannot be read shows in the first migration
		return v
	}
	const service = string(types.HostVirtualNicManagerNicTypeVmotion)
	for _, config := range s.Config.VirtualNicManagerInfo.NetConfig {
		v.enabled = v.enabled || config.NicType == service && len(config.SelectedVnic) > 0
	}
	for _, adapter := range s.Config.Network.Vnic {
		v.enabled = v.enabled || adapter.Spec.NetStackInstanceKey == service
		v.adapters = append(v.adapters, adapter.Device)
	}
	return v
}

// checkVMotion finds what would have every migration between hosts refused.
func (c *cluster) checkVMotion(inv *inventory, guests []node.Demand) (findings []platform.Finding) {
	if !slices.ContainsFunc(guests, c.obstacles(inv).WillChangeHost) {
		return nil
	}
	const orSkip = ", or set infra.skip to do without a full score."
	off := platform.Block(platform.System, "", "Enable it on a VMkernel adapter of each"+orSkip)
	var without []string
	generations, vendors := map[string]bool{}, map[string]bool{}
	for _, h := range inv.hosts {
		if !h.vmotion.enabled {
			without = append(without, h.Name)
		}
		if !h.vmotion.enabled && len(h.vmotion.adapters) == 1 { // among several, the choice is the administrator's
			off = off.WithCommands(c.settings.govc("host.vnic.service", "-host="+h.ref.String(), "vmotion",
				h.vmotion.adapters[0]))
		}
		if h.vmotion.generation != "" && !h.vmotion.evc {
			vendor, _, _ := strings.Cut(h.vmotion.generation, "-")
			generations[h.vmotion.generation], vendors[vendor] = true, true
		}
	}
	if without != nil {
		off.Message = fmt.Sprintf("vMotion is not enabled on %s.", strings.Join(without, ", "))
		findings = append(findings, off)
	}
	listed := strings.Join(slices.Sorted(maps.Keys(generations)), ", ")
	if len(vendors) > 1 {
		findings = append(findings, platform.Block(platform.System,
			fmt.Sprintf("No VM can move between processors of different makers (%s).", listed),
			"Use a cluster of like hosts"+orSkip))
	} else if len(generations) > 1 {
		findings = append(findings, platform.Warn(platform.System,
			fmt.Sprintf("The hosts' processors differ (%s), so vMotion to the older ones may be refused.", listed),
			"Turn EVC on for the cluster"+orSkip))
	}
	return findings
}
