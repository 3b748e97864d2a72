//go:build linux

package local

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"golang.org/x/sys/unix"

	"tilemark/internal/platform"
)

const (
	scopeSuffix = ".scope"
	// keeperGroup is the cgroup of a scope's keeper, below the scope's own.
	keeperGroup = "keeper"
	// stopGrace is how long agents have to clean up and exit after their controller has died.
	stopGrace = 15 * time.Second
)

// scopes makes transient scopes: cgroups that systemd delegates to us, and removes once they are empty.
//
// This process stays where it was started, so its session or service lasts as long as it does, and its hooks stay
// there too. A scope cannot be empty, so it holds a keeper: a shell that waits for our end, and then stops the scope.
type scopes struct {
	manager manager
	system  system
	proc    string
	uid     int
	// own is our cgroup, whose limits a scope gets.
	own hierarchy
}

// scope is one that is running. Its cgroup holds no process, and gives its controllers to its children.
type scope struct {
	hierarchy
	scopes *scopes
}

// findCgroups chooses where nodes get their cgroups: below our own if that is ours to arrange, or else in a scope.
func (p *Platform) findCgroups() cgroups {
	own := ownCgroups(p.proc)
	below := own.writable(p.system)
	if p.manager == nil || own.cpu.version != 2 || own.memory.version != 2 {
		return below
	}
	// systemd would stop such a unit when a node's memory ceiling kills, and may rearrange its cgroup.
	if below.count() > 0 && p.manager.withholds(own.cpu.dir) {
		below = cgroups{}
	}
	if below.count() == own.count() {
		return below
	}
	maker := &scopes{manager: p.manager, system: p.system, proc: p.proc, uid: p.uid, own: own.cpu}
	scoped, err := maker.probe()
	if scoped.count() > below.count() {
		return scoped
	}
	below.scopeErr = err
	return below
}

// checkScope says so if nodes run outside of tilemark's own cgroup.
func checkScope(groups cgroups) []platform.Finding {
	if groups.scopes == nil {
		return nil
	}
	return []platform.Finding{platform.OKf(platform.System,
		"Nodes and drivers run in a systemd scope of the run's own, under the same CPU and memory limits as tilemark.")}
}

// probe starts a scope for a moment, to see what a run's would give.
// Our own cgroup stands for that one in the result, as it is under the same limits.
func (s *scopes) probe() (cgroups, error) {
	trial, err := s.start(folderPrefix + "probe")
	if err != nil {
		return cgroups{}, err
	}
	given := cgroups{cpu: trial.hierarchy, memory: trial.hierarchy}.writable(s.system)
	found := cgroups{scopes: s}
	if given.cpu.exists() {
		found.cpu = s.own
	}
	if given.memory.exists() {
		found.memory = s.own
	}
	return found, removeScope(context.Background(), trial.dir)
}

// start makes a scope whose name starts as given. It leaves nothing behind if it fails.
func (s *scopes) start(name string) (*scope, error) {
	unit := name + "-" + strings.ToLower(rand.Text()[:6]) + scopeSuffix
	keeper, err := s.startKeeper(unit)
	if err != nil {
		return nil, err
	}
	started, err := s.enclose(unit, keeper.Pid)
	if err == nil {
		err = started.arrange(keeper.Pid)
	}
	if err == nil {
		return started, nil
	}
	_ = keeper.Kill() // it can only have ended already
	if started != nil {
		err = errors.Join(err, removeScope(context.Background(), started.dir))
	}
	return nil, err
}

func (s *scopes) startKeeper(unit string) (*os.Process, error) {
	arguments := []string{"-c", `read -r _; exec "$@"`, "tilemark-keeper"}
	keeper := exec.Command("/bin/sh", append(arguments, s.manager.stopCommand(unit)...)...)
	keeper.Dir = "/"
	keeper.Env = []string{"PATH=/usr/bin:/bin:" + os.Getenv("PATH")}
	// The terminal's signals must not reach it.
	keeper.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	// The pipe stays open until the keeper has been waited for, or until we die.
	if _, err := keeper.StdinPipe(); err != nil {
		return nil, err
	}
	if err := keeper.Start(); err != nil {
		return nil, err
	}
	go func() { _ = keeper.Wait() }() // it is killed, so its status says nothing
	return keeper.Process, nil
}

