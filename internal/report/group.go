package report

import (
	"cmp"
	"slices"
	"strconv"

	"tilemark/internal/record"
	"tilemark/internal/report/phrase"
)

// group is all of a step's instances of one workload.
type group struct {
	workload string
	members  []member
}

// member is an instance, with its operations.
type member struct {
	record.InstanceResult
	operations []record.Operation
}

// grouped reports whether a step is made of like instances, which are shown by workload and not one by one.
func grouped(step record.Step) bool {
	return len(step.Instances) > 0 && (step.Tiles > 0 || step.Scale.Instances > 0)
}

func tiled(step record.Step) bool { return grouped(step) && step.Tiles > 0 }

// memberWord returns the word for one member of a grouped step.
func memberWord(step record.Step) string {
	if tiled(step) {
		return "tile"
	}
	return "instance"
}

// groupsOf groups a step's instances by workload, and keeps their order.
func groupsOf(step record.Step) (groups []group) {
	operations := map[string][]record.Operation{}
	for _, op := range step.Operations {
		operations[op.Instance] = append(operations[op.Instance], op)
	}
	for _, in := range step.Instances {
		workload := phrase.Line(cmp.Or(in.Workload, in.Name))
		i := slices.IndexFunc(groups, func(g group) bool { return g.workload == workload })
		if i < 0 {
			i = len(groups)
			groups = append(groups, group{workload: workload})
		}
		groups[i].members = append(groups[i].members, member{in, operations[in.Name]})
	}
	return groups
}

// operations gives each operation once. Counts are summed. Percentiles cannot be, so
// they, the limits and the verdict are those of the worst member, which Instance names.
func (g group) operations() (merged []record.Operation) {
	var mix int64
	for _, m := range g.members {
		for _, op := range m.operations {
			if op.Class.InMix() {
				mix += op.Due
			}
			i := slices.IndexFunc(merged, func(other record.Operation) bool { return other.Name == op.Name })
			if i < 0 {
				merged = append(merged, op)
				continue
			}
			sum := merged[i]
			if worse(op, sum) {
				merged[i] = op
			}
			merged[i].Due = sum.Due + op.Due
			merged[i].OK = sum.OK + op.OK
			merged[i].Failed = sum.Failed + op.Failed
		}
	}
	for i, op := range merged {
		if op.Class.InMix() && mix > 0 {
			merged[i].Share = new(float64(op.Due) / float64(mix))
		}
	}
	return merged
}

// pooledIn returns the operations of all members together, in the order that g.operations gives.
// It returns nil if the step has no pooled figures for one of them.
func (g group) pooledIn(step record.Step) (pooled []record.Operation) {
	for _, op := range g.operations() {
		i := slices.IndexFunc(step.Pooled, func(p record.Operation) bool {
			return p.Instance == g.workload && p.Name == op.Name
		})
		if i < 0 {
			return nil
		}
		pooled = append(pooled, step.Pooled[i])
	}
	return pooled
}

// shortName returns a member's tile, or else its name.
func (g group) shortName(instance string) string {
	for _, m := range g.members {
		if m.Name == instance && m.Tile > 0 {
			return strconv.Itoa(m.Tile)
		}
	}
	return instance
}

// worse compares by verdict, then by nearness to a limit, and then, for operations without one, by p99.
func worse(a, b record.Operation) bool {
	tail := func(op record.Operation) record.Millis {
		if op.P99 == nil {
			return -1
		}
		return *op.P99
	}
	nearA, _ := highestPressure(a)
	nearB, _ := highestPressure(b)
	return cmp.Or(cmp.Compare(severity(a), severity(b)), cmp.Compare(nearA, nearB), cmp.Compare(tail(a), tail(b))) > 0
}

// highestPressure returns the highest share of a limit that any of the operations took.
func highestPressure(operations ...record.Operation) (float64, bool) {
	_, limit, _ := record.Nearest(operations)
	return limit.Pressure()
}

// worstResult is how some instances fared, at their worst.
type worstResult struct {
	// pressure is that of the operation nearest its limit. It is nil if no limit had samples.
	pressure        *float64
	failed, invalid int
}

func worstOf(members []member) (s worstResult) {
	for _, m := range members {
		if p, ok := highestPressure(m.operations...); ok && (s.pressure == nil || p > *s.pressure) {
			s.pressure = &p
		}
		switch m.Verdict {
		case record.Fail:
			s.failed++
		case record.Invalid:
			s.invalid++
		default:
		}
	}
	return s
}

// byWorkload returns a step whose operations are those of its workloads,
// so that they can be followed from step to step.
func byWorkload(step record.Step) record.Step {
	if !grouped(step) {
		return step
	}
	groups := groupsOf(step)
	step.Operations = nil
	for _, g := range groups {
		for _, op := range g.operations() {
			op.Instance = g.workload
			step.Operations = append(step.Operations, op)
		}
	}
	return step
}
