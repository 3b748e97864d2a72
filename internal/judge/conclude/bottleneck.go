package conclude

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"tilemark/internal/record"
)

// suspect is a shortage that the counters point to.
type suspect struct {
	// weight says how strongly the counters point to it, from 0 to 1. Below 0.5 it is not reported.
	weight   float64
	resource record.Resource
	// node is empty if the shortage is the host's.
	node, host string
	// evidence is a clause, and advice a sentence on what would help.
	evidence, advice string
}

func (s suspect) bottleneck() *record.Bottleneck {
	whose := "host " + s.host
	if s.node != "" {
		whose = "node " + s.node
	}
	name := string(s.resource)
	if s.resource == record.CPUResource {
		name = "CPU"
	}
	sentence := fmt.Sprintf("The likely bottleneck is the %s of %s: %s. %s", name, whose, s.evidence, s.advice)
	return &record.Bottleneck{Resource: s.resource, Node: s.node, Host: s.host, Sentence: sentence}
}

func percent(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }

// nearlyAll returns the weight of a share that matters only near 100%. A share of 85% weighs 0.5.
func nearlyAll(share float64) float64 { return (share - 0.7) / 0.3 }

// counted is the means of one node, guest or host. A counter that is absent reads as 0, which is no sign of a shortage.
type counted = map[record.Counter]float64

// alwaysWrong reports whether an operation was always answered, and never rightly, as it is with a wrong password.
func alwaysWrong(op record.Operation) bool {
	var wrong int64
	for _, f := range op.Failures {
		if f.Class == record.BadStatus || f.Class == record.BadContent {
			wrong += f.Count
		}
	}
	return op.Due > 1 && wrong == op.Due
}

// bottleneck is nil unless a step failed by being slow.
// It looks at the nodes of the instance that broke first, and at their hosts.
func bottleneck(step record.Step) *record.Bottleneck {
	if step.Cause == nil || len(step.Counters) == 0 || slices.Contains(step.Cause.Rules, record.NodeRule) ||
		slices.Equal(step.Cause.Rules, []record.Rule{record.AuditRule}) {
		return nil
	}
	if slices.ContainsFunc(step.Operations, alwaysWrong) {
		return nil
	}
	values := map[[2]string]counted{}
	for _, c := range step.Counters {
		values[[2]string{string(c.Kind), c.Name}] = c.Values
	}
	of := func(kind record.Counted, name string) counted { return values[[2]string{string(kind), name}] }
	var ofNodes, ofHosts []suspect
	for _, u := range step.Usage {
		if u.Driver || step.Cause.Instance != "" && u.Instance != step.Cause.Instance {
			continue
		}
		host := hostLoad{name: u.Host, counted: of(record.OfHost, u.Host), drivers: driverCPUs(step, u)}
		n := nodeLoad{
			Usage: u, host: host,
			own: of(record.OfNode, u.Node), guest: of(record.OfGuest, u.Node), vm: of(record.OfVM, u.Node),
		}
		ofNodes = slices.Concat(ofNodes, n.ceiling(), n.waits(), n.storage())
		ofHosts = append(ofHosts, host.suspects()...)
	}
	if ofHosts == nil {
		return nil // the target is not a node that we deployed
	}
	// Among equal weights, the first wins.
	likeliest := slices.MaxFunc(append(ofNodes, ofHosts...), func(a, b suspect) int {
		return cmp.Compare(min(a.weight, 1), min(b.weight, 1))
	})
	if likeliest.weight < 0.5 {
		return &record.Bottleneck{Sentence: "The counters show no shortage of CPU, memory, disk or network. " +
			"Look for a lock, a pause, or latency on the way."}
	}
	return likeliest.bottleneck()
}

// driverCPUs returns how many CPUs the drivers on a node's host kept busy.
func driverCPUs(step record.Step, node record.Usage) (cpus float64) {
	for _, u := range step.Usage {
		if u.Driver && (u.Host == node.Host || u.Boot != "" && u.Boot == node.Boot) {
			cpus += u.CPUs
		}
	}
	return cpus
}

// hostLoad is what one host did.
type hostLoad struct {
	name    string
	counted counted
	drivers float64
}

// busyShare returns the share of its CPUs that were busy, or stolen by a hypervisor below it.
// It is 0 if the number of CPUs is not known.
func (h hostLoad) busyShare() float64 {
	if all := h.counted[record.AllCPUs]; all > 0 {
		return (h.counted[record.BusyCPUs] + h.counted[record.StolenCPUs]) / all
	}
	return 0
}

// fullShare is the part of its CPUs from which a host has none to spare.
const fullShare = 0.85

// full reports whether the host had no CPU to give to a node that wanted more.
func (h hostLoad) full() bool { return h.busyShare() >= fullShare }

func (h hostLoad) cpuEvidence() string {
	evidence := fmt.Sprintf("%.2f of its %.0f CPUs were busy", h.counted[record.BusyCPUs], h.counted[record.AllCPUs])
	if stolen := h.counted[record.StolenCPUs]; stolen >= 0.005 {
		evidence += fmt.Sprintf(", and %.2f stolen", stolen)
	}
	return evidence
}

func (h hostLoad) cpuAdvice() string {
	advice := "Larger nodes would not help: it takes more or faster CPUs in the host, or more hosts."
	if all := h.counted[record.AllCPUs]; all > 0 && h.drivers >= all/20 {
		advice += fmt.Sprintf(" The drivers took %.2f of its CPUs, "+
			"which drivers on another machine would free (drivers.kind: ssh).", h.drivers)
	}
	return advice
}

// suspects returns the host's shortages. They weigh a little less than the same signs in a node, which say more.
func (h hostLoad) suspects() []suspect {
	const less = 0.75
	pressure, link := h.counted[record.MemoryPressure], h.counted[record.LinkBusy]
	swapped := humanize.Bytes(uint64(h.counted[record.SwapInBytes]))
	return []suspect{
		{
			weight: less * nearlyAll(h.busyShare()), resource: record.CPUResource, host: h.name,
			evidence: h.cpuEvidence(), advice: h.cpuAdvice(),
		},
		{
			weight: less * min(1, 3*pressure), resource: record.MemoryResource, host: h.name,
			evidence: fmt.Sprintf("something on it waited for memory %s of the time, and it swapped in %s/s",
				percent(pressure), swapped),
			advice: "It needs more memory, or fewer nodes.",
		},
		{
			weight: nearlyAll(link), resource: record.NetworkResource, host: h.name,
			evidence: fmt.Sprintf("a link carried %s of its speed", percent(link)), advice: "It needs a faster link.",
		},
	}
}
