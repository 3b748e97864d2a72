package conclude

import (
	"strings"

	"tilemark/internal/power"
	"tilemark/internal/record"
)

// Power judges the readings of a window's meters. It returns nil if nothing was metered.
func Power(m *record.Metering) *record.Power {
	if m == nil {
		return nil
	}
	return new(power.Judge(m.Meters, m.Readings, m.From, m.Length, m.Hosts))
}

func wattsOf(p *record.Power, name string, of record.Subject) (metrics []record.Metric) {
	if p == nil {
		return nil
	}
	for _, sum := range p.Sums {
		of.Covers = sum.Covers
		if sum.Watts != nil {
			metrics = append(metrics, record.NewMetric(name, of, record.WattsUnit, record.Lower, float64(*sum.Watts)))
		}
	}
	return metrics
}

// powerMetrics gives a step's watts and, if it passed, its figures for each kilowatt of whole servers.
func powerMetrics(step record.Step) []record.Metric {
	metrics := wattsOf(step.Power, record.MeanWatts, step.Subject())
	for i := range metrics {
		metrics[i].Headline = step.Purpose == record.Fixed
	}
	if step.Verdict != record.Pass {
		return metrics
	}
	var figures []record.Metric
	for _, name := range []string{record.Score, record.AppScore, record.Throughput} {
		if m, ok := step.Metric(name); ok {
			figures = append(figures, m)
		}
	}
	// A path's load is only its peak, and a tenant may be overloaded.
	if step.Users > 0 && step.Path == nil && step.Tenancy == "" {
		users := record.Metric{Name: string(record.Users), Unit: record.Users.Unit(), Value: float64(step.Users)}
		figures = append(figures, users)
	}
	for _, covers := range []record.Coverage{record.CoversServer, record.CoversServerAndStorage} {
		of := step.Subject()
		of.Covers = covers
		if watts, known := step.Power.Of(covers); known {
			for _, m := range figures {
				name, value := m.Name+record.PerKilowatt, 1000*m.Value/float64(watts)
				metrics = append(metrics, record.NewMetric(name, of, m.Unit+"/kW", record.Higher, value))
			}
		}
	}
	return metrics
}

// idleMetrics gives the power that followed the last step.
func idleMetrics(steps []record.Step) []record.Metric {
	if len(steps) == 0 {
		return nil
	}
	return wattsOf(steps[len(steps)-1].Idle, record.IdleWatts, record.Subject{})
}

// isScore reports whether a figure at a search's maximum describes the whole run,
// and so can be compared with that of a run that found another maximum.
func isScore(name string, axis record.Axis) bool {
	plain, perKilowatt := strings.CutSuffix(name, record.PerKilowatt)
	switch plain {
	case record.AppScore, record.InfraScore, record.Score, string(record.Users):
		return true
	}
	return perKilowatt && axis == record.Rate
}
