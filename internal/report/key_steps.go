package report

import (
	"slices"

	"tilemark/internal/record"
)

// highestPass returns the step that shows the most that the platform carried.
// In a search that is only ever the confirmed maximum.
func highestPass(s record.Summary) (best record.Step, found bool) {
	if s.Search != nil {
		return s.Step(s.Search.MaximumStep)
	}
	for _, step := range withoutCurveSearch(s) {
		if step.Verdict == record.Pass && (!found || position(step) >= position(best)) {
			best, found = step, true
		}
	}
	return best, found
}

// lowestMiss returns the step at the lowest load that did not pass.
func lowestMiss(s record.Summary) (lowest record.Step, found bool) {
	if s.Search != nil {
		return s.Step(s.Search.AboveStep)
	}
	for _, step := range withoutCurveSearch(s) {
		if step.Verdict != record.Pass && (!found || position(step) < position(lowest)) {
			lowest, found = step, true
		}
	}
	return lowest, found
}

// keySteps returns the highest pass and the lowest miss or, with neither, the latest step.
func keySteps(s record.Summary) []record.Step {
	var steps []record.Step
	if step, ok := highestPass(s); ok {
		steps = append(steps, step)
	}
	if step, ok := lowestMiss(s); ok {
		steps = append(steps, step)
	}
	if len(steps) == 0 && len(s.Steps) > 0 {
		steps = append(steps, s.Steps[len(s.Steps)-1])
	}
	return steps
}

// withoutCurveSearch leaves out the steps that only found a curve's loads.
func withoutCurveSearch(s record.Summary) []record.Step {
	return slices.DeleteFunc(slices.Clone(s.Steps), func(step record.Step) bool {
		return s.Curve != nil && step.Purpose != record.Fixed
	})
}
