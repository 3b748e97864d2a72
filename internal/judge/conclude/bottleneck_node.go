package conclude

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"tilemark/internal/record"
)

// nodeLoad is what one node did, as it, its own kernel and its hypervisor counted.
type nodeLoad struct {
	record.Usage
	own, guest, vm counted
	host           hostLoad
}

// used reads like "used 98% of its 2 CPUs".
func (n nodeLoad) used() string {
	used := fmt.Sprintf("kept %.2f CPUs busy", n.CPUs)
	if n.CPULimit == 1 {
		used = fmt.Sprintf("used %s of its one CPU", percent(n.CPUs))
	} else if n.CPULimit > 0 {
		used = fmt.Sprintf("used %s of its %s CPUs", percent(n.CPUs/n.CPULimit), humanize.Ftoa(n.CPULimit))
	}
	if throttled := n.own[record.Throttled]; throttled >= 0.1 {
		used += ", and ran out of its quota in " + percent(throttled) + " of the periods"
	}
	return used
}

// atCeiling weighs the signs that the node used all the CPU time that it is allowed.
func (n nodeLoad) atCeiling() float64 {
	if n.CPULimit == 0 {
		return n.own[record.Throttled]
	}
	return max(n.own[record.Throttled], nearlyAll(n.CPUs/n.CPULimit))
}

func (n nodeLoad) ceiling() []suspect {
	advice := fmt.Sprintf("Give it more, with nodes.%s.cpus.", n.Role)
	if n.host.full() {
		advice = "Its host has no CPU to spare, so more for the node would help only on a larger host."
	}
	return []suspect{{
		weight: n.atCeiling(), resource: record.CPUResource, node: n.Node, host: n.Host,
		evidence: "it " + n.used(), advice: advice,
	}}
}

// waits are the signs that the node was kept from CPU time that it is allowed.
// That is its host's shortage, and not its own.
func (n nodeLoad) waits() (suspects []suspect) {
	if n.atCeiling() >= 0.5 {
		return nil // its threads wait for each other
	}
	add := func(weight float64, clause string, args ...any) {
		s := suspect{
			weight: weight, resource: record.CPUResource, host: n.Host,
			evidence: fmt.Sprintf(clause, args...), advice: n.host.cpuAdvice(),
		}
		if n.host.full() {
			s.evidence = n.host.cpuEvidence() + "; " + s.evidence
		} else if n.host.busyShare() > 0 {
			s.advice = "The host has CPUs to spare, but not among those that the node may use. " +
				"Pin fewer nodes to them, or lift the limit that holds it."
		}
		suspects = append(suspects, s)
	}
	// The wait is weighed against its work, so that many threads alone do not count. On a full host any long wait does.
	waiting := n.own[record.WaitingThreads]
	if waiting > n.CPUs && (waiting >= 0.5 || waiting >= 0.1 && n.host.full()) {
		add(0.9*waiting/(waiting+n.CPUs)+0.05,
			"node %s %s, while on average %.1f of its threads waited for a CPU", n.Node, n.used(), waiting)
	}
	if stolen, got := n.guest[record.StolenCPUs], n.guest[record.BusyCPUs]; stolen > 0.1 {
		add(2*stolen/(stolen+got),
			"it took %.2f CPUs from node %s, beside the %.2f that the node got", stolen, n.Node, got)
	}
	// Some hypervisors do not tell their guests of stolen time.
	if ready := n.vm[record.ReadyCPUs]; ready > 0.1 {
		add(2*ready/(ready+n.CPUs),
			"it kept %.2f CPUs of node %s waiting, beside the %.2f that the node got", ready, n.Node, n.CPUs)
	}
	return suspects
}

// storage returns the signs of too little memory and of a slow disk.
// Paging also waits for a disk, so it comes first and wins a tie.
func (n nodeLoad) storage() (suspects []suspect) {
	add := func(weight float64, resource record.Resource, advice, evidence string) {
		suspects = append(suspects, suspect{
			weight: weight, resource: resource, node: n.Node, host: n.Host, evidence: evidence, advice: advice,
		})
	}
	moreMemory := fmt.Sprintf("Give it more, with nodes.%s.memory.", n.Role)
	stalled, faults := max(n.own[record.MemoryPressure], n.guest[record.MemoryPressure]), n.own[record.MajorFaults]
	add(3*stalled, record.MemoryResource, moreMemory,
		fmt.Sprintf("it waited for memory %s of the time, with %s major faults a second",
			percent(stalled), humanize.Ftoa(faults)))
	blocked := max(n.own[record.Blocked], n.own[record.DiskPressure], n.guest[record.DiskPressure])
	if faults >= 100 {
		add(blocked, record.MemoryResource, moreMemory,
			fmt.Sprintf("it had %s major faults a second, and waited for a disk %s of the time",
				humanize.Ftoa(faults), percent(blocked)))
	}
	evidence := fmt.Sprintf("it waited for a disk %s of the time, and it %s", percent(blocked), n.used())
	if written, known := n.own[record.DiskWriteBytes]; known {
		evidence += fmt.Sprintf("; it read %s/s and wrote %s/s",
			humanize.Bytes(uint64(n.own[record.DiskReadBytes])), humanize.Bytes(uint64(written)))
	}
	if latency, known := n.host.counted[record.WriteMillis]; known {
		evidence += fmt.Sprintf("; its host's writes took %v", record.Millis(latency))
	}
	add(blocked, record.DiskResource, "It needs a faster datastore.", evidence)
	return suspects
}
