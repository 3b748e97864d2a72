package conclude

import (
	"slices"

	"tilemark/internal/record"
)

// withoutOthers takes other programs' CPU time out of the figures that count all that a job's hosts did. On a large
// host such programs take nothing from the job, and so leave it valid, but they would still be counted as its cost.
func withoutOthers(step record.Step) []record.Metric {
	var busy, others float64
	for _, c := range step.Counters {
		if c.Kind == record.OfHost {
			busy += c.Values[record.BusyCPUs]
		}
	}
	for _, host := range step.Others {
		others += host.CPUs
	}
	if others == 0 {
		return step.Metrics
	}
	var metrics []record.Metric
	for _, m := range step.Metrics {
		if slices.Contains([]string{record.HostCPUPerGigabit, record.HostCPUPerOperation}, m.Name) {
			if others > busy/2 {
				continue // what is left would be the small difference of two large and inexact figures
			}
			own := record.NewMetric(m.Name, m.Of, m.Unit, m.Better, m.Value*(1-others/busy))
			own.Headline = m.Headline
			m = own
		}
		metrics = append(metrics, m)
	}
	return metrics
}
