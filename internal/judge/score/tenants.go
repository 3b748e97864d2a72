package score

import "tilemark/internal/record"

// Tenants returns the isolation of each tenant that has run alone in an earlier step, and the fairness among all.
func Tenants(earlier []record.Step, together record.Step) (metrics []record.Metric) {
	add := func(name, tenant string, better record.Direction, value float64) {
		m := record.NewMetric(name, record.Subject{Instance: tenant}, record.Ratio, better, value)
		m.Headline = true
		metrics = append(metrics, m)
	}
	var sum, squares, counted float64
	for _, in := range together.Instances {
		if in.Ratio != nil {
			ratio := *in.Ratio
			sum += ratio
			squares += ratio * ratio
			counted++
		}
		for _, step := range earlier {
			if step.Tenancy != record.Alone(in.Name) || step.Verdict == record.Invalid {
				continue
			}
			if alone := step.Instances[0].Throughput; alone != nil && *alone > 0 && in.Throughput != nil {
				add(record.IsolationThroughput, in.Name, record.Higher, *in.Throughput / *alone)
			}
			if alone := step.Instances[0].P99; alone != nil && *alone > 0 && in.P99 != nil {
				add(record.IsolationP99, in.Name, record.Lower, float64(*in.P99 / *alone))
			}
		}
	}
	if squares > 0 && int(counted) == len(together.Instances) {
		add(record.Fairness, "", record.Higher, sum*sum/(counted*squares))
	}
	return metrics
}
