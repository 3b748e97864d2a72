package conclude

import (
	"cmp"
	"fmt"
	"slices"

	"tilemark/internal/record"
)

// Repeat draws the figures of one repeat from its steps and, if it is complete, its verdict.
func Repeat(s *record.Summary) {
	if s.Search == nil {
		levels(s)
	} else {
		s.Metrics = nil
		if s.Complete {
			endSearch(s)
		}
	}
	s.Metrics = append(s.Metrics, idleMetrics(s.Steps)...)
	s.Departures = Departures(*s)
}

// Label adds labels that a summary lacks.
func Label(s *record.Summary, labels ...record.Label) {
	s.Labels = distinct(append(s.Labels, labels...))
}

// levels gives a run of fixed loads the verdict of its worst step.
func levels(s *record.Summary) {
	steps, verdict := Fixed(s.Steps), record.Pass
	lost := slices.DeleteFunc(slices.Clone(s.Steps), func(step record.Step) bool {
		return step.Aborted || step.Stands()
	})
	var reasons []string
	s.Metrics = nil
	if s.Curve != nil && len(steps) < len(Standing(s.Steps)) {
		maximum := maximumMetric(s.Curve.Search.Axis, s.Curve.Maximum.Amount(), s.Curve.AtLeast)
		maximum.Headline = false // only this repeat has it
		maximum.Range = s.Curve.Range
		s.Metrics = append(s.Metrics, maximum)
		verdict, reasons = s.Curve.Verdict, slices.Clone(s.Curve.Reasons)
	}
	for _, step := range steps {
		Label(s, step.Labels...)
		// The figures of a step that cannot be trusted stay with the step, and are not the run's.
		if step.Verdict != record.Invalid {
			s.Metrics = append(s.Metrics, step.Metrics...)
		}
		// A maximum is the edge of what passes, so to miss there says nothing new.
		onEdge := s.Curve != nil && len(steps) > 1 && step.Load == s.Curve.Maximum &&
			step.Verdict == record.Fail && !lostData(step)
		if beyondLimit(step, steps) || beyondLimit(step, lost) {
			continue
		}
		if step.Verdict != record.Pass && verdict != record.Invalid && !onEdge {
			verdict = step.Verdict
		}
		if len(steps) == 1 {
			reasons = append(reasons, step.Reasons...)
		} else if step.Verdict != record.Pass {
			where := cmp.Or(record.JobAt(step.Job, step.Point), fmt.Sprint(step.Load))
			reasons = append(reasons, fmt.Sprintf("At %s: %s", where, step.Reasons[0]))
		}
	}
	s.Metrics = withoutDependents(append(sweepMetrics(steps), s.Metrics...), lost)
	if s.Complete {
		s.Verdict, s.Reasons = verdict, reasons
	}
}

func lostData(step record.Step) bool {
	return step.Cause != nil && slices.Contains(step.Cause.Rules, record.AuditRule)
}

func distinct[T comparable](items []T) (once []T) {
	for _, item := range items {
		if !slices.Contains(once, item) {
			once = append(once, item)
		}
	}
	return once
}
