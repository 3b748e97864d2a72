package qos

import (
	"fmt"
	"slices"

	"tilemark/internal/record"
)

// fullyBusy is the share of its CPUs from which a node has none to spare.
const fullyBusy = 0.85

// noteSaturation names the tiers that had no CPU to spare, in a failed step of a workload that has several.
func noteSaturation(step *record.Step) {
	if step.Cause == nil {
		return
	}
	var roles []string
	busiest := map[string]record.Usage{}
	for _, u := range step.Usage {
		if u.Driver || u.CPULimit == 0 || step.Cause.Instance != "" && u.Instance != step.Cause.Instance {
			continue
		}
		most, seen := busiest[u.Role]
		if !seen {
			roles = append(roles, u.Role)
		}
		if !seen || u.CPUs/u.CPULimit > most.CPUs/most.CPULimit {
			busiest[u.Role] = u
		}
	}
	if len(roles) < 2 {
		return
	}
	for _, role := range slices.Sorted(slices.Values(roles)) {
		if u := busiest[role]; u.CPUs >= fullyBusy*u.CPULimit {
			step.Saturated = append(step.Saturated, role)
			step.Reasons = append(step.Reasons, fmt.Sprintf(
				"The tier %s was saturated: node %s kept %.0f%% of its CPUs busy.",
				role, u.Node, 100*u.CPUs/u.CPULimit))
		}
	}
}
