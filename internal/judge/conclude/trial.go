package conclude

import (
	"slices"

	"tilemark/internal/judge/search"
	"tilemark/internal/record"
)

// trialsOf returns what a search needs to know of some of a repeat's steps.
func trialsOf(s record.Summary, steps []record.Step) []search.Trial {
	trials := make([]search.Trial, len(steps))
	for i, step := range steps {
		throughput, _ := step.Metric(record.Throughput)
		trials[i] = search.Trial{
			Load: step.Amount(), Purpose: step.Purpose, Verdict: step.Verdict,
			Narrow: step.Cause != nil && step.Cause.Narrow,
			Busy:   busy(s, step), Throughput: throughput.Value, Seconds: step.Seconds,
		}
		if step.KeptUp != nil {
			trials[i].KeptUp = *step.KeptUp
		}
		if step.KeptUpError != nil {
			trials[i].KeptUpError = *step.KeptUpError
		}
		if _, limit, ok := record.Nearest(step.Operations); ok {
			trials[i].Pressure, _ = limit.Pressure()
		}
	}
	return trials
}

// busy returns the share in use of the CPUs that more load will run out of: the
// busiest node's or, since tiles and desktops bring their own nodes, the hosts'.
func busy(s record.Summary, step record.Step) (share float64) {
	var hosts int
	for _, host := range s.Setup.Hosts {
		hosts += host.CPUs
	}
	beside := slices.Contains(s.Labels, record.DriverSharedMachine)
	growing := step.Tiles > 0 || step.Passes > 0
	for _, u := range step.Usage {
		switch {
		case growing && hosts > 0 && (beside || !u.Driver):
			share += u.CPUs / float64(hosts)
		case !growing && !u.Driver && u.CPULimit > 0:
			share = max(share, u.CPUs/u.CPULimit)
		}
	}
	return share
}
