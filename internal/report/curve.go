package report

import (
	"cmp"
	"maps"
	"slices"

	"tilemark/internal/record"
	"tilemark/internal/report/chart"
	"tilemark/internal/report/phrase"
)

// position is where a step lies among the others: its size in a scale-up study, and otherwise its load.
func position(step record.Step) float64 { return cmp.Or(float64(step.Scale.Size()), step.Amount()) }

func positionUnit(step record.Step) string {
	switch {
	case step.Scale.CPUs > 0:
		return "CPUs"
	case step.Scale.Instances > 0:
		return "instances"
	}
	return string(step.Axis().Unit())
}

func byPosition(a, b record.Step) int {
	return cmp.Or(cmp.Compare(position(a), position(b)), cmp.Compare(a.Number, b.Number))
}

// pointAt puts a figure at a step's position, or leaves a gap if there is none.
func pointAt(step record.Step, value *float64) chart.Point {
	if value == nil {
		return chart.Gap
	}
	return chart.Point{X: position(step), Y: *value}
}

// curve returns one step for each position, in rising order. Where several steps share a position,
// it takes the one that decided the result, or else the last.
func curve(s record.Summary) []record.Step {
	chosen := map[record.Subject]record.Step{}
	for _, step := range slices.Concat(s.Steps, keySteps(s)) {
		chosen[step.Subject()] = step
	}
	return slices.SortedFunc(maps.Values(chosen), byPosition)
}

// loadChart puts a panel over an axis of load, with a search's maximum marked.
func loadChart(s record.Summary, width float64, panel chart.Panel) chart.Chart {
	panel.Height = curveHeight
	c := chart.Chart{Width: width, X: loadAxis(s.Steps[0].Load), Panels: []chart.Panel{panel}}
	if m, ok := maximumMetric(s); ok && m.Value <= slices.MaxFunc(s.Steps, byPosition).Amount() {
		c.Mark = &chart.Rule{At: m.Value, Label: "maximum"}
		if m.AtLeast {
			c.Mark.Label = "confirmed"
		}
	}
	return c
}

func loadAxis(load record.Load) chart.Axis {
	return chart.Axis{Title: "load, " + string(load.Axis().Unit()), Format: phrase.Number}
}

// trend is one figure of one operation, at each of a list of steps.
type trend struct {
	name   string
	values []*float64 // nil where the step has no such figure
	peak   float64
}

// reading is one figure of an operation, such as its p99 as a fraction of its limit.
type reading struct {
	percentile record.Percentile
	value      float64
}

func pressures(op record.Operation) (readings []reading) {
	for _, limit := range op.Limits {
		if pressure, ok := limit.Pressure(); ok {
			readings = append(readings, reading{limit.Percentile, pressure})
		}
	}
	return readings
}

// trendsOf follows each reading through the steps. The highest come first,
// judged at the step with the given number, or else at the last.
func trendsOf(steps []record.Step, judgedAt int, read func(record.Operation) []reading) []trend {
	var all []record.Operation
	for _, step := range steps {
		all = append(all, step.Operations...)
	}
	name := phrase.Names(all)
	var trends []trend
	index := map[string]int{}
	for i, step := range steps {
		for _, op := range step.Operations {
			for _, r := range read(op) {
				key := name(op.Instance, op.Name) + " " + r.percentile.String()
				if _, seen := index[key]; !seen {
					index[key] = len(trends)
					trends = append(trends, trend{name: key, values: make([]*float64, len(steps))})
				}
				t := &trends[index[key]]
				t.values[i] = &r.value
				t.peak = max(t.peak, r.value)
			}
		}
	}
	at := slices.IndexFunc(steps, func(step record.Step) bool { return step.Number == judgedAt })
	if at < 0 {
		at = len(steps) - 1
	}
	rank := func(t trend) float64 {
		if t.values[at] == nil {
			return 0
		}
		return *t.values[at]
	}
	slices.SortStableFunc(trends, func(a, b trend) int {
		return cmp.Or(cmp.Compare(rank(b), rank(a)), cmp.Compare(b.peak, a.peak))
	})
	return trends
}
