package telemetry

import (
	"bytes"
	"maps"
	"strconv"
	"strings"
)

// process is one line of a host's process table.
type process struct {
	pid, parent, group, session int
	name                        string
	// started tells it from an earlier process of the same number.
	started float64
	// own and reaped are the CPU-seconds of its threads, and of the children that it has waited for.
	own, reaped float64
	// unclaimed is the counted CPU-seconds of descendants that have just ended, and that no ancestor shows yet.
	// A table is not read in one instant, so they may turn up in the next.
	unclaimed float64
	// cpu is the one that it last ran on.
	cpu             int
	running, kernel bool
	owner           owner
}

func (p *process) dir() string { return "proc/" + strconv.Itoa(p.pid) }

// parseStat reads the stat file of a process or a thread. It returns nil for one that has ended.
func parseStat(stat []byte) *process {
	const kernelThread = 0x00200000 // PF_KTHREAD
	open, shut := bytes.IndexByte(stat, '('), bytes.LastIndexByte(stat, ')')
	if open < 0 || shut < open {
		return nil
	}
	words := bytes.Fields(stat[shut+1:])
	if len(words) < 37 {
		return nil
	}
	// proc(5) counts the fields from 1, and the state is its third.
	number := func(n int) float64 {
		value, _ := field(words[n-3], 0)
		return value
	}
	pid, _ := field(stat[:open], 0)
	return &process{
		pid: int(pid), parent: int(number(4)), group: int(number(5)), session: int(number(6)),
		name:    strings.ToValidUTF8(string(stat[open+1:shut]), "?"),
		started: number(22),
		own:     (number(14) + number(15)) / ticks,
		reaped:  (number(16) + number(17)) / ticks,
		cpu:     int(number(39)),
		running: words[0][0] == 'R',
		kernel:  int64(number(9))&kernelThread != 0,
	}
}

// processTable holds every process that can be seen, by its number.
type processTable map[int]*process

// readProcesses keeps the owners that the last table knew. It does not read a kernel thread again.
func readProcesses(f *files, last processTable) processTable {
	table := make(processTable, len(last))
	for _, name := range f.names("proc") {
		pid, err := strconv.Atoi(name)
		if err != nil {
			continue
		}
		before := last[pid]
		if before != nil && before.kernel {
			table[pid] = before
			continue
		}
		p := parseStat(f.readOnce("proc/" + name + "/stat"))
		if p == nil {
			continue
		}
		if before != nil && before.started == p.started {
			p.owner = before.owner
		}
		table[pid] = p
	}
	return table
}

// same returns the table's line for a process of another table, or nil if it has none.
func (t processTable) same(p *process) *process {
	if found := t[p.pid]; found != nil && found.started == p.started {
		return found
	}
	return nil
}

// spent is the CPU-seconds that a process used between two tables, and those of its children that ended in that time.
type spent struct{ own, reaped float64 }

// since returns what each process that did any work has spent since an earlier table.
func (t processTable) since(last processTable) map[*process]spent {
	all := make(map[*process]spent, len(t))
	for _, p := range t {
		all[p] = spent{p.own, p.reaped}
		if before := last.same(p); before != nil {
			all[p] = spent{p.own - before.own, p.reaped - before.reaped}
		}
	}
	// When a child is reaped, all its time moves to an ancestor, and the part that the last table showed is already
	// counted. The ancestor is its parent or, for an orphan, one further up, such as init.
	discount := func(seconds float64, ancestors []*process) (left float64) {
		for _, p := range ancestors {
			s := all[p]
			part := min(seconds, s.reaped)
			all[p] = spent{s.own, s.reaped - part}
			seconds -= part
		}
		return seconds
	}
	for _, p := range last {
		if p.unclaimed > 0 {
			discount(p.unclaimed, t.survivors(last, p))
		}
		if t.same(p) != nil {
			continue
		}
		if ancestors := t.survivors(last, p); len(ancestors) > 0 {
			ancestors[0].unclaimed += discount(p.own+p.reaped, ancestors)
		}
	}
	maps.DeleteFunc(all, func(_ *process, s spent) bool { return s.own+s.reaped <= 0 })
	return all
}

// survivors returns the table's lines for a process of an earlier table and its ancestors there, the nearest first.
func (t processTable) survivors(last processTable, p *process) (lines []*process) {
	for hops := 0; p != nil && hops <= len(last); hops++ {
		if found := t.same(p); found != nil {
			lines = append(lines, found)
		}
		p = last[p.parent]
	}
	return lines
}

// threads returns the folders of a process's threads.
func (f *files) threads(p *process) []string {
	dirs := f.names(p.dir() + "/task")
	for i, id := range dirs {
		dirs[i] = p.dir() + "/task/" + id
	}
	return dirs
}
