package compare

import (
	"cmp"
	"fmt"
	"slices"

	"tilemark/internal/record"
)

// levelOf returns what pairs a step with those of other repeats, and of the other side.
func levelOf(step record.Step) record.Subject {
	level := step.Subject()
	level.Variant = step.Variant
	return level
}

// fixedSteps returns a side's steps whose load the study names.
func fixedSteps(s Side) (steps []record.Step) {
	search := searched(s.Summary)
	for _, step := range s.Steps {
		// A curve's fixed steps follow a search. Another program's steps may not state their purpose.
		if step.Stands() && (step.Purpose == record.Fixed || step.Purpose == "" && !search) {
			steps = append(steps, step)
		}
	}
	return steps
}

func searched(s record.Summary) bool {
	return s.Search != nil || slices.ContainsFunc(s.Metrics, func(m record.Metric) bool {
		return m.Name == record.Users.MaximumName() || m.Name == record.Rate.MaximumName() ||
			m.Name == record.Tiles.MaximumName()
	})
}

// byLevel groups the steps that have operations to trust, and lists their levels in order.
func byLevel(steps []record.Step) (levels []record.Subject, at map[record.Subject][]record.Step) {
	at = map[record.Subject][]record.Step{}
	for _, step := range steps {
		if step.Verdict == record.Invalid || len(step.Operations) == 0 {
			continue
		}
		level := levelOf(step)
		if at[level] == nil {
			levels = append(levels, level)
		}
		at[level] = append(at[level], step)
	}
	return levels, at
}

// addOperations compares the operations of the steps, which have figures that the metrics lack.
// It adds no row for a figure that is among the known rows.
func (e *evidence) addOperations(base, candidate Side, known []row, by func(record.Subject) standard) {
	c := operationComparer{
		evidence: e, base: base.Name, candidate: candidate.Name, by: by, variants: base.rounds != nil,
		known: map[record.Key]bool{}, overloaded: overloadedTenants(slices.Concat(base.Steps, candidate.Steps)),
	}
	for _, r := range known {
		c.known[record.Key{Name: r.Metric, Of: r.Of}] = true
	}
	levels, before := byLevel(fixedSteps(base))
	_, after := byLevel(fixedSteps(candidate))
	for _, level := range levels {
		if after[level] != nil {
			c.addService(level, before[level], after[level], steady(before[level][0]))
			c.addFailures(level, before[level], after[level])
		}
	}
	if len(levels) == 0 {
		for _, variant := range base.VariantNames() {
			c.addSearches(variant, passedProbes(base, variant), passedProbes(candidate, variant))
		}
	}
}

// steady reports whether a step is about plain service. One with tenants, or whose nodes
// come and go, has headline figures of its own.
func steady(step record.Step) bool {
	elasticity, _ := step.Metric(record.Elasticity)
	return step.Tenancy == "" && !elasticity.Headline
}

// overloadedTenants names those that are meant to miss their limits. No other can miss them in a step that passes.
func overloadedTenants(steps []record.Step) map[string]bool {
	names := map[string]bool{}
	for _, step := range steps {
		for _, in := range step.Instances {
			if step.Tenancy != "" && step.Verdict == record.Pass && in.Verdict == record.Fail {
				names[in.Name] = true
			}
		}
	}
	return names
}

// passedProbes returns the steps of a variant's searches that passed.
func passedProbes(s Side, variant string) (steps []record.Step) {
	for _, step := range s.Steps {
		probe := step.Purpose == record.Probe || step.Purpose == record.Confirm
		if probe && step.Variant == variant && step.Verdict == record.Pass && len(step.Operations) > 0 {
			steps = append(steps, step)
		}
	}
	return steps
}

// addSearches compares what users get below the maximum, which an equal maximum does not vouch for.
func (c operationComparer) addSearches(variant string, base, candidate []record.Step) {
	if len(base) == 0 || len(candidate) == 0 {
		return
	}
	levels, before := byLevel(base)
	_, after := byLevel(candidate)
	shared := slices.DeleteFunc(levels, func(level record.Subject) bool {
		return repeatsIn(before[level]) < repeatsIn(base) || repeatsIn(after[level]) < repeatsIn(candidate)
	})
	if len(shared) == 0 {
		c.gaps = append(c.gaps, fmt.Sprintf("No load passed in every search of both %s and %s, so their latencies "+
			"cannot be compared. Give both the same load.from.", c.base, c.candidate))
	} else {
		level := lightLevel(shared, min(highestLoad(base), highestLoad(candidate)))
		c.addService(level, before[level], after[level], false)
	}
	// What fails at a load that the baseline cannot carry is no loss.
	top := highestLoad(base)
	candidate = slices.DeleteFunc(candidate, func(step record.Step) bool { return step.Amount() > top })
	c.addFailures(record.Subject{Variant: variant}, base, candidate)
}

// lightLevel returns the highest level up to half of the maximum, or else the lowest. Near the
// maximum, a change of capacity that is well within the margin would multiply the latency.
func lightLevel(levels []record.Subject, maximum float64) record.Subject {
	slices.SortFunc(levels, func(a, b record.Subject) int { return cmp.Compare(a.Load().Amount(), b.Load().Amount()) })
	chosen := levels[0]
	for _, level := range levels {
		if level.Load().Amount() <= maximum/2 {
			chosen = level
		}
	}
	return chosen
}

func highestLoad(steps []record.Step) (highest float64) {
	for _, step := range steps {
		highest = max(highest, step.Amount())
	}
	return highest
}

func repeatsIn(steps []record.Step) int {
	repeats := map[int]bool{}
	for _, step := range steps {
		repeats[step.Repeat] = true
	}
	return len(repeats)
}
