package harness

import (
	"cmp"
	"slices"
	"strings"

	"tilemark/internal/node"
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
