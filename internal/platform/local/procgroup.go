//go:build linux

package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"tilemark/internal/platform"
)

// killTimeout is how long a killed process may take to go.
const killTimeout = 5 * time.Second

// await polls for something that the kernel gives no notice of, for as long as a killed process may take to go.
func await(ctx context.Context, done func() bool) error {
	ctx, cancel := context.WithTimeoutCause(ctx, killTimeout, fmt.Errorf("still there after %v", killTimeout))
	defer cancel()
	return pollKernel(ctx, func() (bool, error) { return done(), nil })
}

// pollKernel calls done until it says so or fails. If ctx ends first, it returns the cause of that.
func pollKernel(ctx context.Context, done func() (bool, error)) error {
	err := platform.PollWith(ctx, platform.Backoff(time.Millisecond, 50*time.Millisecond), done)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// processGroup is an agent and what it has started. Its number is the agent's process id.
type processGroup int

// exists is false for numbers that kill(2) would take to mean other processes.
func (g processGroup) exists() bool {
	return g > 1 && g < 1<<30 && unix.Kill(-int(g), 0) == nil
}

// members returns the processes of the group that have not ended.
func (g processGroup) members() []int {
	if !g.exists() {
		return nil
	}
	processes, _ := procfs.AllProcs()
	var pids []int
	for _, process := range processes {
		if group, err := unix.Getpgid(process.PID); err != nil || group != int(g) {
			continue
		}
		if stat, err := process.Stat(); err == nil && (stat.State != "Z" || stat.NumThreads > 1) {
			pids = append(pids, process.PID)
		}
	}
	return pids
}

// belongsTo reports whether the group is that of the node in a folder. A process id
// may have been reused, so the proof is a member whose standard error is that node's log.
func (g processGroup) belongsTo(nodeFolder string) bool {
	log, err := os.Lstat(filepath.Join(nodeFolder, logFile))
	if err != nil || !log.Mode().IsRegular() || canonical(nodeFolder) != nodeFolder || !g.exists() {
		return false
	}
	if stat, ok := log.Sys().(*syscall.Stat_t); !ok || stat.Nlink != 1 {
		return false
	}
	logsThere := func(pid int) bool {
		stderr, err := os.Stat("/proc/" + strconv.Itoa(pid) + "/fd/2")
		return err == nil && os.SameFile(stderr, log)
	}
	return logsThere(int(g)) || slices.ContainsFunc(g.members(), logsThere)
}

func (g processGroup) kill() error {
	if err := unix.Kill(-int(g), unix.SIGKILL); err != nil && !errors.Is(err, unix.ESRCH) {
		return fmt.Errorf("kill process group %d: %w", g, err)
	}
	return nil
}

func (g processGroup) awaitEnd(ctx context.Context) error {
	if err := await(ctx, func() bool { return len(g.members()) == 0 }); err != nil {
		return fmt.Errorf("wait for process group %d to end: %w", g, err)
	}
	return nil
}

// confine moves every thread of some processes to a share's CPUs and priority. A thread that
// starts meanwhile may inherit the old ones, so it goes on until it meets no new thread.
func confine(pids []int, s share) error {
	mask, nice := maskOf(s.CPUs), yieldingNice()
	seen := map[int]bool{}
	for before := -1; before != len(seen); {
		before = len(seen)
		for _, pid := range pids {
			threads, _ := procfs.AllThreads(pid) // a process that has ended has none
			for _, thread := range threads {
				if seen[thread.PID] {
					continue
				}
				seen[thread.PID] = true
				if err := confineThread(thread.PID, mask, s.yields, nice); err != nil && !errors.Is(err, unix.ESRCH) {
					return err
				}
			}
		}
	}
	return nil
}

func confineThread(thread int, mask *unix.CPUSet, yields bool, nice int) error {
	if err := unix.SchedSetaffinity(thread, mask); err != nil {
		return fmt.Errorf("set the CPU affinity: %w", err)
	}
	if yields && niceOf(thread) < nice {
		if err := unix.Setpriority(unix.PRIO_PROCESS, thread, nice); err != nil {
			return fmt.Errorf("lower the priority: %w", err)
		}
	}
	return nil
}

// yieldingNice is the nice value of a node that gives way to the drivers, which have ours.
func yieldingNice() int { return min(niceOf(os.Getpid())+10, 19) }

func niceOf(thread int) int {
	priority, err := unix.Getpriority(unix.PRIO_PROCESS, thread)
	if err != nil {
		return 0
	}
	return 20 - priority
}
