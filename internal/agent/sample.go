package agent

import (
	"context"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"tilemark/internal/node"
	"tilemark/internal/support/child"
)

func (a *agent) sample(context.Context, none) (Sample, error) {
	sample := Sample{Uptime: time.Since(a.startedAt), DataInMemory: a.dataInMemory}
	var clock unix.Timespec
	if unix.ClockGettime(unix.CLOCK_MONOTONIC, &clock) == nil {
		sample.KernelUptime = time.Duration(clock.Nano())
	}
	sample.CPU, sample.Memory = child.Usage()
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		if err := syscall.Getrusage(who, &usage); err != nil {
			return Sample{}, err
		}
		sample.CPU += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	// Reading /proc takes a descriptor. If none is free, the sample goes without, since its clock is still needed.
	if self, err := procfs.Self(); err == nil {
		if stat, err := self.Stat(); err == nil {
			sample.Memory += node.Bytes(stat.ResidentMemory())
		}
	}
	sample.Waited = waited()
	sample.Busy = busy()
	sample.Boot = boot()
	return sample, nil
}

func waited() *time.Duration {
	threads, err := procfs.AllThreads(os.Getpid())
	if err != nil {
		return nil
	}
	var sum time.Duration
	for _, thread := range threads {
		stat, err := thread.Schedstat()
		if err != nil {
			return nil
		}
		sum += time.Duration(stat.WaitingNanoseconds)
	}
	return &sum
}

func busy() *time.Duration {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return nil
	}
	stat, err := proc.Stat()
	if err != nil {
		return nil
	}
	cpu := stat.CPUTotal // its user time includes that of guests
	return new(time.Duration((cpu.User + cpu.Nice + cpu.System + cpu.IRQ + cpu.SoftIRQ) * float64(time.Second)))
}

var boot = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return string(id[:min(len(id), 8)])
})
