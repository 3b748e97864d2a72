package telemetry

import (
	"context"
	"os"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"tilemark/internal/record"
)

// ProcessView names a boot and a namespace of process ids. Processes with the same one see the same processes.
// It is empty where there is no /proc.
func ProcessView() string {
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	pids, linkErr := os.Readlink("/proc/self/ns/pid")
	if err != nil || linkErr != nil {
		return ""
	}
	return strings.TrimSpace(string(boot)) + " " + pids
}

// SeesHost reports whether an agent can see its host's processes.
// An agent in a container of its own cannot: it is the first process there, or a child of the first.
func SeesHost() bool { return os.Getppid() > 1 }

// Watch samples this host's other programs from the start of a step's ramp until ctx ends, and once more then.
// It does so every second or, on a host with very many processes, as often as a hundredth of a CPU allows.
func (w *Watcher) Watch(ctx context.Context, host string, ramp time.Time, keep func(record.Counters)) {
	const (
		restPerWork = 100
		longestRest = 10 * time.Second
		// shortest is the least time over which the kernel's ticks say anything.
		shortest = time.Second / 4
	)
	next := time.NewTimer(time.Until(ramp))
	defer next.Stop()
	for over := false; !over; {
		select {
		case <-next.C:
		case <-ctx.Done():
			over = true
		}
		now := time.Now()
		if over && now.Sub(w.at) < shortest {
			return
		}
		var counters record.Counters
		var sampled bool
		cost := cpuTimeOf(func() { counters, sampled = w.Sample(now) })
		if sampled {
			counters.Name = host
			counters.Ended = float64(now.Sub(ramp).Milliseconds()) / 1000
			keep(counters)
		}
		next.Reset(time.Until(now.Add(min(max(time.Second, restPerWork*cost), longestRest))))
	}
}

// cpuTimeOf returns the CPU time that a function takes, without any time for which it is kept waiting.
func cpuTimeOf(work func()) time.Duration {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var before, after unix.Timespec
	// Without the clock the work counts as free, and is done every second.
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &before)
	work()
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &after)
	return time.Duration(after.Nano() - before.Nano())
}

// ServiceTimes returns the CPU time so far of each process that has been taken for a part of the user's service,
// by its number. It may be called during Watch.
func (w *Watcher) ServiceTimes() map[int]time.Duration {
	times := map[int]time.Duration{}
	pids := w.servicePIDs.Load()
	if pids == nil {
		return times
	}
	for _, pid := range *pids {
		// This is the clock that clock_getcpuclockid gives. Unlike the ticks in /proc, it is exact.
		const scheduled = 2
		var used unix.Timespec
		if unix.ClockGettime(int32(^pid<<3|scheduled), &used) == nil {
			times[pid] = time.Duration(used.Nano())
		}
	}
	return times
}

func (w *Watcher) noteService() {
	var pids []int
	for _, p := range w.table {
		if p.owner == service {
			pids = append(pids, p.pid)
		}
	}
	w.servicePIDs.Store(&pids)
}
