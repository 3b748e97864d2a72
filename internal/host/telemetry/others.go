package telemetry

import (
	"bytes"
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/prometheus/procfs"
	"k8s.io/utils/cpuset"

	"tilemark/internal/record"
)

// Watcher measures what the other programs on a host use of its CPUs, and how much of that they take from a run.
// Others take nothing by using CPUs that would have been idle, or cores that the run's processes may not use.
type Watcher struct {
	scope Scope
	files *files
	self  int

	at    time.Time
	table processTable
	// idle holds each CPU's idle seconds.
	idle map[int]float64
	// siblings holds the threads of each CPU's core, as far as they have been needed.
	siblings map[int]cpuset.CPUSet
	// threads holds the counts of the run's threads, by their folders, as they were read at threadsAt.
	threads   map[string]threadTimes
	threadsAt time.Time
	// servicePIDs holds the processes of the user's service at the last sample.
	servicePIDs atomic.Pointer[[]int]
}

// threadTimes is the seconds that a thread has run, and has been ready to run without a CPU.
type threadTimes struct{ ran, waited float64 }

// NewWatcher returns a Watcher that runs in the process self. root is "/" except in tests.
func NewWatcher(root string, self int, scope Scope) *Watcher {
	return &Watcher{scope: scope, files: newFiles(root), self: self, siblings: map[int]cpuset.CPUSet{}}
}

const (
	// negligible is the CPU use of other programs below which they cannot matter, and so no thread is read.
	negligible = 0.02
	// namedPrograms is how many of the busiest a sample names.
	namedPrograms = 5
)

// Sample returns the counters since the last call, without their name and end. There are none
// at the first call, or if the waiting of the run's nodes and drivers cannot be seen on this host.
func (w *Watcher) Sample(now time.Time) (_ record.Counters, ok bool) {
	last, lastIdle, seconds := w.table, w.idle, now.Sub(w.at).Seconds()
	w.at = now
	w.table = readProcesses(w.files, last)
	w.idle = w.readIdle()
	census := newCensus(w.scope, w.files, w.table, w.self)
	working := w.table.since(last)
	serving := map[string]float64{}
	for p, s := range working {
		owner := census.ownerOf(p)
		if owner == service {
			serving[p.name] += (s.own + s.reaped) / seconds
		}
		if owner != other {
			delete(working, p)
		}
	}
	w.noteService()
	if last == nil {
		w.demands(now)
		return record.Counters{}, false
	}
	if seconds <= 0 || !w.seesTheRunWait() {
		return record.Counters{}, false
	}

	var busy float64
	programs := map[string]float64{}
	for p, s := range working {
		cpus := (s.own + s.reaped) / seconds
		programs[p.name] += cpus
		busy += cpus
	}
	var lost loss
	if busy >= negligible {
		located := w.locate(working)
		demands := w.demands(now)
		w.addSlowdown(demands, located, seconds)
		lost = lossOf(demands, w.crowding(located, lastIdle, seconds))
	}
	values := map[record.Counter]float64{
		record.BusyCPUs:   record.Round(busy),
		record.TakenCPUs:  record.Round(lost.cpus),
		record.TakenShare: record.Round(lost.share),
	}
	if w.scope.UserService {
		values[record.TakenFromService] = record.Round(lost.service)
	}
	return record.Counters{
		Kind: record.OfOthers, Seconds: record.Round(seconds), Values: values,
		Programs: busiest(programs), Service: busiest(serving),
	}, true
}

// seesTheRunWait reports whether the run has a process here, and the kernel counts how long its threads wait for a CPU.
func (w *Watcher) seesTheRunWait() bool {
	for _, p := range w.table {
		if p.owner != ofRun {
			continue
		}
		mainThread := p.dir() + "/task/" + strconv.Itoa(p.pid)
		if _, counted := field(w.files.readOnce(mainThread+"/schedstat"), 1); counted {
			return true
		}
	}
	return false
}

func (w *Watcher) readIdle() map[int]float64 {
	idle := map[int]float64{}
	proc, err := procfs.NewFS(filepath.Join(w.files.root, "proc"))
	if err != nil {
		return idle
	}
	stat, _ := proc.Stat() // without it, no CPU is known to have been idle
	for cpu, times := range stat.CPU {
		idle[int(cpu)] = times.Idle + times.Iowait
	}
	return idle
}

