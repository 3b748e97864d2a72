package telemetry

import (
	"bytes"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/prometheus/procfs"
	"github.com/prometheus/procfs/blockdevice"

	"tilemark/internal/record"
)

// Kernel returns a sampler of a whole host or guest.
// It counts links only if it can see them, which in a container it cannot.
func Kernel(root string) *Sampler {
	f := newFiles(root)
	pressure := func(r *reading) {
		for counter, resource := range pressures {
			r.total(counter, f.read("proc/pressure/"+resource), "total=", 1e-6)
		}
	}
	return newSampler(f,
		processors(root), cores(f), memory(root), disks(root, f), network("sys/class/net/*/device", f), tracking(f),
		speeds(f), pressure)
}

// cores counts the cores, as the number of different lists of sibling threads.
func cores(f *files) func(*reading) {
	lists := map[string]bool{}
	for _, name := range f.list("sys/devices/system/cpu/cpu[0-9]*/topology/thread_siblings_list") {
		lists[string(f.readOnce(name))] = true
	}
	return func(r *reading) {
		if len(lists) > 0 {
			r.levels[record.AllCores] = float64(len(lists))
		}
	}
}

// tracking watches the table of tracked connections. The kernel evicts entries from one that is full, so its count
// stays just under its size.
func tracking(f *files) func(*reading) {
	const full = 0.98
	return func(r *reading) {
		count, _ := field(f.read("proc/sys/net/netfilter/nf_conntrack_count"), 0)
		size, _ := field(f.read("proc/sys/net/netfilter/nf_conntrack_max"), 0)
		switch {
		case count == 0 || size == 0:
		case count >= full*size:
			r.levels[record.TrackingFull] = 1
		default:
			r.levels[record.TrackingFull] = 0
		}
	}
}

func processors(root string) func(*reading) {
	proc, missing := procfs.NewFS(filepath.Join(root, "proc"))
	return func(r *reading) {
		if missing != nil {
			return
		}
		if stat, err := proc.Stat(); err == nil {
			cpu := stat.CPUTotal // its user time includes that of guests
			r.totals[record.BusyCPUs] = cpu.User + cpu.Nice + cpu.System + cpu.IRQ + cpu.SoftIRQ
			r.totals[record.StolenCPUs] = cpu.Steal
			r.levels[record.AllCPUs] = float64(len(stat.CPU))
		}
		if stat, err := proc.Schedstat(); err == nil {
			for _, cpu := range stat.CPUs {
				r.totals[record.WaitingThreads] += float64(cpu.WaitingNanoseconds) / 1e9
			}
		}
	}
}

// meminfoKeys gives, for each counter of memory in use, the keys of its total and its free part in /proc/meminfo.
var meminfoKeys = map[record.Counter][2]string{
	record.MemoryBytes: {"MemTotal:", "MemAvailable:"},
	record.SwapBytes:   {"SwapTotal:", "SwapFree:"},
}

func memory(root string) func(*reading) {
	return func(r *reading) {
		info, _ := os.ReadFile(filepath.Join(root, "proc/meminfo")) // what is not there is not counted
		for counter, keys := range meminfoKeys {
			all, known := keyed(info, keys[0])
			if free, ok := keyed(info, keys[1]); known && ok {
				r.levels[counter] = (all - free) * 1024
			}
		}
		stat, _ := os.ReadFile(filepath.Join(root, "proc/vmstat"))
		r.total(record.SwapInBytes, stat, "pswpin ", float64(os.Getpagesize()))
		r.total(record.SwapOutBytes, stat, "pswpout ", float64(os.Getpagesize()))
		r.total(record.MajorFaults, stat, "pgmajfault ", 1)
	}
}

// having returns the names of the folders in which a pattern's matches lie, or of the matches themselves.
func having(f *files, pattern string) (names []string) {
	for _, match := range f.list(pattern) {
		if path.Base(pattern) != "*" {
			match = path.Dir(match)
		}
		names = append(names, path.Base(match))
	}
	return names
}

