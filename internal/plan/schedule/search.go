package schedule

import (
	"math"
	"slices"

	"tilemark/internal/judge/conclude"
	"tilemark/internal/judge/search"
	"tilemark/internal/record"
)

// Search looks for the highest load that passes.
type Search struct{ search.Config }

// summary returns the history in the form from which searches are judged.
func (s Search) summary(h History) record.Summary {
	return record.Summary{
		Steps: h.Steps, Labels: h.Labels, Setup: record.Setup{Hosts: h.Hosts},
		Search: &record.Search{Axis: s.Axis, Resolution: s.Resolution, Plan: s.SearchPlan, Ceiling: h.Ceiling},
	}
}

// Ahead implements Schedule.
func (s Search) Ahead(h History) []Stage {
	next, _ := conclude.Next(s.summary(h))
	if next.Done {
		return nil
	}
	ahead := stages(next.Probes, next.Confirmations)
	ahead[0].Level = Level{Load: s.Axis.At(next.Load)}
	// The first load was checked before the run.
	tried := highestBelow(h, math.Inf(1))
	ahead[0].Unchecked = tried > 0 && next.Load > tried
	return ahead
}

// Expected implements Schedule.
func (s Search) Expected(bool) []Stage {
	// Many searches also lose a confirmation.
	start := search.Next(s.Config, nil)
	return stages(start.Probes, start.Confirmations+1)
}

func stages(probes, confirmations int) []Stage {
	return slices.Concat(
		slices.Repeat([]Stage{{Purpose: record.Probe}}, probes),
		slices.Repeat([]Stage{{Purpose: record.Confirm}}, confirmations),
	)
}

// Below implements Schedule. It takes the loads that have run to fit.
func (s Search) Below(h History, amount float64, fits func(Level) bool) (record.Load, bool) {
	known := max(s.Lowest, highestBelow(h, amount))
	if s.Start < amount {
		known = max(known, s.Start)
	}
	if known >= amount {
		return record.Load{}, false
	}
	highest := s.HighestThat(known, amount, func(lower float64) bool { return fits(Level{Load: s.Axis.At(lower)}) })
	return s.Axis.At(highest), true
}

// highestBelow returns the highest load under an amount that has run, or 0.
func highestBelow(h History, amount float64) (highest float64) {
	for _, step := range conclude.Standing(h.Steps) {
		if step.Amount() < amount {
			highest = max(highest, step.Amount())
		}
	}
	return highest
}

// Reach implements Schedule.
func (s Search) Reach(times float64) (Level, bool) {
	amount := s.Start * times
	if s.Highest > 0 {
		amount = min(amount, s.Highest)
	}
	return Level{Load: s.Axis.At(amount)}, true
}

// State implements Schedule.
func (s Search) State(h History) (*record.Search, *record.Curve) {
	summary := s.summary(h)
	_, summary.Search.AboveStep = conclude.Next(summary)
	return summary.Search, nil
}
