package testbed

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

// WhyCrowded returns why the platform has no room for so many deployments like the arm's, as a clause, or "" if it
// has. Their CPUs are left out, since they take turns on the same ones.
func (t *Testbed) WhyCrowded(ctx context.Context, deployments int) string {
	own := t.Topology(t.HighestCertain, t.facts).Demands()
	var all []node.Demand
	for n := range deployments {
		for _, demand := range own {
			demand.Spec.Name += node.Name(fmt.Sprint("-", n))
			all = append(all, demand)
		}
	}
	shared := []platform.Topic{platform.Memory, platform.Disk, platform.Addresses, platform.Volumes}
	for _, blocker := range blockers(t.platform.Check(ctx, "", all)) {
		if slices.Contains(shared, blocker.Topic) {
			cause := strings.TrimRight(blocker.Message, ".")
			return fmt.Sprintf("there is no room for %d at once (%s)", deployments, cause)
		}
	}
	return ""
}
