package conclude

import "tilemark/internal/record"

// hardware is what makes one of a step's CPUs worth more or less than one of another step's.
type hardware struct {
	// siblings is true if some of the nodes' CPUs were threads of one core.
	siblings bool
	// slowCores is true if some were efficiency cores.
	slowCores bool
}

func hardwareOf(step record.Step) (h hardware) {
	promised := map[string]float64{}
	for _, u := range step.Usage {
		if u.Driver {
			continue
		}
		promised[u.Host] += u.CPULimit
		if p := u.Placement; p != nil {
			h.siblings = h.siblings || p.Threads > p.Cores || p.SharedCores > 0
			h.slowCores = h.slowCores || p.CoreKind == record.EfficiencyCores || p.CoreKind == record.MixedCores
		}
	}
	// Nodes that are not pinned can have all that they were promised only on siblings, if that is more than the cores.
	for _, host := range step.Counters {
		cores := host.Values[record.AllCores]
		hasSiblings := cores > 0 && cores < host.Values[record.AllCPUs]
		if host.Kind == record.OfHost && hasSiblings && promised[host.Name] > cores {
			h.siblings = true
		}
	}
	return h
}

// UnlikeCPUs says how a step's CPUs differ from those of the smallest size, or returns "" if they do not.
// Such a step has no scaling efficiency, since that would give the difference in hardware as poor scaling.
func UnlikeCPUs(smallest, step record.Step) string {
	switch base, got := hardwareOf(smallest), hardwareOf(step); {
	case got.slowCores && !base.slowCores:
		return "some of the nodes' CPUs were efficiency cores"
	case got.siblings && !base.siblings:
		return "some of the nodes' CPUs were threads of one core"
	default:
		return ""
	}
}

// unlikeFirstVariant is UnlikeCPUs for a variant that has more servers than the first.
func unlikeFirstVariant(s record.Summary, v record.Variant) string {
	if v.Servers == 0 {
		return ""
	}
	last := map[string]record.Step{}
	for _, step := range Standing(s.Steps) {
		last[step.Variant] = step
	}
	if last[v.Name].Usage == nil {
		return ""
	}
	return UnlikeCPUs(last[s.Variants[0].Name], last[v.Name])
}