// enclose has systemd start a scope around a keeper.
func (s *scopes) enclose(unit string, keeper int) (*scope, error) {
	properties := append(limitProperties(s.own),
		systemd.PropDescription("tilemark's nodes and drivers"),
		systemd.PropPids(uint32(keeper)),
		// Turning on cpuset as well would reset the affinity of other programs, before Linux 6.2.
		// Delegation also makes OOMPolicy "continue", where systemd has that for scopes.
		property("DelegateControllers", []string{"cpu", "memory"}),
		property("CollectMode", "inactive-or-failed"),
		// Agents exit by themselves when the controller has gone. What is left after the grace is killed.
		property("KillSignal", int32(unix.SIGCONT)),
		property("TimeoutStopUSec", uint64(stopGrace.Microseconds())),
	)
	if slice := s.slice(); slice != "" {
		properties = append(properties, systemd.PropSlice(slice))
	}
	if err := s.manager.startScope(unit, properties); err != nil {
		return nil, err
	}
	memberships := readText(filepath.Join(s.proc, strconv.Itoa(keeper), "cgroup"))
	found := locate("cpu", memberships, readText(filepath.Join(s.proc, "self", "mountinfo")))
	if filepath.Base(found.dir) != unit {
		return nil, fmt.Errorf("the cgroup of %s cannot be seen from here", unit)
	}
	return &scope{found, s}, nil
}

// slice returns the innermost of the manager's slices that holds us, if any does. A scope there shares its limits.
func (s *scopes) slice() string {
	names := strings.Split(strings.TrimPrefix(s.own.dir, s.own.mount+"/"), "/")
	if s.uid != 0 {
		managerAt := slices.Index(names, userManagerUnit(s.uid))
		if managerAt < 0 {
			return ""
		}
		names = names[managerAt+1:]
	}
	var innermost string
	for _, name := range names {
		if !strings.HasSuffix(name, ".slice") {
			break
		}
		// systemd puts an underscore before a name that the kernel might use.
		innermost = strings.TrimPrefix(name, "_")
	}
	return innermost
}

func userManagerUnit(uid int) string { return fmt.Sprintf("user@%d.service", uid) }

// arrange checks the scope's limits, and moves the keeper down so that controllers can be turned on.
func (s *scope) arrange(keeper int) error {
	allowed, err := affinity(os.Getpid())
	if err != nil {
		return err
	}
	if err := checkSameLimits(s.scopes.own, s.hierarchy, allowed.List()); err != nil {
		return err
	}
	below := cgroup{s.scopes.system, filepath.Join(s.dir, keeperGroup), 2}
	if err := below.system.mkdir(below.dir, 0o755); err != nil {
		return err
	}
	if err := below.admit(keeper); err != nil {
		return err
	}
	top := cgroup{below.system, s.dir, 2}
	for _, controller := range []string{"cpu", "memory"} {
		if !lists(filepath.Join(s.dir, "cgroup.controllers"), controller) {
			continue
		}
		if err := top.delegate("+", []string{controller}); err != nil {
			return err
		}
	}
	return nil
}

// scopeSystem is the system as a scope's cgroups see it. To move a process, the kernel demands
// write access to an ancestor of both its cgroups, which an ordinary user lacks. systemd then does it.
type scopeSystem struct {
	system
	scope *scope
}

func (s scopeSystem) set(path, value string) error {
	err := s.system.set(path, value)
	if filepath.Base(path) != "cgroup.procs" || !errors.Is(err, fs.ErrPermission) {
		return err
	}
	pid, err := strconv.Atoi(value)
	if err != nil {
		return err
	}
	unit, subgroup := filepath.Base(s.scope.dir), strings.TrimPrefix(filepath.Dir(path), s.scope.dir)
	if err := s.scope.scopes.manager.attach(unit, subgroup, pid); err != nil {
		return fmt.Errorf("have systemd move process %d into %s: %w", pid, unit, err)
	}
	return nil
}

// systemdsTurn is how long systemd has to remove a scope's cgroup, before we try too.
const systemdsTurn = 5 * time.Second

// removeScope kills all that is left in one of our scopes, and waits for systemd to remove it.
// If the cgroup was still busy when the unit stopped, systemd does not try again, so we then remove it ourselves.
func removeScope(ctx context.Context, dir string) error {
	began := time.Now()
	ctx, cancel := context.WithTimeoutCause(ctx, managerTimeout,
		fmt.Errorf("systemd has not removed %s after %v", filepath.Base(dir), managerTimeout))
	defer cancel()
	return pollKernel(ctx, func() (bool, error) {
		if _, err := os.Lstat(dir); err != nil {
			return true, unlessGone(err)
		}
		// A cgroup that vanishes meanwhile has nothing to kill.
		var cgroups []string
		_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				killMembers(path)
				cgroups = append(cgroups, path)
			}
			return nil
		})
		if time.Since(began) >= systemdsTurn {
			for _, path := range slices.Backward(cgroups) {
				_ = os.Remove(path) // one that is still busy is tried again
			}
		}
		return false, nil
	})
}
