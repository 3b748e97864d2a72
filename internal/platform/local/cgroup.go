//go:build linux

package local

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"tilemark/internal/node"
)

const (
	// period is that of every quota, in microseconds: the kernel's and container engines' default.
	period = 100_000
	// leastCPUs is the smallest quota that the kernel takes.
	leastCPUs node.CPUs = 0.01

	// A run's cgroups are named like its folder. That of its nodes has no suffix.
	driversSuffix    = ".drivers"
	controllerSuffix = ".controller"
)

// cgroup is one cgroup. The zero value is none.
type cgroup struct {
	system  system
	dir     string
	version int
}

func (g cgroup) exists() bool { return g.dir != "" }

func (g cgroup) set(file, value string) error { return g.system.set(filepath.Join(g.dir, file), value) }

func (g cgroup) admit(pid int) error { return g.set("cgroup.procs", strconv.Itoa(pid)) }

// delegate turns controllers on ("+") or off ("-") for the children of a v2 cgroup.
func (g cgroup) delegate(sign string, controllers []string) error {
	return g.set("cgroup.subtree_control", sign+strings.Join(controllers, " "+sign))
}

func (g cgroup) setQuota(cpus node.CPUs) error {
	quota := strconv.Itoa(int(math.Floor(float64(cpus)*period + 1e-6)))
	if g.version == 2 {
		return g.set("cpu.max", quota+" "+strconv.Itoa(period))
	}
	if err := g.set("cpu.cfs_period_us", strconv.Itoa(period)); err != nil {
		return err
	}
	return g.set("cpu.cfs_quota_us", quota)
}

// setWeight gives the cgroup the usual weight, or a tenth of it, which is about that of nice 10.
func (g cgroup) setWeight(yields bool) error {
	file, weight := "cpu.weight", 100
	if g.version == 1 {
		file, weight = "cpu.shares", 1024
	}
	if yields {
		weight /= 10
	}
	return g.set(file, strconv.Itoa(weight))
}

// setMemory sets a ceiling that swap does not extend, where the kernel accounts for swap.
func (g cgroup) setMemory(ceiling node.Bytes) error {
	amount := strconv.FormatInt(int64(ceiling), 10)
	file, swapFile, swap := "memory.max", "memory.swap.max", "0"
	if g.version == 1 {
		file, swapFile, swap = "memory.limit_in_bytes", "memory.memsw.limit_in_bytes", amount
	}
	if err := g.set(file, amount); err != nil {
		return err
	}
	if err := g.set(swapFile, swap); !errors.Is(err, errors.ErrUnsupported) {
		return unlessGone(err)
	}
	return nil
}

func (g cgroup) ranOutOfMemory() bool {
	file := "memory.events"
	if g.version == 1 {
		file = "memory.oom_control"
	}
	return g.exists() && field(readText(filepath.Join(g.dir, file)), "oom_kill") > 0
}

// isCgroupOf reports whether a path is a cgroup that exists and carries a run's name.
func isCgroupOf(sys system, run node.RunID, path string) bool {
	name := folderPrefix + string(run)
	groups := []string{name, name + driversSuffix, name + controllerSuffix}
	base, parent := filepath.Base(path), filepath.Base(filepath.Dir(path))
	isScope := strings.HasPrefix(base, name+"-") && strings.HasSuffix(base, scopeSuffix)
	if !isScope && !slices.Contains(groups, base) && !slices.Contains(groups, parent) {
		return false
	}
	info, err := os.Lstat(path)
	return err == nil && info.IsDir() && canonical(path) == path && sys.isCgroup(path)
}

// removeCgroup kills what is left in one of our cgroups, such as a service
// that left its node's process group, and removes it.
func removeCgroup(ctx context.Context, sys system, path string) error {
	if strings.HasSuffix(path, scopeSuffix) {
		return removeScope(ctx, path)
	}
	var last error
	err := await(ctx, func() bool {
		last = unlessGone(sys.rmdir(path))
		if !errors.Is(last, unix.EBUSY) {
			return true
		}
		// A controller's other children, such as a user's hooks, are not ours to kill.
		if strings.HasSuffix(path, controllerSuffix) {
			return false
		}
		killMembers(path)
		return false
	})
	if err != nil {
		return fmt.Errorf("%w: %w", last, err)
	}
	return last
}

// members returns the processes in a cgroup, without those in its children.
func members(dir string) []int {
	var pids []int
	for word := range strings.FieldsSeq(readText(filepath.Join(dir, "cgroup.procs"))) {
		if pid, err := strconv.Atoi(word); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

func killMembers(dir string) {
	for _, pid := range members(dir) {
		if pid > 1 && pid != os.Getpid() {
			_ = unix.Kill(pid, unix.SIGKILL) // the cgroup's removal shows whether it worked
		}
	}
}
