package docker

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

// Keep is the program of the container that stands for a run's lease. It prints what it can
// see of its host, and returns when its input ends or has been silent for a lease's term.
func Keep(in io.Reader, out io.Writer) error {
	seen, err := look()
	if err != nil {
		return err
	}
	if err := json.NewEncoder(out).Encode(seen); err != nil {
		return err
	}
	ended := make(chan struct{}, 2)
	lapse := time.AfterFunc(platform.LeaseTerm, func() { ended <- struct{}{} })
	go func() {
		for lines := bufio.NewScanner(in); lines.Scan(); {
			lapse.Reset(platform.LeaseTerm)
		}
		ended <- struct{}{}
	}()
	<-ended
	return nil
}

func look() (seen facts, err error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return seen, err
	}
	self, err := proc.Self()
	if err != nil {
		return seen, err
	}
	var disk unix.Statfs_t
	var descriptors unix.Rlimit
	status, statusErr := self.NewStatus()
	memory, memoryErr := proc.Meminfo()
	if err := errors.Join(statusErr, memoryErr, unix.Statfs("/", &disk), unix.Getrlimit(unix.RLIMIT_NOFILE, &descriptors)); err != nil {
		return seen, err
	}
	for _, cpu := range status.CpusAllowedList {
		seen.Room.CPUs = append(seen.Room.CPUs, int(cpu))
	}
	seen.Room.CPUs = platform.ByCore(seen.Room.CPUs, platform.CoresIn("/sys/devices/system/cpu"))
	seen.Room.Memory, seen.Room.Disk = node.Bytes(*memory.MemAvailableBytes), node.Bytes(disk.Bavail)*node.Bytes(disk.Bsize)
	seen.Descriptors = int(min(descriptors.Max, 1<<30)) - 1
	seen.Host.CPUModel = platform.CPUModel("/proc")
	return seen, nil
}
