package libvirt

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	rpc "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

// usualHugePage is Linux's default size on x86-64.
const usualHugePage = 2 * node.MiB

// hugePages is those that a host has set aside, and that nothing uses.
type hugePages struct {
	// cells holds the NUMA nodes that guests may take them from.
	cells []int
	// free gives their amount by the size of a page.
	free map[node.Bytes]node.Bytes
}

// readHugePages looks at all NUMA nodes if none are given.
func (f *facts) readHugePages(conn *rpc.Libvirt, only []int) error {
	var capabilities libvirtxml.Caps
	text, err := conn.ConnectGetCapabilities()
	if err == nil {
		err = capabilities.Unmarshal(text)
	}
	if err != nil || capabilities.Host.NUMA == nil || capabilities.Host.NUMA.Cells == nil {
		return err
	}
	f.hugePages.free = map[node.Bytes]node.Bytes{}
	for _, cell := range capabilities.Host.NUMA.Cells.Cells {
		if len(only) > 0 && !slices.Contains(only, cell.ID) {
			continue
		}
		f.hugePages.cells = append(f.hugePages.cells, cell.ID)
		for _, pages := range cell.PageInfo {
			size := node.Bytes(pages.Size) * node.KiB
			if size < usualHugePage {
				continue
			}
			counts, err := conn.NodeGetFreePages([]uint32{uint32(pages.Size)}, int32(cell.ID), 1, 0)
			if err != nil {
				return err
			}
			for _, count := range counts {
				f.hugePages.free[size] += node.Bytes(count) * size
			}
		}
	}
	return nil
}

// check says whether there are enough for all of the guests' memory. Guests take pages of the host's
// default size, which libvirt does not tell. It is taken to be that of which most is set aside.
func (p hugePages) check(h *host, guests []node.Demand) platform.Finding {
	size := usualHugePage
	for other, free := range p.free {
		if free > p.free[size] {
			size = other
		}
	}
	var need node.Bytes
	for _, d := range guests {
		need += (d.Spec.Memory + size - 1) / size * size
	}
	have := p.free[size]
	if need <= have {
		return platform.OKf(platform.Memory,
			"The guests need %v of huge pages, and the host has %v free.", need, have)
	}
	finding := platform.Block(platform.Memory,
		fmt.Sprintf("The guests need %v of huge pages, and the host has only %v free.", need, have),
		"Lower the load, remove platform.huge_pages, or set more aside until the host restarts:")
	cells := node.Bytes(cmp.Or(len(p.cells), 1))
	each := ((need-have)/size + cells - 1) / cells
	add := []string{
		"allocpages", "--add", "--pagesize", fmt.Sprintf("%dK", size/node.KiB), "--pagecount", fmt.Sprintf("%d", each),
	}
	if len(p.cells) == 0 {
		return finding.WithCommands(h.virsh(add...))
	}
	for _, cell := range p.cells {
		finding = finding.WithCommands(h.virsh(append(add, "--cellno", strconv.Itoa(cell))...))
	}
	return finding
}