// disks counts only real devices, since partitions and volumes would count their requests again.
func disks(root string, f *files) func(*reading) {
	const sector = 512
	devices := having(f, "sys/block/*/device")
	system, missing := blockdevice.NewFS(filepath.Join(root, "proc"), filepath.Join(root, "sys"))
	return func(r *reading) {
		if missing != nil {
			return
		}
		all, _ := system.ProcDiskstats() // what is not there is not counted
		for _, disk := range all {
			if !slices.Contains(devices, disk.DeviceName) {
				continue
			}
			r.totals[record.DiskReads] += float64(disk.ReadIOs)
			r.totals[record.DiskWrites] += float64(disk.WriteIOs)
			r.totals[record.DiskReadBytes] += float64(disk.ReadSectors * sector)
			r.totals[record.DiskWriteBytes] += float64(disk.WriteSectors * sector)
			readMillis := r.shares[record.ReadMillis][0] + float64(disk.ReadTicks)
			writeMillis := r.shares[record.WriteMillis][0] + float64(disk.WriteTicks)
			r.shares[record.ReadMillis] = [2]float64{readMillis, r.totals[record.DiskReads]}
			r.shares[record.WriteMillis] = [2]float64{writeMillis, r.totals[record.DiskWrites]}
		}
	}
}

// network counts the links that a pattern finds, but for loopback.
func network(pattern string, f *files) func(*reading) {
	type link struct {
		files [2]string
		// speed is in bytes a second, or 0.
		speed float64
	}
	var links []link
	for _, name := range having(f, pattern) {
		dir := "sys/class/net/" + name
		text, _ := os.ReadFile(filepath.Join(f.root, dir, "speed")) // a link that is down has none
		megabits, _ := field(text, 0)
		if path.Base(pattern) == "*" {
			megabits = 0 // a virtual link's is made up
		}
		if name != "lo" {
			links = append(links, link{
				files: [2]string{dir + "/statistics/rx_bytes", dir + "/statistics/tx_bytes"},
				speed: max(0, megabits) * 1e6 / 8,
			})
		}
	}
	return func(r *reading) {
		for _, l := range links {
			for way, counter := range []record.Counter{record.ReceivedBytes, record.SentBytes} {
				carried, ok := field(f.read(l.files[way]), 0)
				if ok {
					r.totals[counter] += carried
				}
				if l.speed > 0 {
					r.links = append(r.links, carried/l.speed)
				}
			}
		}
	}
}

// mostCPUs is how many CPUs are sampled to stand for all, since each has a file for every C-state.
const mostCPUs = 16

// speeds gives the mean frequency, and the share of the time in each C-state.
func speeds(f *files) func(*reading) {
	var frequencies []string
	states := map[record.Counter][]string{}
	cpus := f.list("sys/devices/system/cpu/cpu[0-9]*")
	for i := range min(len(cpus), mostCPUs) {
		cpu := cpus[i*len(cpus)/min(len(cpus), mostCPUs)]
		frequencies = append(frequencies, f.list(cpu+"/cpufreq/scaling_cur_freq")...)
		for _, state := range f.list(cpu + "/cpuidle/state*") {
			name, _ := os.ReadFile(filepath.Join(f.root, state, "name"))
			counter := record.Residency + record.Counter(bytes.TrimSpace(name))
			states[counter] = append(states[counter], state+"/time")
		}
	}
	mean := func(paths []string) (sum float64, ok bool) {
		for _, name := range paths {
			value, ok := field(f.read(name), 0)
			if !ok {
				return 0, false
			}
			sum += value / float64(len(paths))
		}
		return sum, len(paths) > 0
	}
	return func(r *reading) {
		if kilohertz, ok := mean(frequencies); ok {
			r.levels[record.Frequency] = 1e3 * kilohertz
		}
		for counter, paths := range states {
			if microseconds, ok := mean(paths); ok {
				r.totals[counter] = microseconds / 1e6
			}
		}
	}
}
