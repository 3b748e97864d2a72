package conclude

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"tilemark/internal/record"
)

// suspect is a shortage, with how sure the counters are of it: from 0 to 1, and a half is the least that is named.
type suspect struct {
	record.Bottleneck
	weight float64
}

// suspects keeps the weightiest.
type suspects struct{ suspect }

func (s *suspects) consider(weight float64, resource record.Resource, node, host, evidence string, args ...any) {
	if weight = min(weight, 1); weight < 0.5 || weight <= s.weight {
		return
	}
	whose := "host " + host
	if node != "" {
		whose = "node " + node
	}
	name := map[record.Resource]string{record.CPUResource: "CPU"}[resource]
	if name == "" {
		name = string(resource)
	}
	sentence := fmt.Sprintf("The likely bottleneck is the %s of %s: %s.", name, whose, fmt.Sprintf(evidence, args...))
	s.suspect = suspect{record.Bottleneck{Resource: resource, Node: node, Host: host, Sentence: sentence}, weight}
}

func percent(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }

// nearlyAll weighs a share that matters only near the whole: 85% is a half.
func nearlyAll(share float64) float64 { return (share - 0.7) / 0.3 }

// bottleneck is nil unless a step failed by being slow. It looks at the nodes of the instance that broke first, and at their hosts.
func bottleneck(step record.Step) *record.Bottleneck {
	if step.Cause == nil || len(step.Counters) == 0 || slices.Contains(step.Cause.Rules, record.NodeRule) || slices.Equal(step.Cause.Rules, []record.Rule{record.AuditRule}) {
		return nil
	}
	values := map[[2]string]map[record.Counter]float64{}
	for _, c := range step.Counters {
		values[[2]string{string(c.Kind), c.Name}] = c.Values
	}
	of := func(kind record.Counted, name string) map[record.Counter]float64 {
		return values[[2]string{string(kind), name}]
	}
	var found suspects
	var hosts []string
	for _, u := range step.Usage {
		if !u.Driver && (step.Cause.Instance == "" || u.Instance == step.Cause.Instance) {
			found.inNode(u, of(record.OfNode, u.Node), of(record.OfGuest, u.Node), of(record.OfHost, u.Host))
			found.inVM(u, of(record.OfVM, u.Node))
			hosts = append(hosts, u.Host)
		}
	}
	if hosts == nil {
		return nil // the target is none of ours
	}
	for _, host := range slices.Compact(slices.Sorted(slices.Values(hosts))) {
		found.inHost(host, of(record.OfHost, host))
	}
	if found.weight == 0 {
		found.Sentence = "The counters show no shortage of CPU, memory, disk or network. Look for a lock, a pause, or latency on the way."
	}
	return &found.Bottleneck
}

func (s *suspects) inNode(u record.Usage, own, guest, host map[record.Counter]float64) {
	consider := func(weight float64, resource record.Resource, evidence string, args ...any) {
		s.consider(weight, resource, u.Node, u.Host, evidence, args...)
	}
	used := fmt.Sprintf("it kept %.2f CPUs busy", u.CPUs)
	if u.CPULimit > 0 {
		used = fmt.Sprintf("it used %s of its %s CPUs", percent(u.CPUs/u.CPULimit), humanize.Ftoa(u.CPULimit))
		if u.CPULimit == 1 {
			used = fmt.Sprintf("it used %s of its one CPU", percent(u.CPUs))
		}
	}
	if throttled := own[record.Throttled]; throttled >= 0.1 {
		used += ", and ran out of its quota in " + percent(throttled) + " of the periods"
		consider(throttled, record.CPUResource, "%s", used)
	}
	if u.CPULimit > 0 {
		consider(nearlyAll(u.CPUs/u.CPULimit), record.CPUResource, "%s", used)
	}
	// Others have the CPUs that it should have had. The wait is weighed against its work, so that many threads alone do not count.
	if waiting := own[record.WaitingThreads]; waiting >= 0.5 && waiting > u.CPUs {
		consider(0.9*waiting/(waiting+u.CPUs)+0.05, record.CPUResource, "%s, while on average %.1f of its threads waited for one", used, waiting)
	}
	if stolen := guest[record.StolenCPUs]; stolen > 0.1 {
		consider(2*stolen/(stolen+guest[record.BusyCPUs]), record.CPUResource, "its host took %.2f CPUs from it, beside the %.2f that it got", stolen, guest[record.BusyCPUs])
	}

	// Paging also waits for a disk, so it comes first and wins a tie.
	stalled, faults := max(own[record.MemoryPressure], guest[record.MemoryPressure]), own[record.MajorFaults]
	consider(3*stalled, record.MemoryResource, "it waited for memory %s of the time, with %s major faults a second", percent(stalled), humanize.Ftoa(faults))
	blocked := max(own[record.Blocked], own[record.DiskPressure], guest[record.DiskPressure])
	if faults >= 100 {
		consider(blocked, record.MemoryResource, "it had %s major faults a second, and waited for a disk %s of the time", humanize.Ftoa(faults), percent(blocked))
	}
	evidence := fmt.Sprintf("it waited for a disk %s of the time, and %s", percent(blocked), used)
	if written, known := own[record.DiskWriteBytes]; known {
		evidence += fmt.Sprintf("; it read %s/s and wrote %s/s", humanize.Bytes(uint64(own[record.DiskReadBytes])), humanize.Bytes(uint64(written)))
	}
	if latency, known := host[record.WriteMillis]; known {
		evidence += fmt.Sprintf("; its host's writes took %v", record.Millis(latency))
	}
	consider(blocked, record.DiskResource, "%s", evidence)
}

// inVM is for a hypervisor that does not tell its guests of stolen time.
func (s *suspects) inVM(u record.Usage, vm map[record.Counter]float64) {
	if ready := vm[record.ReadyCPUs]; ready > 0.1 {
		s.consider(2*ready/(ready+u.CPUs), record.CPUResource, u.Node, u.Host, "its host kept %.2f of its CPUs waiting, beside the %.2f that it got", ready, u.CPUs)
	}
}

// inHost weighs a little less than a node that shows the same, since that says more.
func (s *suspects) inHost(name string, host map[record.Counter]float64) {
	const less = 0.75
	if all := host[record.AllCPUs]; all > 0 {
		busy, stolen := host[record.BusyCPUs], host[record.StolenCPUs]
		s.consider(less*nearlyAll((busy+stolen)/all), record.CPUResource, "", name, "%.2f of its %.0f CPUs were busy, and %.2f stolen", busy, all, stolen)
	}
	s.consider(less*min(1, 3*host[record.MemoryPressure]), record.MemoryResource, "", name, "something on it waited for memory %s of the time, and it swapped in %s/s",
		percent(host[record.MemoryPressure]), humanize.Bytes(uint64(host[record.SwapInBytes])))
	s.consider(nearlyAll(host[record.LinkBusy]), record.NetworkResource, "", name, "a link carried %s of its speed", percent(host[record.LinkBusy]))
}
