package report

import (
	"slices"

	"tilemark/internal/record"
	"tilemark/internal/report/chart"
	"tilemark/internal/report/phrase"
)

// rateUnit is the unit in which throughput is stated. It names what is counted each minute, such as
// "orders". If it is empty, the unit is ops/s.
type rateUnit string

// workloadRateUnit returns the unit that is customary for a workload.
func workloadRateUnit(s record.Summary, workload string) rateUnit {
	for _, in := range s.Setup.Instances {
		if phrase.Line(in.Workload) == phrase.Line(workload) {
			return rateUnit(phrase.Line(in.Counts))
		}
	}
	return ""
}

// runRateUnit returns the unit of a whole step's throughput. It is ops/s unless all workloads share another.
func runRateUnit(s record.Summary) rateUnit {
	all := s.Setup.Instances
	if len(all) == 0 || slices.ContainsFunc(all, func(in record.Instance) bool { return in.Counts != all[0].Counts }) {
		return ""
	}
	return workloadRateUnit(s, all[0].Workload)
}

// unit reads like "ops/s" or "orders/min".
func (p rateUnit) unit() string {
	if p == "" {
		return string(record.OpsPerSecond)
	}
	return string(p) + "/min"
}

// amount converts operations a second to the unit.
func (p rateUnit) amount(perSecond float64) float64 {
	if p == "" {
		return perSecond
	}
	return 60 * perSecond
}

func (p rateUnit) number(perSecond float64) string { return phrase.Number(p.amount(perSecond)) }

// words reads like "2,719 ops/s" or "3,480 orders a minute".
func (p rateUnit) words(perSecond float64) string {
	if p == "" {
		return phrase.Throughput(perSecond)
	}
	return p.number(perSecond) + " " + string(p) + " a minute"
}

func (p rateUnit) axis(of string) chart.Axis {
	return chart.Axis{Title: of + ", " + p.unit(), Format: phrase.Number}
}
