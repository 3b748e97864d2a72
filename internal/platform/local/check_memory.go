//go:build linux

package local

import (
	"fmt"
	"path/filepath"
	"slices"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/record"
)

func (p *Platform) checkMemory(ceilings hierarchy, nodes []*process, demands []node.Demand) []platform.Finding {
	findings := []platform.Finding{p.checkMemoryRoom(ceilings, nodes, demands)}
	findings = append(findings, platform.CheckMemoryCeilings(demands)...)
	if !ceilings.exists() && slices.ContainsFunc(demands, func(d node.Demand) bool { return d.Spec.Memory > 0 }) {
		unenforced := platform.Warn(platform.Memory,
			"The nodes' memory ceilings are not enforced, as no memory cgroup "+
				"can be written here, so a node may use more than the study says.", "")
		findings = append(findings, p.withCgroupRemedy(unenforced, "memory").WithLabel(record.UnenforcedCeiling))
	}
	return findings
}

func (p *Platform) checkMemoryRoom(ceilings hierarchy, nodes []*process, demands []node.Demand) platform.Finding {
	meminfo := readText(filepath.Join(p.proc, "meminfo"))
	if meminfo == "" {
		return platform.Warn(platform.Memory, "The available memory is unknown, as /proc/meminfo cannot be read.", "")
	}
	room, where := node.Bytes(field(meminfo, "MemAvailable:")), "on this machine"
	if !ceilings.exists() {
		ceilings = ownCgroups(p.proc).memory
	}
	if left, limited := ceilings.memoryRoom(); limited && left < room {
		room, where = left, "under the limit of tilemark's cgroup"
	}
	for _, started := range nodes {
		room += started.memoryHeld()
	}
	var need node.Bytes
	for _, demand := range demands {
		need += demand.Needs.Memory
	}
	if need == 0 {
		return platform.OKf(platform.Memory, "%v of memory is available %s.", room, where)
	}
	if need <= room {
		return platform.OKf(platform.Memory, "The run needs %v of memory, and %v is available %s.", need, room, where)
	}
	message := fmt.Sprintf("The run needs %v of memory, which is %v more than is available %s.", need, need-room, where)
	return platform.Block(platform.Memory, message, "Free some memory, or lower the load.")
}
