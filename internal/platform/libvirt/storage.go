package libvirt

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

// mount is a pool on one host.
type mount struct {
	host int
	name string
}

// storage is a file system, on which there may be several pools of several hosts.
type storage struct {
	pools map[mount]pool
	// templates holds the folders that have a copy of the image.
	templates map[string]bool
	need      node.Bytes
}

// holds reports whether a pool looks like one on this storage. libvirt cannot tell, so it errs towards yes.
func (s *storage) holds(at mount, p pool) bool {
	near := func(a, b node.Bytes) bool { return max(a, b)-min(a, b) < node.GiB }
	for otherAt, other := range s.pools {
		alike := near(p.capacity, other.capacity) && near(p.free, other.free)
		sameExport := p.export != "" && p.export == other.export
		if sameExport || alike && (at.host == otherAt.host || p.folder == other.folder) {
			return true
		}
	}
	return false
}

// storages is all that the study's pools are on.
type storages []*storage

func (c *cluster) storagesOf(known []*facts) (all storages) {
	for i, f := range known {
		for _, name := range c.settings.Datastores {
			if f == nil {
				continue
			}
			p, usable := f.pools[name]
			if !usable {
				continue
			}
			at := mount{i, name}
			n := slices.IndexFunc(all, func(s *storage) bool { return s.holds(at, p) })
			if n < 0 {
				n = len(all)
				all = append(all, &storage{pools: map[mount]pool{}, templates: map[string]bool{}})
			}
			all[n].pools[at] = p
		}
	}
	return all
}

// add counts a disk on a pool, and the template too if the disk is a linked clone of it.
func (all storages) add(at mount, size node.Bytes, linked bool) {
	for _, s := range all {
		p, here := s.pools[at]
		if !here {
			continue
		}
		s.need += size
		if linked && !s.templates[p.folder] {
			s.templates[p.folder] = true
			s.need += systemDisk
		}
	}
}

// checkStorage says whether the pools have room for each host's guests, and for the copies that migrations make.
func (c *cluster) checkStorage(known []*facts, residents [][]node.Demand) (findings []platform.Finding) {
	all := c.storagesOf(known)
	for home, guests := range residents {
		for _, d := range guests {
			c.addDisks(all, home, d)
		}
	}
	for _, s := range all {
		if s.need > 0 {
			findings = append(findings, c.checkSpace(s))
		}
	}
	return append(findings, platform.CheckDiskCeilings(slices.Concat(residents...))...)
}

// addDisks counts all that a guest may have at once. A disk that has been moved is a full copy, and the
// one before it stays until the move is done.
func (c *cluster) addDisks(all storages, home int, d node.Demand) {
	pools := c.settings.Datastores
	own := mount{home, cmp.Or(d.Spec.Datastore, pools[0])}
	var copies []mount
	if c.obstacles().WillMove(d, node.StorageMove) {
		copies = append(copies, mount{home, pools[0]}, mount{home, pools[1]})
	}
	if c.obstacles().WillMove(d, node.SharedNothingMove) {
		copies = append(copies, mount{home, pools[1]}, mount{(home + 1) % len(c.hosts), pools[1]})
	}
	for _, at := range copies {
		all.add(at, systemDisk+d.Needs.Disk, false)
	}
	if slices.Contains(copies, own) {
		all.add(own, 0, true) // the copy takes the linked clone's place
	} else {
		all.add(own, d.Needs.Disk, true)
	}
}

func (c *cluster) checkSpace(s *storage) platform.Finding {
	var names, hosts []string
	var frees []node.Bytes
	for at, p := range s.pools {
		names = append(names, fmt.Sprintf("%q", at.name))
		hosts = append(hosts, c.hosts[at.host].uri)
		frees = append(frees, p.free)
	}
	listed := func(words []string) string {
		return strings.Join(slices.Compact(slices.Sorted(slices.Values(words))), " and ")
	}
	where := fmt.Sprintf("the pool %s of %s", listed(names), listed(hosts))
	if len(s.pools) > 1 {
		where = "what seems to be one file system under " + where
	}
	free := slices.Min(frees)
	room := free - min(free/20, 2*node.GiB)
	if s.need <= room {
		return platform.OKf(platform.Disk, "The guests need %v of %s, which has room for %v.", s.need, where, room)
	}
	return platform.Block(platform.Disk,
		fmt.Sprintf("The guests need %v of %s, which has room for only %v.", s.need, where, room),
		"Free some, name another pool under platform.datastores, or lower the load.")
}