// crowding returns how much of each CPU others kept from the run: their work there, less the idle time
// that the run could have had. Their priority does not matter, since even the lowest delays a thread that wakes,
// and so slows a closed loop of users.
func (w *Watcher) crowding(located, lastIdle map[int]float64, seconds float64) map[int]float64 {
	crowding := maps.Clone(located)
	for cpu, idle := range w.idle {
		crowding[cpu] = (crowding[cpu] - (idle - lastIdle[cpu])) / seconds
	}
	return crowding
}

// locate returns the seconds that others spent on each CPU. The kernel does not count those, so a process's
// seconds are put where its threads are running now, or else where it last ran. Those of its children that have
// ended are put where any other programs are running.
func (w *Watcher) locate(working map[*process]spent) map[int]float64 {
	seconds := map[int]float64{}
	spread := func(amount float64, p *process, cpus []int) {
		if len(cpus) == 0 {
			cpus = []int{p.cpu}
		}
		for _, cpu := range cpus {
			seconds[cpu] += amount / float64(len(cpus))
		}
	}
	var anywhere []int
	for p, s := range working {
		var own []int
		for _, dir := range w.files.threads(p) {
			if thread := parseStat(w.files.readOnce(dir + "/stat")); thread != nil && thread.running {
				own = append(own, thread.cpu)
			}
		}
		spread(s.own, p, own)
		anywhere = append(anywhere, own...)
	}
	for p, s := range working {
		spread(s.reaped, p, anywhere)
	}
	return seconds
}

// demand is how many CPUs some threads used and waited for.
type demand struct {
	ran, waited float64
	// slowed is the part of the running that others on sibling threads made necessary.
	slowed float64
	// serviceWaited is the part of the waiting that was the user's service's.
	serviceWaited float64
}

// demands returns how many CPUs the threads under test have used and waited for since the last call.
// Those that may use the same CPUs are summed, under the list of those.
func (w *Watcher) demands(now time.Time) map[string]demand {
	last, seconds := w.threads, now.Sub(w.threadsAt).Seconds()
	w.threads = make(map[string]threadTimes, len(last))
	w.threadsAt = now
	demands := map[string]demand{}
	for _, p := range w.table {
		if p.owner != ofRun && p.owner != service {
			continue
		}
		for _, dir := range w.files.threads(p) {
			text := w.files.readOnce(dir + "/schedstat")
			ran, _ := field(text, 0)
			waited, _ := field(text, 1)
			times := threadTimes{ran / 1e9, waited / 1e9}
			w.threads[dir] = times
			if last == nil || times == last[dir] {
				continue
			}
			allowed := w.allowedCPUs(dir)
			own := threadTimes{
				ran:    max(0, times.ran-last[dir].ran) / seconds,
				waited: max(0, times.waited-last[dir].waited) / seconds,
			}
			sum := demands[allowed]
			sum.ran += own.ran
			sum.waited += own.waited
			if p.owner == service {
				sum.serviceWaited += own.waited
			}
			demands[allowed] = sum
		}
	}
	return demands
}

func (w *Watcher) allowedCPUs(thread string) string {
	_, rest, _ := bytes.Cut(w.files.readOnce(thread+"/status"), []byte("Cpus_allowed_list:"))
	list, _, _ := bytes.Cut(rest, []byte("\n"))
	return string(bytes.TrimSpace(list))
}

// loss is the CPUs that others took from the threads that they held up most, and that as a share of what those wanted.
// service is the CPUs that they took from the user's own.
type loss struct{ cpus, share, service float64 }

// lossOf allows for threads that wait for each other: no more was taken than others kept from them on their CPUs.
func lossOf(demands map[string]demand, crowding map[int]float64) (worst loss) {
	for list, d := range demands {
		allowed, _ := cpuset.Parse(list) // a thread that has just ended has no list, and so no CPUs
		var kept float64
		for _, cpu := range allowed.UnsortedList() {
			kept += crowding[cpu]
		}
		delayed := max(0, min(kept, d.waited))
		lost := delayed + d.slowed
		if lost == 0 {
			continue
		}
		if share := lost / (delayed + d.ran); lost*share > worst.cpus*worst.share {
			worst.cpus, worst.share = lost, share
		}
		worst.service = max(worst.service, min(delayed, d.serviceWaited))
	}
	return worst
}

func busiest(programs map[string]float64) map[string]float64 {
	names := slices.SortedFunc(maps.Keys(programs), func(a, b string) int {
		return cmp.Compare(programs[b], programs[a])
	})
	kept := map[string]float64{}
	for _, name := range names[:min(len(names), namedPrograms)] {
		kept[name] = record.Round(programs[name])
	}
	return kept
}
