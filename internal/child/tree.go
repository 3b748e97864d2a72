package child

import "github.com/prometheus/procfs"

// Descendants returns the processes that one has started, and theirs.
func Descendants(pid int) (all []int) {
	processes, _ := procfs.AllProcs() // without /proc there are none to find
	children := map[int][]int{}
	for _, p := range processes {
		if stat, err := p.Stat(); err == nil {
			children[stat.PPID] = append(children[stat.PPID], p.PID)
		}
	}
	all = children[pid]
	for i := 0; i < len(all); i++ {
		all = append(all, children[all[i]]...)
		delete(children, all[i])
	}
	return all
}
