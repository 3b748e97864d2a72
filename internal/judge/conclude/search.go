package conclude

import (
	"cmp"
	"fmt"
	"slices"

	"tilemark/internal/judge/search"
	"tilemark/internal/record"
)

// searching returns the steps of a search that were not aborted.
func searching(s record.Summary) []record.Step {
	return slices.DeleteFunc(Standing(s.Steps), func(step record.Step) bool { return step.Purpose == record.Fixed })
}

// Next says what a repeat's search does next. It also returns the number of the step that bounds it from above, or 0.
// A failed audit ends it: stepping down would report a maximum for a platform that loses data.
func Next(s record.Summary) (next search.Decision, aboveStep int) {
	steps := searching(s)
	if n := len(steps); n > 0 && lostData(steps[n-1]) {
		return search.Decision{Done: true}, steps[n-1].Number
	}
	config, steps := scopeOf(s)
	next = search.Next(config, trialsOf(s, steps))
	if next.Above >= 0 {
		aboveStep = steps[next.Above].Number
	}
	return next, aboveStep
}

// scopeOf returns the loads that a search may try, and those of its steps that bear on it.
func scopeOf(s record.Summary) (search.Config, []record.Step) {
	config, steps := search.Config{Axis: s.Search.Axis, SearchPlan: s.Search.Plan}, searching(s)
	if s.Search.Ceiling != nil {
		config.Highest = s.Search.Ceiling.Load.Amount()
		// Loads that ran before a limit of the setup showed itself cannot be confirmed, and so bound nothing.
		steps = slices.DeleteFunc(steps, func(step record.Step) bool { return step.Amount() > config.Highest })
	}
	return config, steps
}

func maximumMetric(axis record.Axis, maximum float64, atLeast bool) record.Metric {
	metric := record.NewMetric(axis.MaximumName(), record.Subject{}, axis.Unit(), record.Higher, maximum)
	metric.Headline, metric.AtLeast = true, atLeast
	return metric
}

// endSearch reports the confirmed load, and says whether a real failure lies above it.
func endSearch(s *record.Summary) {
	end := func(verdict record.Verdict, reasons ...string) { s.Verdict, s.Reasons = verdict, reasons }
	next, aboveStep := Next(*s)
	state := s.Search
	state.AboveStep = aboveStep
	state.MaximumStep, state.Resolution = 0, state.Plan.Resolution
	state.Variation, state.Readings = nil, 0
	above, bounded := s.Step(state.AboveStep)
	switch {
	case !next.Done:
		end(record.Invalid, "The steps do not bring the search to an end.")
		return
	case lostData(above):
		lost := fmt.Sprintf("Data was lost or corrupted at %v. No load excuses that, so there is no maximum.",
			above.Load)
		end(record.Fail, lost, above.Reasons[0])
		return
	case next.Maximum == 0:
		lowest := fmt.Sprintf("Even the lowest load, %v, did not pass.", above.Load)
		end(above.Verdict, append([]string{lowest}, above.Reasons...)...)
		return
	}
	load := state.Axis.At(next.Maximum)
	step := medianConfirmation(searching(*s), load)
	Label(s, step.Labels...)
	state.MaximumStep = step.Number
	atLeast := !bounded || above.Verdict != record.Fail
	s.Metrics = append([]record.Metric{maximumMetric(state.Axis, next.Maximum, atLeast)}, step.Metrics...)
	for i, m := range s.Metrics {
		if isScore(m.Name, state.Axis) {
			s.Metrics[i].Headline, s.Metrics[i].Of = true, record.Subject{Covers: m.Of.Covers}
		}
	}

	inconclusive := fmt.Sprintf("Not conclusive: the platform may hold more than %v.", load)
	switch {
	case bounded && above.Verdict == record.Fail:
		state.Resolution = max(state.Resolution, above.Amount()/next.Maximum-1)
		addRanges(s, above)
		end(record.Pass)
	case bounded:
		end(record.Invalid, inconclusive, fmt.Sprintf("At %v: %s", above.Load, above.Reasons[0]))
	case next.Maximum == state.Plan.Highest:
		end(record.Pass, fmt.Sprintf("The highest load that the study allows, %v, passed. "+
			"Raise load.to to find the maximum.", load))
	case state.Ceiling == nil:
		end(record.Invalid, inconclusive)
	case state.Ceiling.Resource == string(record.DescriptorsResource):
		end(record.Invalid, inconclusive, state.Ceiling.String()) // our shortage, and not the platform's
	default:
		end(record.Pass, state.Ceiling.String())
	}
}

// medianConfirmation returns the middle one, by score or else by throughput, of the steps that confirmed a load.
func medianConfirmation(steps []record.Step, load record.Load) record.Step {
	steps = slices.DeleteFunc(steps, func(s record.Step) bool {
		return s.Load != load || s.Purpose != record.Confirm || s.Verdict != record.Pass
	})
	slices.SortStableFunc(steps, func(a, b record.Step) int { return cmp.Compare(merit(a), merit(b)) })
	return steps[(len(steps)-1)/2]
}

func merit(step record.Step) float64 {
	score, _ := step.Metric(record.AppScore)
	throughput, _ := step.Metric(record.Throughput)
	full, _ := step.Metric(record.Score)
	return cmp.Or(full.Value, score.Value, throughput.Value)
}

// Curve returns what a repeat's search has found, or nil if that is no maximum.
func Curve(s record.Summary, state record.Search) *record.Curve {
	s.Search, s.Metrics, s.Labels = &state, nil, slices.Clone(s.Labels)
	endSearch(&s)
	if state.MaximumStep == 0 {
		return nil
	}
	maximum := s.Metrics[0]
	return &record.Curve{
		Search: state, Maximum: state.Axis.At(maximum.Value), Range: maximum.Range, AtLeast: maximum.AtLeast,
		Verdict: s.Verdict, Reasons: s.Reasons,
	}
}
