package report

import (
	"slices"

	"tilemark/internal/record"
	"tilemark/internal/report/chart"
	"tilemark/internal/report/phrase"
)

// pace is how throughput is stated: as so many of what it names each minute or, if it is empty, in ops/s.
type pace string

// paceOf returns a workload's custom.
func paceOf(s record.Summary, workload string) pace {
	for _, in := range s.Setup.Instances {
		if phrase.Line(in.Workload) == phrase.Line(workload) {
			return pace(phrase.Line(in.Counts))
		}
	}
	return ""
}

// runPace returns the custom for a whole step's throughput, which all of its workloads must share.
func runPace(s record.Summary) pace {
	all := s.Setup.Instances
	if len(all) == 0 || slices.ContainsFunc(all, func(in record.Instance) bool { return in.Counts != all[0].Counts }) {
		return ""
	}
	return paceOf(s, all[0].Workload)
}

// unit reads like "ops/s" or "orders/min".
func (p pace) unit() string {
	if p == "" {
		return string(record.OpsPerSecond)
	}
	return string(p) + "/min"
}

// amount converts operations a second to the unit.
func (p pace) amount(perSecond float64) float64 {
	if p == "" {
		return perSecond
	}
	return 60 * perSecond
}

func (p pace) number(perSecond float64) string { return phrase.Number(p.amount(perSecond)) }

// words reads like "2,719 ops/s" or "3,480 orders a minute".
func (p pace) words(perSecond float64) string {
	if p == "" {
		return phrase.Throughput(perSecond)
	}
	return p.number(perSecond) + " " + string(p) + " a minute"
}

func (p pace) axis(of string) chart.Axis {
	return chart.Axis{Title: of + ", " + p.unit(), Format: phrase.Number}
}
