package kubernetes

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/study"
)

// pool is some pods, and all the hosts that any of them can go to.
type pool struct {
	hosts   []corev1.Node
	demands []node.Demand
}

// poolsOf returns a pool for each way in which pods are placed. The last pool has all pods, since others may overlap.
func (s Settings) poolsOf(f *facts, demands []node.Demand) (pools []pool) {
	type placement struct{ side, host string }
	indices := map[placement]int{}
	for _, d := range demands {
		at := placement{sideOf(d.Spec), d.Spec.Host}
		if _, known := indices[at]; !known {
			indices[at] = len(pools)
			pools = append(pools, pool{hosts: f.taking(s, d.Spec)})
		}
		pools[indices[at]].demands = append(pools[indices[at]].demands, d)
	}
	var all pool
	counted := map[string]bool{}
	for _, p := range pools {
		if len(p.hosts) > 0 {
			all.demands = append(all.demands, p.demands...)
		}
		for _, h := range p.hosts {
			if !counted[h.Name] {
				counted[h.Name] = true
				all.hosts = append(all.hosts, h)
			}
		}
	}
	return append(pools, all)
}

// checkHosts refuses what cannot fit, however the pods are placed. Whether the rest does is for the scheduler to say.
func (s Settings) checkHosts(f *facts, demands []node.Demand) (findings []platform.Finding) {
	if f.hidden != nil {
		return []platform.Finding{platform.Warn(platform.System,
			fmt.Sprintf("The hosts are neither checked nor disclosed, "+
				"nor is a driver's use of its CPUs judged unless it has a ceiling: %v.", f.hidden), "")}
	}
	pools := s.poolsOf(f, demands)
	var limits []platform.Finding
	for _, p := range pools {
		if len(p.demands) == 0 {
			continue
		}
		if len(p.hosts) == 0 {
			findings = append(findings, s.explainNoHost(f, p.demands[0].Spec))
			continue
		}
		findings = append(findings, p.checkCPUCeilings()...)
		for _, limit := range slices.Concat(s.checkRoom(f, p), s.checkAttachLimits(f, p)) {
			if !slices.ContainsFunc(limits, func(known platform.Finding) bool { return known.Topic == limit.Topic }) {
				limits = append(limits, limit)
			}
		}
	}
	if findings == nil && limits == nil {
		have := f.roomOf(pools[len(pools)-1].hosts)
		return []platform.Finding{platform.OKf(platform.CPU,
			"The hosts have %v and %v of memory for pods.", have.cpus, have.memory)}
	}
	return append(distinct(findings), limits...)
}

func distinct(findings []platform.Finding) (kept []platform.Finding) {
	for _, finding := range findings {
		if !slices.ContainsFunc(kept, func(known platform.Finding) bool { return known.Message == finding.Message }) {
			kept = append(kept, finding)
		}
	}
	return kept
}

// explainNoHost says why no host takes a node.
// A study with more than the usual patience may be waiting for an autoscaler.
func (s Settings) explainNoHost(f *facts, spec node.Spec) platform.Finding {
	finding := platform.Block(platform.System, "", "")
	if s.Patience > usualPatience {
		finding.Severity = platform.Warning
	}
	selected := f.selected(s, spec)
	var names, cordoned, taints []string
	for _, h := range f.hosts {
		names = append(names, h.Name)
	}
	for _, h := range selected {
		if h.Spec.Unschedulable {
			cordoned = append(cordoned, h.Name)
			continue
		}
		for _, taint := range s.untolerated(h) {
			taints = append(taints, taint.ToString())
		}
	}
	slices.Sort(taints)
	taints = slices.Compact(taints)
	switch side := sideOf(spec); {
	case spec.Host != "" && !slices.Contains(names, spec.Host):
		finding.Message = fmt.Sprintf("nodes.%s.host names %q, which is no host of the cluster%s",
			spec.Role, spec.Host, study.Suggest(spec.Host, names))
	case len(selected) == 0:
		key := "platform.selector"
		if spec.Role == node.Driver {
			key = "platform.driver_selector"
		}
		finding.Message = fmt.Sprintf("No host for the %s has the labels %v.", side, labels.Set(s.selectorOf(spec)))
		finding.Remedy = fmt.Sprintf("Label some, change %s, or raise platform.patience if hosts are added on demand.",
			key)
	case len(taints) > 0:
		finding.Message = fmt.Sprintf("Taints keep the %s from their hosts: %s.", side, strings.Join(taints, ", "))
		finding.Remedy = "List those that do not matter under platform.tolerations."
	default:
		finding.Message = fmt.Sprintf("All hosts for the %s are cordoned.", side)
		finding.Remedy = "Put them back into service."
		finding.Commands = []string{s.kubectl(append([]string{"uncordon"}, cordoned...)...)}
	}
	return finding
}

