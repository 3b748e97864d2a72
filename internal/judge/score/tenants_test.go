package score_test

import (
	"maps"
	"testing"

	"tilemark/internal/judge/score"
	"tilemark/internal/record"
)

func TestTenants(t *testing.T) {
	tenant := func(name string, throughput float64, p99 record.Millis, ratio *float64) record.InstanceResult {
		return record.InstanceResult{Name: name, Throughput: &throughput, P99: &p99, Ratio: ratio}
	}
	for name, c := range map[string]struct {
		alone record.Verdict
		ratio *float64
		want  map[string]float64
	}{
		"a neighbour at half of its rate": {record.Pass, new(0.5), map[string]float64{"isolation_throughput shop": 0.8, "isolation_p99 shop": 3, "fairness ": 0.9}},
		"a neighbour with no rate":        {record.Pass, nil, map[string]float64{"isolation_throughput shop": 0.8, "isolation_p99 shop": 3}},
		"no figures alone":                {record.Invalid, new(1.0), map[string]float64{"fairness ": 1}},
	} {
		alone := record.Step{Tenancy: record.Alone("shop"), Verdict: c.alone, Instances: []record.InstanceResult{tenant("shop", 100, 10, new(1.0))}}
		together := record.Step{Instances: []record.InstanceResult{tenant("shop", 80, 30, new(1.0)), tenant("neighbour", 7, 900, c.ratio)}}
		got := map[string]float64{}
		for _, m := range score.Tenants([]record.Step{alone}, together) {
			got[m.Name+" "+m.Of.Instance] = m.Value
		}
		if !maps.EqualFunc(got, c.want, near) {
			t.Errorf("%s: %v", name, got)
		}
	}
}
