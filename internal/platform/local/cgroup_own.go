//go:build linux

package local

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"tilemark/internal/node"
)

// hierarchy is our own cgroup for one controller. The zero value is none.
type hierarchy struct {
	// dir is our cgroup, and mount the highest ancestor that we can see.
	dir, mount string
	version    int
	// occupied marks a v2 cgroup that can give its children controllers only once we have stepped out of it.
	occupied bool
}

func (h hierarchy) exists() bool { return h.dir != "" }

// cgroups is our own cgroups for the two controllers that we use. Under v2 they are the same one.
type cgroups struct {
	cpu, memory hierarchy
	// scopes is set if each run's cgroups are in a scope, and not below our own.
	scopes *scopes
	// scopeErr is why systemd gave no scope, if it was asked for one.
	scopeErr error
}

// count is how many of the controllers there are.
func (c cgroups) count() int { return len(c.controllers(hierarchy.exists)) }

func ownCgroups(proc string) cgroups {
	memberships := readText(filepath.Join(proc, "self", "cgroup"))
	mounts := readText(filepath.Join(proc, "self", "mountinfo"))
	return cgroups{cpu: locate("cpu", memberships, mounts), memory: locate("memory", memberships, mounts)}
}

// locate finds our cgroup for a controller. One that is bound to a v1 hierarchy is absent from v2.
func locate(controller, memberships, mounts string) hierarchy {
	var path string
	var version int
	for line := range strings.Lines(memberships) {
		parts := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3)
		switch {
		case len(parts) != 3:
		case slices.Contains(strings.Split(parts[1], ","), controller):
			path, version = parts[2], 1
		case parts[1] == "" && version == 0:
			path, version = parts[2], 2
		}
	}
	if path != filepath.Clean(path) { // outside our cgroup namespace
		return hierarchy{}
	}
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace
	var found hierarchy
	for line := range strings.Lines(mounts) {
		before, after, _ := strings.Cut(line, " - ")
		place, kind := strings.Fields(before), strings.Fields(after)
		if len(place) < 5 || len(kind) < 3 {
			continue
		}
		v1 := version == 1 && kind[0] == "cgroup" && slices.Contains(strings.Split(kind[2], ","), controller)
		v2 := version == 2 && kind[0] == "cgroup2"
		below, err := filepath.Rel(unescape(place[3]), path)
		if (v1 || v2) && err == nil && filepath.IsLocal(below) { // a later mount covers an earlier one
			mount := unescape(place[4])
			found = hierarchy{dir: filepath.Join(mount, below), mount: mount, version: version}
		}
	}
	return found
}

// lineage returns our cgroup and its visible ancestors.
func (h hierarchy) lineage() []string {
	var dirs []string
	for dir := h.dir; h.exists(); dir = filepath.Dir(dir) {
		dirs = append(dirs, dir)
		if len(dir) <= len(h.mount) {
			break
		}
	}
	return dirs
}

// quota returns the tightest CPU quota on our cgroup and its ancestors, or 0.
func (h hierarchy) quota() node.CPUs {
	var tightest node.CPUs
	for _, dir := range h.lineage() {
		text := readText(filepath.Join(dir, "cpu.max"))
		if h.version == 1 {
			text = readText(filepath.Join(dir, "cpu.cfs_quota_us")) + " " +
				readText(filepath.Join(dir, "cpu.cfs_period_us"))
		}
		var quota, period node.CPUs
		if _, err := fmt.Sscan(text, &quota, &period); err == nil && quota > 0 && period > 0 {
			if tightest == 0 || quota/period < tightest {
				tightest = quota / period
			}
		}
	}
	return tightest
}

// memoryRoom returns how much more our cgroup and its ancestors may hold, if any of them has a limit.
// Cached file data counts as room, since the kernel drops it on demand.
func (h hierarchy) memoryRoom() (room node.Bytes, limited bool) {
	limitFile, usageFile, prefix := "memory.max", "memory.current", ""
	if h.version == 1 {
		limitFile, usageFile, prefix = "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"
	}
	for _, dir := range h.lineage() {
		limit, ok := readNumber(filepath.Join(dir, limitFile))
		if !ok {
			continue
		}
		usage, _ := readNumber(filepath.Join(dir, usageFile))
		stat := readText(filepath.Join(dir, "memory.stat"))
		usage -= field(stat, prefix+"active_file") + field(stat, prefix+"inactive_file")
		if left := node.Bytes(max(0, limit-max(0, usage))); !limited || left < room {
			room, limited = left, true
		}
	}
	return room, limited
}

// writable keeps the hierarchies in which we can really make a cgroup with a limit.
func (c cgroups) writable(sys system) cgroups {
	return cgroups{
		cpu:    c.cpu.probe(sys, "cpu", func(g cgroup) error { return g.setQuota(leastCPUs) }),
		memory: c.memory.probe(sys, "memory", func(g cgroup) error { return g.setMemory(node.GiB) }),
	}
}

func (h hierarchy) probe(sys system, controller string, limit func(cgroup) error) hierarchy {
	if !h.exists() {
		return hierarchy{}
	}
	if h.version == 2 && !lists(filepath.Join(h.dir, "cgroup.subtree_control"), controller) {
		if !lists(filepath.Join(h.dir, "cgroup.controllers"), controller) || !h.oursAlone() {
			return hierarchy{}
		}
		h.occupied = true
	}
	trial := cgroup{sys, filepath.Join(h.dir, "tilemark-probe-"+strings.ToLower(rand.Text())), h.version}
	if sys.mkdir(trial.dir, 0o755) != nil {
		return hierarchy{}
	}
	// Below a threaded v2 cgroup, a child takes limits but no process.
	works := !lists(filepath.Join(trial.dir, "cgroup.type"), "invalid") && (h.occupied || limit(trial) == nil)
	if sys.rmdir(trial.dir) != nil || !works {
		return hierarchy{}
	}
	return h
}

// oursAlone reports whether a v2 cgroup is ours to arrange: we may write to
// it, it holds only this process and what that has started, and it has no children.
func (h hierarchy) oursAlone() bool {
	entries, err := os.ReadDir(h.dir)
	pids := members(h.dir)
	return err == nil && !slices.ContainsFunc(entries, os.DirEntry.IsDir) &&
		!strings.HasSuffix(h.dir, controllerSuffix) &&
		slices.Contains(pids, os.Getpid()) && !slices.ContainsFunc(pids, isStranger) &&
		unix.Access(filepath.Join(h.dir, "cgroup.procs"), unix.W_OK) == nil &&
		unix.Access(filepath.Join(h.dir, "cgroup.subtree_control"), unix.W_OK) == nil
}

// isStranger reports whether a process is neither this one nor a descendant. One that has ended is no stranger.
func isStranger(pid int) bool {
	for pid != os.Getpid() {
		if pid <= 1 {
			return true
		}
		process, err := procfs.NewProc(pid)
		if err != nil {
			return false
		}
		stat, err := process.Stat()
		if err != nil {
			return false
		}
		pid = stat.PPID
	}
	return false
}