func (p pool) checkCPUCeilings() (findings []platform.Finding) {
	var most node.CPUs
	for _, h := range p.hosts {
		most = max(most, node.CPUs(h.Status.Capacity.Cpu().Value()))
	}
	for _, d := range platform.FirstOfEachRole(p.demands, func(d node.Demand) bool { return d.Spec.CPUs > most }) {
		findings = append(findings, platform.Block(platform.CPU,
			fmt.Sprintf("Node %s asks for %v, and no host has so many.", d.Spec.Name, d.Spec.CPUs),
			fmt.Sprintf("Lower nodes.%s.cpus, or use larger hosts.", d.Spec.Role)))
	}
	return findings
}

// room is what hosts can give to our pods, or what those take.
type room struct {
	cpus node.CPUs
	// memory is what is used, and requested what the scheduler sets aside of it.
	memory, requested node.Bytes
	// disk is the hosts' own, on which emptyDirs lie.
	disk node.Bytes
	pods int64
}

// roomOf leaves out what other pods have taken, but for those that ours would preempt.
func (f *facts) roomOf(hosts []corev1.Node) (free room) {
	among := map[string]bool{}
	var millis int64
	for _, h := range hosts {
		among[h.Name] = true
		have := h.Status.Allocatable
		millis += have.Cpu().MilliValue()
		free.memory += node.Bytes(have.Memory().Value())
		free.disk += node.Bytes(have.StorageEphemeral().Value())
		free.pods += have.Pods().Value()
	}
	free.requested = free.memory
	for _, other := range f.others {
		if !among[other.Spec.NodeName] || other.Spec.Priority < 0 {
			continue
		}
		free.pods--
		for _, c := range other.Spec.Containers {
			millis -= c.Resources.Requests.Cpu().MilliValue()
			free.requested -= node.Bytes(c.Resources.Requests.Memory().Value())
		}
	}
	free.cpus = node.CPUs(millis) / 1000
	return free
}

func (s Settings) checkRoom(f *facts, p pool) (findings []platform.Finding) {
	var millis int64
	need := room{pods: int64(len(p.demands))}
	for _, d := range p.demands {
		requests := s.resourcesOf(d.Spec).Requests
		millis += requests.Cpu().MilliValue()
		need.requested += node.Bytes(requests.Memory().Value())
		need.memory += max(node.Bytes(requests.Memory().Value()), d.Needs.Memory)
		if !s.hasClaim(d.Spec) {
			need.disk += d.Needs.Disk
		}
	}
	need.cpus = node.CPUs(millis) / 1000
	have := f.roomOf(p.hosts)
	block := func(topic platform.Topic, message, remedy string) {
		findings = append(findings, platform.Block(topic, message, remedy))
	}
	const grow = "Add a host, or lower the load."
	const requestLess = "Lower platform.requests, add a host, or lower the load."
	if need.cpus > have.cpus {
		block(platform.CPU,
			fmt.Sprintf("The pods request %v, and their hosts have only %v left.", need.cpus, have.cpus),
			requestLess)
	}
	if need.memory > have.memory {
		block(platform.Memory,
			fmt.Sprintf("The pods need %v of memory, and their hosts have only %v.", need.memory, have.memory), grow)
	} else if need.requested > have.requested {
		block(platform.Memory, fmt.Sprintf("The pods request %v of memory, and their hosts have only %v left.",
			need.requested, have.requested), requestLess)
	}
	if have.disk > 0 && need.disk > have.disk { // a kubelet need not tell
		block(platform.Disk,
			fmt.Sprintf("The pods' emptyDirs need %v, and their hosts have only %v.", need.disk, have.disk), grow)
	}
	if need.pods > have.pods {
		block(podsTopic,
			fmt.Sprintf("There would be %d pods, and their hosts take only %d more.", need.pods, have.pods),
			"Raise the kubelets' maxPods, add a host, or lower the load.")
	}
	return findings
}
