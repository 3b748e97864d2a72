package run

import (
	"errors"
	"fmt"
	"slices"

	"tilemark/internal/judge/conclude"
	"tilemark/internal/judge/verify"
	"tilemark/internal/record"
	"tilemark/internal/runfolder"
)

// byCurrentRules returns an unfinished run's summary as today's rules judge its records, so that
// to go on with it gives no mixture. An error reads well after "cannot be resumed: ".
func byCurrentRules(run runfolder.Run) (record.Summary, error) {
	stated := run.Summary
	switch {
	case stated.JudgedBy() == record.CurrentRules:
		return stated, nil
	case stated.JudgedBy() > record.CurrentRules:
		return stated, errors.New("its steps were judged by the rules of a later tilemark; upgrade tilemark")
	}
	s, err := verify.Redraw(run)
	if err != nil {
		return stated, fmt.Errorf("its steps were judged by earlier rules, and cannot be judged again: %w", err)
	}
	if stated.Curve != nil && (s.Curve == nil || s.Curve.Maximum != stated.Curve.Maximum) {
		return stated, fmt.Errorf("its loads are shares of a maximum, %v, that today's rules do not confirm; "+
			"run its study anew", stated.Curve.Maximum)
	}
	s.Rules = record.CurrentRules
	outdated := func(label record.Label) bool { return anyHas(stated.Steps, label) && !anyHas(s.Steps, label) }
	s.Labels = slices.DeleteFunc(s.Labels, outdated)
	for i := range s.Repeats {
		repeat := &s.Repeats[i]
		repeat.Labels = slices.DeleteFunc(repeat.Labels, outdated)
		// A search that had ended goes on if its maximum no longer stands.
		if repeat.Search != nil {
			next, _ := conclude.Next(s.Of(*repeat))
			repeat.Complete = repeat.Complete && next.Done
		}
	}
	return s, nil
}

func anyHas(steps []record.Step, label record.Label) bool {
	return slices.ContainsFunc(steps, func(step record.Step) bool { return slices.Contains(step.Labels, label) })
}
