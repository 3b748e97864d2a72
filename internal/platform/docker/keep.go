package docker

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
	"k8s.io/utils/cpuset"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/placement"
)

// The keeper has limits only so that it can read them back. The quota is in microseconds.
const (
	keeperQuota  = 90_000
	keeperMemory = int64(256 * node.MiB)
)

// limits is whether an engine holds containers to their CPUs and memory.
type limits string

const (
	limitsHeld    limits = "held"
	limitsIgnored limits = "ignored"
	// limitsHidden is for a container that sees no cgroups.
	limitsHidden limits = "hidden"
)

// Keep is the program of the container that stands for a run's lease. It prints what it can
// see of its host, and returns when its input ends or has been silent for a lease's term.
func Keep(in io.Reader, out io.Writer) error {
	reported, err := readFacts()
	if err != nil {
		return err
	}
	if err := json.NewEncoder(out).Encode(reported); err != nil {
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

func readFacts() (reported facts, err error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return reported, err
	}
	self, err := proc.Self()
	if err != nil {
		return reported, err
	}
	var disk unix.Statfs_t
	var descriptors unix.Rlimit
	status, statusErr := self.NewStatus()
	memory, memoryErr := proc.Meminfo()
	diskErr := unix.Statfs(dataFolder, &disk)
	descriptorsErr := unix.Getrlimit(unix.RLIMIT_NOFILE, &descriptors)
	if err := errors.Join(statusErr, memoryErr, diskErr, descriptorsErr); err != nil {
		return reported, err
	}
	var cpus []int
	for _, cpu := range status.CpusAllowedList {
		cpus = append(cpus, int(cpu))
	}
	reported.Topology = placement.Read(os.DirFS("/sys"), cpuset.New(cpus...))
	reported.Boot = bootID()
	reported.Limits = readLimits(os.DirFS("/"))
	reported.Room.CPUs = len(cpus)
	reported.Room.Memory = node.Bytes(*memory.MemAvailableBytes)
	reported.Room.Disk = node.Bytes(disk.Bavail) * node.Bytes(disk.Bsize)
	reported.Tracked = platform.ReadTracking("/proc").Max
	reported.Descriptors = int(min(descriptors.Max, 1<<30)) - 1
	reported.Host.CPUModel = platform.CPUModel("/proc")
	return reported, nil
}

// bootID returns "" on a system that has none.
func bootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
}

// readLimits looks for the keeper's own limits in its cgroups, of either version, under a root folder.
func readLimits(root fs.FS) limits {
	const cgroups = "sys/fs/cgroup"
	if entries, _ := fs.ReadDir(root, cgroups); len(entries) == 0 {
		return limitsHidden
	}
	// Its cgroup is at the top, unless it shares the host's cgroup namespace.
	own := cgroups
	membership, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(membership)) {
		if folder, unified := strings.CutPrefix(strings.TrimSpace(line), "0::"); unified {
			own = path.Join(cgroups, folder)
		}
	}
	holds := func(limit int64, files ...string) bool {
		for _, file := range files {
			text, _ := fs.ReadFile(root, file) // most of them belong to the other version
			first, _, _ := strings.Cut(strings.TrimSpace(string(text)), " ")
			if first == strconv.FormatInt(limit, 10) {
				return true
			}
		}
		return false
	}
	cpu := holds(keeperQuota, own+"/cpu.max", cgroups+"/cpu.max",
		cgroups+"/cpu/cpu.cfs_quota_us", cgroups+"/cpu,cpuacct/cpu.cfs_quota_us")
	memory := holds(keeperMemory, own+"/memory.max", cgroups+"/memory.max", cgroups+"/memory/memory.limit_in_bytes")
	if cpu && memory {
		return limitsHeld
	}
	return limitsIgnored
}
