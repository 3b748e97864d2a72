// Package verify draws a run's result again from its records, and says where the two differ.
package verify

import (
	"fmt"
	"slices"

	"tilemark/internal/judge/conclude"
	"tilemark/internal/judge/qos"
	"tilemark/internal/record"
	"tilemark/internal/runfolder"
)

// Outcome is what was checked, and what was found. Each finding is a sentence.
type Outcome struct {
	Files, Steps int
	// Jobs counts the steps whose figures are a tool's, and so are checked only by their hashes.
	Jobs                      int
	Disagreements, Departures []string
	// Rejudged says where today's rules conclude otherwise than those of the version that made the run.
	Rejudged []string
}

// Run checks a run folder.
func Run(run runfolder.Run) (o Outcome) {
	stated := run.Summary
	if run.Sealed() {
		o.Files, o.Disagreements = run.Changes()
	} else if stated.Complete {
		o.Disagreements = []string{runfolder.HashesFile + " is missing."}
	}
	// A summary that has been edited can hold anything, even what no run could have given.
	defer func() {
		if fault := recover(); fault != nil {
			o.Disagreements = append(o.Disagreements,
				fmt.Sprintf("The result cannot be drawn again from these records (%v).", fault))
		}
	}()
	drawn, err := copyOf(stated)
	if err == nil {
		err = o.drawSteps(run, &drawn)
	}
	switch {
	case err != nil:
	case stated.JudgedBy() != record.CurrentRules:
		err = o.checkByOtherRules(stated, drawn)
	default:
		drawRun(&drawn)
		o.Disagreements = append(o.Disagreements, differences(stated, drawn)...)
		o.Departures = drawn.Departures
	}
	if err != nil {
		o.Disagreements = append(o.Disagreements, fmt.Sprintf("The result cannot be drawn again: %v.", err))
	}
	return o
}

// drawSteps replaces each step by what its records give.
func (o *Outcome) drawSteps(run runfolder.Run, drawn *record.Summary) error {
	steps := drawn.Steps
	plans, err := run.Plans()
	if err != nil {
		return err
	}
	earlier := map[record.RepeatID][]record.Step{}
	for i, stated := range steps {
		p := slices.IndexFunc(plans, func(plan record.StepPlan) bool { return plan.Number == stated.Number })
		if p < 0 {
			return fmt.Errorf("steps[%d].number is %d, and there are no records of such a step", i, stated.Number)
		}
		plan := plans[p]
		if plan.Profile != record.Standard && !slices.Contains(drawn.Labels, record.QuickProfile) {
			o.Disagreements = append(o.Disagreements, fmt.Sprintf(
				"Step %d had the %s profile, and %s lacks its label.",
				plan.Number, plan.Profile, runfolder.SummaryFile))
		}
		steps[i], err = drawStep(run, plan, earlier[plan.RepeatID])
		if err != nil {
			return err
		}
		if stated.KeptUp == nil {
			// Earlier versions did not state it, and their searches knew nothing of it.
			steps[i].KeptUp, steps[i].KeptUpError = nil, nil
		}
		earlier[plan.RepeatID] = append(earlier[plan.RepeatID], steps[i])
		o.Steps++
		if plan.Job != "" {
			o.Jobs++
		}
	}
	// Only an interruption leaves a step unfinished.
	uninterrupted := run.Summary.Complete && !slices.Contains(run.Summary.Labels, record.Resumed)
	for _, plan := range plans {
		if _, stated := run.Summary.Step(plan.Number); !stated && uninterrupted {
			o.Disagreements = append(o.Disagreements,
				fmt.Sprintf("Step %d has records, and is not in %s.", plan.Number, runfolder.SummaryFile))
		}
	}
	return nil
}

func drawStep(run runfolder.Run, plan record.StepPlan, earlier []record.Step) (_ record.Step, err error) {
	e := qos.NewEvidence(plan)
	e.Account, err = run.Account(plan.Number)
	if err != nil {
		return record.Step{}, err
	}
	instances := map[string]int{}
	for i, rules := range plan.Rules {
		instances[rules.Instance] = i
	}
	for second, err := range run.Seconds(plan.Number) {
		i, planned := instances[second.Instance]
		if err != nil {
			return record.Step{}, err
		} else if !planned {
			return record.Step{}, fmt.Errorf("step %d has a record of %q, which its plan lacks",
				plan.Number, second.Instance)
		}
		e.Add(i, second)
	}
	return conclude.Step(e, run.Counters(plan.Number), earlier)
}

func drawRun(s *record.Summary) {
	switch {
	case slices.Contains(s.Labels, record.Imported):
		s.Departures = conclude.Departures(*s)
	case s.Repeats == nil && s.Variants == nil:
		drawCurve(s, *s)
		conclude.Repeat(s)
	default:
		for i, stated := range s.Repeats {
			one := s.Of(stated)
			if i == 0 {
				drawCurve(s, one)
				one.Curve = s.Curve
			}
			conclude.Repeat(&one)
			s.Repeats[i] = one.AsRepeat(stated.RepeatID)
			s.Repeats[i].Switched = stated.Switched
		}
		var margin float64
		if s.Gate != nil {
			margin = s.Gate.Margin
		}
		conclude.Rounds(s, margin)
	}
}

func drawCurve(s *record.Summary, first record.Summary) {
	if s.Curve != nil {
		s.Curve = conclude.Curve(first, s.Curve.Search)
	}
}
