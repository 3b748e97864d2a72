package qos

import (
	"cmp"
	"fmt"
	"slices"

	"tilemark/internal/record"
)

// pools returns the indices of the instances of each workload that has several. A user's own services have
// limits of their own, an overloaded tenant is meant to miss, and one whose servers come and go is judged by its
// recovery, so none of those is in a pool. Two applications of the user's are one workload only if their rules agree.
func pools(plan record.StepPlan) (pools [][]int) {
	places := map[string]int{}
	for i, rules := range plan.Rules {
		if rules.Literal || rules.Overloaded || plan.Change != nil && i == plan.Changing() {
			continue
		}
		key := poolKey(rules)
		place, seen := places[key]
		if !seen {
			place = len(pools)
			places[key] = place
			pools = append(pools, nil)
		}
		pools[place] = append(pools[place], i)
	}
	return slices.DeleteFunc(pools, func(members []int) bool { return len(members) < 2 })
}

func poolKey(rules record.Rules) string {
	key := fmt.Append(nil, rules.Workload, rules.Success())
	for _, op := range rules.Operations {
		key = fmt.Appendf(key, " %q %v", op.Name, op.Limits)
	}
	return string(key)
}

// judgePool holds the samples of all of a workload's instances together to its limits, its error rate and its mix,
// with no allowance. It returns their operations. Each miss goes to the instance that had the largest part in it.
func judgePool(members []*check) []record.Operation {
	first := members[0]
	pool := check{findings: &findings{}, plan: first.plan, rules: first.rules, window: first.window}
	pool.rules.Instance = first.rules.Workload
	pool.subject = fmt.Sprintf("%s, over all %d instances", first.rules.Workload, len(members))
	for _, member := range members {
		pool.records.Tallies.Add(member.records.Tallies...)
	}
	pool.operations = operationsOf(pool.rules, pool.records, literal)
	pool.limits()
	pool.errors()
	pool.mix()
	pool.apart()
	for _, m := range pool.misses {
		worst := slices.MaxFunc(members, func(a, b *check) int { return cmp.Compare(a.partIn(m), b.partIn(m)) })
		m.instance = worst.rules.Instance
		worst.pooledMisses = append(worst.pooledMisses, m)
		for _, member := range members {
			member.revokeAllowance(m)
		}
	}
	return pool.operations
}

// partIn counts the instance's bad samples in a miss of its pool.
func (c *check) partIn(m miss) (bad int64) {
	for _, op := range c.operations {
		if m.rule == record.ErrorsRule && op.Class.InMix() {
			bad += op.Failed
		}
		if m.rule == record.LimitRule && op.Name == m.operation {
			for _, limit := range op.Limits {
				bad = max(bad, limit.Missed)
			}
		}
	}
	return bad
}

// revokeAllowance fails an instance that is literally over a limit which its pool has missed,
// since chance does not explain that.
func (c *check) revokeAllowance(m miss) {
	if m.rule == record.ErrorsRule {
		due, failed := mixCounts(c.operations)
		c.sharesMiss = c.sharesMiss || literal.tooMany(failed, due, c.rules.Success())
	}
	if m.rule != record.LimitRule {
		return
	}
	for i := range c.operations {
		op := &c.operations[i]
		for n, limit := range op.Limits {
			if op.Name == m.operation && literal.tooMany(limit.Missed, op.Due, limit.Percentile) {
				op.Verdict, op.Limits[n].Verdict = record.Fail, record.Fail
				c.sharesMiss = true
			}
		}
	}
}
