package report

import (
	"fmt"
	"maps"
	"slices"

	"tilemark/internal/record"
	"tilemark/internal/report/phrase"
)

func scalingSection(in *input) section {
	s := in.summary
	if byMetrics(s) {
		return section{}
	}
	return newSection("Scaling", compact, scalingOf(s).table(runRateUnit(s)))
}

// scaling is a scale-up study's sizes, in rising order. It is empty for any other run.
type scaling []size

// size is the last step at one number of CPUs or instances. A figure that was not measured is nil.
type size struct {
	step                   record.Step
	throughput, efficiency *float64
}

func scalingOf(s record.Summary) (sizes scaling) {
	last := map[record.Scale]record.Step{}
	for _, step := range s.Steps {
		if step.Scale.Size() > 0 {
			last[step.Scale] = step
		}
	}
	for _, step := range slices.SortedFunc(maps.Values(last), byPosition) {
		z := size{step: step}
		if perSecond, ok := phrase.StepThroughput(step); ok {
			z.throughput = &perSecond
		}
		// Efficiency depends on another step, so it may be only among the run's metrics.
		for _, m := range slices.Concat(s.Metrics, step.Metrics) {
			if m.Name == record.ScalingEfficiency && m.Of.Scale == step.Scale && step.Verdict == record.Pass {
				z.efficiency = &m.Value
			}
		}
		sizes = append(sizes, z)
	}
	return sizes
}

// ideal returns the throughput at which a size would have an efficiency of 1, or nil if no size has an efficiency.
func (sizes scaling) ideal(at size) *float64 {
	for _, z := range sizes {
		if z.throughput != nil && z.efficiency != nil && *z.efficiency > 0 {
			return new(*z.throughput / *z.efficiency * position(at.step) / position(z.step))
		}
	}
	return nil
}

// headline gives the result at the largest size or, if there is none, says so and gives the largest that has one.
func (sizes scaling) headline(p rateUnit) string {
	largest := sizes[len(sizes)-1].step
	for _, z := range slices.Backward(sizes) {
		if z.step.Verdict != record.Pass || z.throughput == nil {
			continue
		}
		text := fmt.Sprintf("%s at %v", p.words(*z.throughput), z.step.Scale)
		if z.efficiency != nil {
			text += ", scaling efficiency " + phrase.Efficiency(*z.efficiency)
		}
		if z.step.Scale != largest.Scale {
			text = fmt.Sprintf("no result at %v; %s", largest.Scale, text)
		}
		return text
	}
	return fmt.Sprintf("no result at any size up to %v", largest.Scale)
}

func (sizes scaling) table(p rateUnit) table {
	if len(sizes) == 0 {
		return table{}
	}
	t := table{
		Columns: []column{
			numbers(positionUnit(sizes[0].step)), numbers("load"), words("verdict"),
			numbers(p.unit()), numbers("ideal"), numbers("scaling efficiency"),
		},
		Footnote: "The ideal grows in proportion from the smallest size. " +
			"Scaling efficiency is throughput as a share of it, for a step that passed.",
	}
	for _, z := range sizes {
		verdict := verdictCell(z.step.Verdict)
		verdict.Link = stepID(z.step.Number)
		t.add(count(int64(z.step.Scale.Size())), plain(fmt.Sprint(z.step.Load)), verdict,
			optional(z.throughput, p.number), optional(sizes.ideal(z), p.number),
			optional(z.efficiency, phrase.Efficiency))
	}
	return t
}
