package harness

import (
	"cmp"
	"slices"
	"strings"

	"tilemark/internal/node"
	"tilemark/internal/record"
)

// serverCounts returns each variant's number of servers, if that of one role is all that they set and they search for a maximum.
func (s *Series) serverCounts() []int {
	var counts []int
	var key string
	for _, plan := range s.Plans {
		for _, set := range plan.Variant.Sets {
			key = cmp.Or(key, set)
		}
	}
	role, counted := strings.CutSuffix(strings.TrimPrefix(key, "nodes."), ".count")
	for _, plan := range s.Plans {
		if !counted || plan.Search == nil || slices.ContainsFunc(plan.Variant.Sets, func(set string) bool { return set != key }) {
			return nil
		}
		counts = append(counts, plan.units[0].roles[node.Role(role)].count)
	}
	return counts
}

// scaleOut holds each variant's maximum for each server against the first one's.
func scaleOut(s record.Summary) (metrics []record.Metric) {
	perServer := func(v record.Variant) float64 {
		for _, m := range s.Metrics {
			if m.Of.Variant == v.Name && strings.HasPrefix(m.Name, "max_") && !m.AtLeast && v.Servers > 0 {
				return m.Value / float64(v.Servers)
			}
		}
		return 0
	}
	for _, v := range s.Variants {
		if first := perServer(s.Variants[0]); first > 0 && perServer(v) > 0 {
			metrics = append(metrics, record.NewMetric(record.ScalingEfficiency, record.Subject{Variant: v.Name}, record.Ratio, record.Higher, perServer(v)/first))
		}
	}
	return metrics
}
