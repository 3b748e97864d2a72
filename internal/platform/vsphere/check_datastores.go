package vsphere

import (
	"fmt"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

const (
	// systemDisk is the most that a copy of the template's disk takes.
	systemDisk = 4*node.GiB + 64*node.MiB
	// homeFiles allows for a VM's logs, the swap file of its own process, and a linked clone's changes.
	homeFiles = 256 * node.MiB
)

// margin is the part of a datastore's free space that a run leaves alone. It is larger than on a host's own disk, since
// others' thin disks grow into it and their VMs stop when it is full. vSAN also needs room in which to rebuild.
func (d datastore) margin() node.Bytes {
	if d.isVSAN() {
		return node.Bytes(d.summary.FreeSpace) / 4
	}
	return node.Bytes(d.summary.FreeSpace) / 10
}

func (c *cluster) checkDatastores(inv *inventory, guests []node.Demand) (findings []platform.Finding) {
	first := inv.datastores[0]
	const templateAndRecord = systemDisk + 2*homeFiles
	needs := map[ref]node.Bytes{first.ref: inv.rulesOf(first, "").raw(templateAndRecord)}
	for _, d := range guests {
		home := inv.datastoreOf(d.Spec)
		needs[home.ref] += c.spaceOf(inv, d, home)
		if !c.obstacles(inv).WillChangeDatastore(d) {
			continue
		}
		for _, visited := range inv.datastores[:2] {
			if visited.ref != home.ref {
				needs[visited.ref] += c.spaceOf(inv, d, visited)
			}
		}
	}
	for _, d := range inv.datastores {
		need, free := needs[d.ref], node.Bytes(d.summary.FreeSpace)
		message := fmt.Sprintf("The nodes need %v of the datastore %s", need, d.summary.Name)
		if d.isVSAN() {
			message += ", with vSAN's copies"
		}
		switch {
		case need > free-d.margin():
			findings = append(findings, platform.Block(platform.Disk,
				fmt.Sprintf("%s, which has only %v free, and %v of that is left as a margin.",
					message, free, d.margin()),
				"Free some, name another under platform.datastores, or lower the load."))
		case need > 0:
			findings = append(findings, platform.OKf(platform.Disk, "%s, which has %v free.", message, free))
		}
	}
	return findings
}

// spaceOf returns the most that a VM takes of a datastore.
func (c *cluster) spaceOf(inv *inventory, d node.Demand, on datastore) node.Bytes {
	v := c.settings.vmOf(d.Spec)
	rules := inv.rulesOf(on, v.StoragePolicy)
	obstacles := c.obstacles(inv)
	betweenHosts, betweenDatastores := obstacles.WillChangeHost(d), obstacles.WillChangeDatastore(d)
	data := max(d.Needs.Disk, node.Bytes(rules.reserved*float64(d.Spec.Disk)))
	if !v.thin() {
		data = d.Spec.Disk
	}
	swapFile := d.Spec.Memory - node.Bytes(reserved(v.MemoryReservation, float64(d.Spec.Memory)))
	need := homeFiles + data + swapFile
	if betweenHosts { // the target host has a swap file of its own meanwhile
		need += swapFile
	}
	if c.settings.Clone != linked || betweenDatastores { // a linked clone that moves becomes a full one
		need += systemDisk
	}
	return rules.raw(need)
}
