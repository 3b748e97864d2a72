package record

import "math"

// Counter names something that is counted every second. Each is a mean over the time counted.
type Counter string

// The counters.
const (
	// BusyCPUs and StolenCPUs are out of AllCPUs, where that is known.
	BusyCPUs   Counter = "cpus"
	StolenCPUs Counter = "steal"
	AllCPUs    Counter = "all_cpus"
	// AllCores is how many cores those are threads of.
	AllCores Counter = "all_cores"
	// ReadyCPUs is how many of a VM's were ready to run, and were not run by their host.
	ReadyCPUs Counter = "cpu_ready"
	// WaitingThreads is how many threads were ready to run, but had no CPU.
	WaitingThreads Counter = "waiting"
	// Blocked is 1 when any thread is waiting for a disk.
	Blocked Counter = "blocked"
	// Throttled is the share of periods in which a CPU quota ran out.
	Throttled Counter = "throttled"
	// A pressure is the share of the time in which some thread was held up for want of the resource.
	CPUPressure    Counter = "cpu_pressure"
	MemoryPressure Counter = "memory_pressure"
	DiskPressure   Counter = "disk_pressure"
	Frequency      Counter = "frequency_hz"
	// Residency starts the name of the share of the time that CPUs spent in a C-state.
	Residency Counter = "residency_"

	MemoryBytes Counter = "memory_bytes"
	// PeakMemory is only among a step's counters: the highest MemoryBytes in its window.
	PeakMemory   Counter = "peak_memory_bytes"
	SwapBytes    Counter = "swap_bytes"
	SwapInBytes  Counter = "swap_in_bytes_per_second"
	SwapOutBytes Counter = "swap_out_bytes_per_second"
	MajorFaults  Counter = "major_faults_per_second"

	DiskReads      Counter = "disk_reads_per_second"
	DiskWrites     Counter = "disk_writes_per_second"
	DiskReadBytes  Counter = "disk_read_bytes_per_second"
	DiskWriteBytes Counter = "disk_write_bytes_per_second"
	ReadMillis     Counter = "disk_read_ms"
	WriteMillis    Counter = "disk_write_ms"

	ReceivedBytes Counter = "received_bytes_per_second"
	SentBytes     Counter = "sent_bytes_per_second"
	// LinkBusy is the share of its speed that the busiest link carried one way.
	LinkBusy Counter = "link_busy"

	// TrackingFull is 1 while the kernel's table of tracked connections is full. It is absent where none are tracked.
	TrackingFull Counter = "conntrack_full"

	// TakenCPUs is how many CPUs other programs took from those of the run's processes that they held up most.
	// TakenShare is the same as a share of the CPU time that those processes wanted.
	TakenCPUs  Counter = "taken_cpus"
	TakenShare Counter = "taken_share"
	// TakenFromService is how many CPUs they took from processes that may be the user's own service.
	TakenFromService Counter = "taken_from_service"
)

// Counted is what sort of thing some counters are of.
type Counted string

// The sorts. A guest is the kernel of a node that has its own, and a VM is that node as its hypervisor sees it.
// A datastore is counted apart for each host that uses it.
const (
	OfHost   Counted = "host"
	OfGuest  Counted = "guest"
	OfNode   Counted = "node"
	OfDriver Counted = "driver"

	OfVM        Counted = "vm"
	OfDatastore Counted = "datastore"

	// OfOthers is the programs on a host that are no part of the run or of what it tests.
	OfOthers Counted = "others"
	// OfNodeOutOfTurn is a node while other variants have their short turns.
	OfNodeOutOfTurn Counted = "node-out-of-turn"
)

// Counters is what one host, node or driver did in some seconds. What could not be read is absent.
type Counters struct {
	Kind Counted `json:"kind"`
	Name string  `json:"name"`
	// Ended is in seconds from the start of the ramp.
	Ended   float64             `json:"ended"`
	Seconds float64             `json:"seconds"`
	Values  map[Counter]float64 `json:"values"`
	// Programs gives the CPUs that each of the busiest other programs used,
	// and Service the same for those taken to be the user's own.
	Programs map[string]float64 `json:"programs,omitempty"`
	Service  map[string]float64 `json:"service,omitempty"`
	// Coarse marks a platform's sample of many seconds, which counts only if all of it lies in a window.
	Coarse bool `json:"coarse,omitempty"`
}

// Resource is something that can run short.
type Resource string

// The resources.
const (
	CPUResource     Resource = "cpu"
	MemoryResource  Resource = "memory"
	DiskResource    Resource = "disk"
	NetworkResource Resource = "network"
	// DescriptorsResource is a shortage of tilemark's own, and never a platform's bottleneck.
	DescriptorsResource Resource = "descriptors"
)

// Bottleneck is what a failed step most likely ran short of. If the counters show nothing, it has only a sentence.
type Bottleneck struct {
	Resource Resource `json:"resource,omitempty"`
	Node     string   `json:"node,omitempty"`
	Host     string   `json:"host,omitempty"`
	// Sentence gives the evidence, and then what would help.
	Sentence string `json:"sentence"`
}

// CPUPerOperation is the name of the CPU time that nodes spent on each successful operation.
const CPUPerOperation = "cpu_per_operation"

// Round keeps four significant digits, which keeps counters short.
func Round(value float64) float64 {
	if value == 0 {
		return 0
	}
	digits := 3 - int(math.Floor(math.Log10(math.Abs(value))))
	if digits < 0 {
		return math.Round(value/math.Pow10(-digits)) * math.Pow10(-digits)
	}
	return math.Round(value*math.Pow10(digits)) / math.Pow10(digits)
}
