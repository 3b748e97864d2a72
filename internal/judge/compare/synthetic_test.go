package compare

import (
	"math"

	"tilemark/internal/record"
)

// operation has so many due and failed, and latencies in ms of 1, 2, 3 and 4 times its median.
func operation(name string, due, failed int64, p50 float64) record.Operation {
	op := record.Operation{
		Instance: "http", Name: name, Class: record.Foreground, Due: due, OK: due - failed, Failed: failed,
	}
	if op.OK > 0 {
		at := func(times float64) *record.Millis { return new(record.Millis(times * p50)) }
		op.P50, op.P90, op.P99, op.Max = at(1), at(2), at(3), at(4)
	}
	return op
}

// wobble is a noise of up to 0.5%.
func wobble(repeat int) float64 { return 1 + 0.005*math.Sin(float64(repeat)) }

// fixedRun makes a run of one step in each repeat. Its only metric is a throughput that never varies,
// so all that the gate finds is in the steps.
func fixedRun(name string, repeats int, fill func(step *record.Step)) Side {
	s := side(name, rate())
	s.Setup.Version, s.Rules = "1", record.CurrentRules
	for repeat := 1; repeat <= repeats; repeat++ {
		step := record.Step{
			Purpose: record.Fixed, RepeatID: record.RepeatID{Repeat: repeat}, Load: record.Load{Rate: 100},
			Seconds: 10, Verdict: record.Pass,
		}
		fill(&step)
		s.Steps, s.Metrics[0].Samples = append(s.Steps, step), append(s.Metrics[0].Samples, 100)
	}
	return s
}

// searchRun makes six searches that pass each of the loads, and end at the last.
func searchRun(name string, loads []int, operations func(users, repeat int) []record.Operation) Side {
	maximum := record.Metric{Name: "max_users", Unit: "users", Better: record.Higher, Headline: true}
	s := side(name, maximum)
	s.Setup.Version, s.Rules = "1", record.CurrentRules
	for repeat := 1; repeat <= 6; repeat++ {
		for _, users := range loads {
			s.Steps = append(s.Steps, record.Step{
				Purpose: record.Probe, RepeatID: record.RepeatID{Repeat: repeat}, Load: record.Load{Users: users},
				Seconds: 10, Verdict: record.Pass, Operations: operations(users, repeat),
			})
		}
		s.Metrics[0].Samples = append(s.Metrics[0].Samples, float64(loads[len(loads)-1]))
	}
	return s
}

// asVariants makes one run of two.
func asVariants(sides ...Side) record.Summary {
	s := record.Summary{Complete: true}
	for _, side := range sides {
		s.Variants = append(s.Variants, record.Variant{Name: side.Name, Setup: side.Setup})
		for _, m := range side.Metrics {
			m.Of.Variant = side.Name
			s.Metrics = append(s.Metrics, m)
		}
		for _, step := range side.Steps {
			step.Variant = side.Name
			s.Steps = append(s.Steps, step)
		}
	}
	return s
}
