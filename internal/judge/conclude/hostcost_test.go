package conclude

import (
	"testing"
	"time"

	"tilemark/internal/judge/qos"
	"tilemark/internal/record"
)

func TestAJobsCostLeavesOutOtherPrograms(t *testing.T) {
	// The host keeps 4 CPUs busy, and a want of 0 means that there is no figure.
	for others, want := range map[float64]float64{0: 2, 1: 1.5, 3: 0} {
		e := qos.NewEvidence(
			record.StepPlan{Job: "web-get", Purpose: record.Fixed, Timing: record.Timing{Measure: time.Second}},
		)
		e.Window = time.Second
		e.Figures = []record.Metric{
			record.NewMetric(record.HostCPUPerGigabit, record.Subject{}, record.CPUsPerGigabit, record.Lower, 2),
			record.NewMetric(record.Throughput, record.Subject{}, record.OpsPerSecond, record.Higher, 100),
		}
		step, err := Step(e, func(yield func(record.Counters, error) bool) {
			for kind, busy := range map[record.Counted]float64{record.OfHost: 4, record.OfOthers: others} {
				yield(
					record.Counters{Kind: kind, Name: "h", Ended: 1, Seconds: 1, Values: values{record.BusyCPUs: busy}},
					nil,
				)
			}
		}, nil)
		cost, known := step.Metric(record.HostCPUPerGigabit)
		throughput, _ := step.Metric(record.Throughput)
		if err != nil || cost.Value != want || known != (want > 0) || throughput.Value != 100 {
			t.Errorf("beside %v CPUs of others: %+v, %v", others, step.Metrics, err)
		}
	}
}
