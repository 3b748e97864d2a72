package telemetry

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"

	"tilemark/internal/record"
)

// Node returns a sampler of a process and all that it has started, and of the cgroup that holds them.
// If the node has a network of its own, that is counted too. root is "/" except in tests.
func Node(root string, pid int, ownNetwork bool, hasChildren func() bool) *Sampler {
	f := newFiles(root)
	family := &family{
		files: f, head: pid, hasChildren: hasChildren, parents: map[int]int{}, threads: map[string]*thread{},
	}
	sources := []func(*reading){cgroupOf(f, pid), family.read}
	if ownNetwork {
		sources = append(sources, network("sys/class/net/*", f))
	}
	return newSampler(f, sources...)
}

// family is a process and its descendants.
type family struct {
	*files
	head        int
	hasChildren func() bool
	// parents has every process of the machine, so that each is looked at only once.
	parents map[int]int
	members []member
	threads map[string]*thread
	// crowded is true if there are too many threads to follow.
	crowded bool
	// waited is the seconds that all the threads which have been followed have waited for a CPU.
	waited float64
	rounds int
}

type member struct{ stat, status, io string }

type thread struct {
	stat, schedstat string
	waited, runs    float64
	seen, blocked   bool
}

const (
	// Finding new processes and threads costs more than reading them, so it is done only in every so many rounds.
	lookEvery   = 5
	mostThreads = 512
	ticks       = 100 // a second, in /proc on every architecture
)

// look finds the family's present processes and threads.
func (f *family) look() {
	pids := []int{f.head}
	if f.hasChildren() {
		pids = f.descendants()
	}
	old := f.threads
	f.members, f.threads = f.members[:0], make(map[string]*thread, len(old))
	for _, pid := range pids {
		dir := "proc/" + strconv.Itoa(pid)
		f.members = append(f.members, member{dir + "/stat", dir + "/status", dir + "/io"})
		for _, id := range f.names(dir + "/task") {
			task := dir + "/task/" + id
			f.threads[task] = old[task]
			if old[task] == nil {
				// A thread that has started since the last look has done all its waiting since then.
				f.threads[task] = &thread{stat: task + "/stat", schedstat: task + "/schedstat", seen: f.rounds > 0}
			}
		}
	}
	f.crowded = len(f.threads) > mostThreads
	// The files of those that have ended would stay open.
	for task, t := range old {
		if f.threads[task] == nil {
			f.forget(t.stat)
			f.forget(t.schedstat)
		}
	}
}

// descendants returns the ids of the head and all its descendants.
func (f *family) descendants() []int {
	parents, children := make(map[int]int, len(f.parents)), map[int][]int{}
	for _, name := range f.names("proc") {
		pid, err := strconv.Atoi(name)
		if err != nil {
			continue
		}
		parent, known := f.parents[pid]
		if !known {
			text, _ := os.ReadFile(filepath.Join(f.root, "proc", name, "stat"))
			number, _ := field(afterName(text), 1)
			parent = int(number)
		}
		parents[pid] = parent
		children[parent] = append(children[parent], pid)
	}
	f.parents = parents
	pids := []int{f.head}
	for i := 0; i < len(pids); i++ {
		pids = append(pids, children[pids[i]]...)
		delete(children, pids[i])
	}
	return pids
}

// afterName returns a stat file from its third field, the state. The name before that can hold anything.
func afterName(stat []byte) []byte { return stat[bytes.LastIndexByte(stat, ')')+1:] }

func (f *family) read(r *reading) {
	if f.rounds%lookEvery == 0 {
		f.look()
	}
	f.rounds++
	ioKnown, buffers := true, 0.0
	for i, m := range f.members {
		var fields [22]float64
		stat, n := afterName(f.files.read(m.stat)), 0
		for word := range bytes.FieldsSeq(stat) {
			if n >= 9 {
				fields[n], _ = field(word, 0)
			}
			n++
			if n == len(fields) {
				break
			}
		}
		if n < len(fields) {
			continue // it has ended, and its parent has its totals
		}
		r.totals[record.MajorFaults] += fields[9] + fields[10]
		r.totals[record.BusyCPUs] += (fields[11] + fields[12] + fields[13] + fields[14]) / ticks
		own := fields[21] * float64(os.Getpagesize())
		if i > 0 { // services share their programs, which do not count, and their buffers, which count once
			status := f.files.read(m.status)
			private, _ := keyed(status, "RssAnon:")
			shared, _ := keyed(status, "RssShmem:")
			own = 1024 * (private + max(0, shared-buffers))
			buffers = max(buffers, shared)
		}
		r.levels[record.MemoryBytes] += own
		io := f.files.read(m.io)
		read, ok := keyed(io, "read_bytes:")
		written, _ := keyed(io, "write_bytes:")
		ioKnown = ioKnown && ok
		r.totals[record.DiskReadBytes] += read
		r.totals[record.DiskWriteBytes] += written
	}
	if !ioKnown {
		delete(r.totals, record.DiskReadBytes)
		delete(r.totals, record.DiskWriteBytes)
	}
	if !f.crowded && len(f.threads) > 0 {
		r.levels[record.Blocked] = 0
		f.readThreads(r)
	}
}

func (f *family) readThreads(r *reading) {
	for _, t := range f.threads {
		text := f.files.read(t.schedstat)
		waited, scheduled := field(text, 1)
		runs, _ := field(text, 2)
		if scheduled && t.seen {
			f.waited += max(0, waited-t.waited) / 1e9
		}
		// A thread that has not run since it was found asleep is asleep still.
		if !scheduled || !t.seen || runs != t.runs || t.blocked {
			stat := afterName(f.files.read(t.stat))
			t.blocked = bytes.HasPrefix(stat, []byte(" D"))
		}
		t.waited, t.runs = waited, runs
		t.seen = true
		if scheduled {
			r.totals[record.WaitingThreads] = f.waited
		}
		if t.blocked {
			r.levels[record.Blocked] = 1
		}
	}
}
