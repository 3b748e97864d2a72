package child

import (
	"os"
	"sync/atomic"
	"time"

	"github.com/prometheus/procfs"

	"tilemark/internal/node"
)

// descendants returns the processes that one has started, and theirs.
func descendants(pid int) (all []procfs.ProcStat) {
	processes, _ := procfs.AllProcs() // without /proc there are none to find
	children := map[int][]procfs.ProcStat{}
	for _, p := range processes {
		if stat, err := p.Stat(); err == nil {
			children[stat.PPID] = append(children[stat.PPID], stat)
		}
	}
	all = children[pid]
	delete(children, pid)
	for i := 0; i < len(all); i++ {
		all = append(all, children[all[i].PID]...)
		delete(children, all[i].PID)
	}
	return all
}

// Family returns the id of the process, and those of its descendants.
func (p *Process) Family() []int { return Family(p.PID()) }

// Family returns the id of any process, and those of its descendants.
func Family(pid int) []int {
	pids := []int{pid}
	for _, stat := range descendants(pid) {
		pids = append(pids, stat.PID)
	}
	return pids
}

// started is true once this program has had a child.
var started atomic.Bool

// Started reports whether this program has ever had a child.
func Started() bool { return started.Load() }

// Usage returns the CPU time of all our living descendants and of those that they have outlived, and their
// memory. What they share, such as a database's buffers, counts once, and files that they map do not count.
func Usage() (cpu time.Duration, memory node.Bytes) {
	if !started.Load() {
		return 0, 0
	}
	const tick = 10 * time.Millisecond
	var shared uint64
	for _, stat := range descendants(os.Getpid()) {
		cpu += time.Duration(int(stat.UTime+stat.STime)+stat.CUTime+stat.CSTime) * tick
		if process, err := procfs.NewProc(stat.PID); err == nil {
			status, _ := process.NewStatus() // one that has just ended has no memory
			memory += node.Bytes(status.RssAnon)
			shared = max(shared, status.RssShmem)
		}
	}
	return cpu, memory + node.Bytes(shared)
}
