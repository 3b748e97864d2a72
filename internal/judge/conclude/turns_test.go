package conclude_test

import (
	"slices"
	"testing"

	"tilemark/internal/judge/conclude"
	"tilemark/internal/record"
)

func TestASweepThatLostAPointGivesNoMaximum(t *testing.T) {
	const none = -1
	for lost := none; lost < 3; lost++ {
		s := record.Summary{Complete: true}
		for i, verdict := range []record.Verdict{record.Pass, record.Fail, record.Fail} {
			step := record.Step{
				Purpose: record.Fixed, Job: "oltp", Point: record.Point{Workers: 1, Outstanding: 1 << i}, Verdict: verdict,
				Reasons: []string{"It was slow."}, Limits: []record.JobLimit{{}}, Turns: &record.Turns{Superseded: i == lost},
			}
			step.Metrics = []record.Metric{record.NewMetric(record.Throughput, step.Subject(), record.OpsPerSecond, record.Higher, 100)}
			s.Steps = append(s.Steps, step)
		}
		conclude.Repeat(&s)
		has := slices.ContainsFunc(s.Metrics, func(m record.Metric) bool { return m.Name == record.MaxThroughput })
		if has != (lost == none) || s.Verdict != record.Pass {
			t.Errorf("without point %d, the verdict is %s, and there is a maximum: %v", lost, s.Verdict, has)
		}
	}
}
