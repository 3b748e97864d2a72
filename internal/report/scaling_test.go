package report

import (
	"slices"
	"testing"

	"tilemark/internal/record"
)

// sized is a step at the same load whatever its size.
func sized(cpus int, verdict record.Verdict, perSecond float64) record.Step {
	step := record.Step{Load: record.Load{Users: 8}, Scale: record.Scale{CPUs: cpus}, Verdict: verdict}
	step.Metrics = []record.Metric{{Name: record.Throughput, Of: step.Subject(), Value: perSecond}}
	return step
}

func efficiency(cpus int, ratio float64) record.Metric {
	return record.Metric{Name: record.ScalingEfficiency, Of: record.Subject{Scale: record.Scale{CPUs: cpus}}, Value: ratio}
}

func TestScaling(t *testing.T) {
	s := normalize(record.Summary{
		Steps:   []record.Step{sized(8, record.Pass, 300), sized(2, record.Pass, 100), sized(4, record.Fail, 150)},
		Metrics: []record.Metric{efficiency(2, 1+1e-12), efficiency(8, 0.75)},
	})
	wantRows(t, scalingOf(s).table(""), "2|8 users|pass|100|100|100%", "4|8 users|fail|150|200|-", "8|8 users|pass|300|400|75%")
	wantAll(t, headline(s), "300 ops/s at 8 CPUs, scaling efficiency 75%")
	if steps := len(curve(s)); steps != 3 {
		t.Errorf("%d steps on the curve, want one for each size", steps)
	}

	s.Setup.Instances, s.Metrics[0].Value = []record.Instance{storeInstance}, 1
	lines := curveFigures(s)[0].Chart.Panels[0].Lines
	if ideal, line := ys(lines[0].Points), ys(lines[1].Points); !slices.Equal(ideal, []float64{6000, 12_000, 24_000}) ||
		!slices.Equal(line, []float64{6000, -1, 18_000}) {
		t.Errorf("the ideal is %v and the line %v, in orders a minute", ideal, line)
	}
}

func TestScalingWithoutASmallestSizeHasNoIdeal(t *testing.T) {
	s := normalize(record.Summary{Steps: []record.Step{sized(1, record.Invalid, 10), sized(2, record.Pass, 100)}})
	wantRows(t, scalingOf(s).table(""), "1|8 users|invalid|10|-|-", "2|8 users|pass|100|-|-")
	if figures := curveFigures(s); len(figures) != 1 || len(figures[0].Chart.Panels[0].Lines[0].Points) > 0 {
		t.Errorf("got %d figures; want only throughput, without an ideal", len(figures))
	}
	s.Steps[1].Verdict = record.Fail
	wantAll(t, headline(s), "no result at any size up to 2 CPUs")
}
