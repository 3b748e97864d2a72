//go:build linux

package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/storage/rawdisk"
)

const chooseDatastore = "Name another folder under platform.datastores, or in TMPDIR."

// volume is a file system with one or more datastores on it.
type volume struct {
	device           uint64
	datastores       []string
	size, free, need node.Bytes
}

// margin is the space that a run leaves free: a twentieth of the file system, from 64 MiB to 2 GiB.
func (v volume) margin() node.Bytes { return min(max(v.size/20, 64*node.MiB), 2*node.GiB) }

func (p *Platform) checkDisks(ctx context.Context, nodes []*process, demands []node.Demand) []platform.Finding {
	needs, findings := p.diskNeeds(demands)
	var volumes []volume
	for _, datastore := range p.datastores.paths {
		need, used := needs[datastore]
		if !used {
			continue
		}
		found, err := examine(datastore)
		if err != nil {
			findings = append(findings, platform.Block(topicDatastore,
				fmt.Sprintf("The datastore %s cannot be used: %v.", datastore, err), chooseDatastore))
			continue
		}
		// Drivers keep nothing there that is timed.
		holdsNodes := slices.ContainsFunc(demands, func(d node.Demand) bool { return d.Spec.Role != node.Driver })
		switch {
		case holdsNodes && p.datastores.unfit:
			findings = append(findings, platform.Block(topicDatastore,
				"$TMPDIR, /var/tmp and the home folder are all held in memory, where flushes cost nothing.",
				"Name a folder on a disk under platform.datastores or, to measure in memory on purpose, one of those."))
		case holdsNodes && rawdisk.InMemory(datastore):
			findings = append(findings, platform.Warn(topicDatastore,
				fmt.Sprintf("The datastore %s is held in memory, where flushes cost nothing and data takes up RAM, "+
					"so results will be better than on a disk.", datastore), chooseDatastore))
		default:
			findings = append(findings, platform.OKf(topicDatastore, "The datastore %s is writable.", datastore))
		}
		i := slices.IndexFunc(volumes, func(v volume) bool { return v.device == found.device })
		if i < 0 {
			i = len(volumes)
			volumes = append(volumes, found)
		}
		volumes[i].datastores = append(volumes[i].datastores, datastore)
		volumes[i].need += need
	}
	for _, v := range volumes {
		if v.size > 0 { // ramfs has no size
			findings = append(findings, v.check(ctx, nodes))
		}
	}
	return findings
}

// diskNeeds sums the demands on each datastore that the run uses, and reports those that cannot be met anywhere.
func (p *Platform) diskNeeds(demands []node.Demand) (map[string]node.Bytes, []platform.Finding) {
	findings := platform.CheckDiskCeilings(demands)
	byName := map[string]node.Bytes{"": 0} // the first datastore holds the journal
	for _, demand := range demands {
		byName[demand.Spec.Datastore] += demand.Needs.Disk
	}
	needs := map[string]node.Bytes{}
	for name, need := range byName {
		if path, err := p.datastores.find(name); err == nil {
			needs[path] += need
		} else {
			findings = append(findings, platform.Block(topicDatastore, fmt.Sprintf("The %v.", err), "Add it there."))
		}
	}
	return needs, findings
}

// examine measures a datastore's file system, if we can list and write there.
func examine(datastore string) (volume, error) {
	dir, err := unix.Open(datastore, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return volume{}, err
	}
	defer unix.Close(dir)
	var stat unix.Stat_t
	var space unix.Statfs_t
	if err := errors.Join(unix.Fstat(dir, &stat), unix.Fstatfs(dir, &space)); err != nil {
		return volume{}, err
	}
	if err := unix.Access(datastore, unix.W_OK|unix.X_OK); err != nil {
		return volume{}, err
	}
	block := node.Bytes(space.Frsize)
	return volume{
		device: deviceOf(&stat),
		size:   node.Bytes(space.Blocks) * block,
		free:   node.Bytes(space.Bavail) * block,
	}, nil
}

// check says whether the volume has room. Walking the nodes' folders is slow, so it counts what they already hold
// only if the free space is too little, and stops once it has found enough.
func (v volume) check(ctx context.Context, nodes []*process) platform.Finding {
	where := strings.Join(v.datastores, " and ")
	if v.need == 0 {
		return platform.OKf(platform.Disk, "%v is free in %s.", v.free, where)
	}
	short := v.need + v.margin() - v.free
	if short <= 0 {
		return platform.OKf(platform.Disk, "The run needs %v in %s, and %v is free.", v.need, where, v.free)
	}
	var held node.Bytes
	for _, started := range nodes {
		if held < short && slices.Contains(v.datastores, filepath.Dir(filepath.Dir(started.folder))) {
			held += diskHeld(ctx, started.folder, short-held)
		}
	}
	if held >= short {
		return platform.OKf(platform.Disk,
			"The run needs %v in %s, and the %v that is free covers what it does not hold yet.", v.need, where, v.free)
	}
	return platform.Block(platform.Disk,
		fmt.Sprintf("The run needs %v in %s, and there is room for only %v, "+
			"with %v left free for the rest of the machine.",
			v.need, where, max(0, v.free+held-v.margin()), v.margin()),
		"Free some space, lower the load, or name a folder on a larger disk under platform.datastores.")
}

// diskHeld adds up the blocks under a folder, and stops once it has found enough.
func diskHeld(ctx context.Context, folder string, enough node.Bytes) node.Bytes {
	var held node.Bytes
	_ = filepath.WalkDir(folder, func(path string, _ fs.DirEntry, _ error) error { // files come and go as we count
		if info, err := os.Lstat(path); err == nil {
			if stat, ok := info.Sys().(*syscall.Stat_t); ok {
				held += node.Bytes(stat.Blocks) * 512
			}
		}
		if held >= enough {
			return fs.SkipAll
		}
		return ctx.Err()
	})
	return held
}
