package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/workload"
)

// Clean removes what dead runs have left on each variant's platform, and returns that, and how many runs are live.
// The platform of an optional variant may not be there at all, which is only a warning.
func (s *Series) Clean(ctx context.Context, dryRun bool, warn func(string)) (removed []platform.Resource, live int, all error) {
	runs := map[node.RunID]bool{}
	for _, plan := range s.Plans {
		resources, err := plan.Platform.List(ctx)
		if err != nil && plan.Variant.Optional {
			warn(s.Redact(plan.Within(err).Error()))
			err = nil
		}
		dead := slices.DeleteFunc(resources, func(r platform.Resource) bool {
			if r.Live {
				runs[r.Run] = true
			}
			return r.Live || slices.Contains(removed, r)
		})
		if !dryRun {
			var left error
			dead, left = destroy(ctx, plan.Platform, dead)
			err = errors.Join(err, left)
		}
		for _, u := range plan.units {
			if tidier, ok := u.definition.(workload.Tidier); ok {
				found, left := tidier.Tidy(ctx, dryRun)
				for _, l := range found {
					dead = append(dead, platform.Resource{Run: l.Run, Kind: l.Kind, ID: l.ID})
				}
				err = errors.Join(err, left)
			}
		}
		tuned, left := plan.untune(ctx, dryRun)
		dead = append(dead, slices.DeleteFunc(tuned, func(r platform.Resource) bool { return slices.Contains(removed, r) })...)
		if !plan.Variant.Optional {
			err = cmp.Or(err, left) // a host that cannot be reached fails both
		}
		removed, all = append(removed, dead...), errors.Join(all, plan.Within(err))
	}
	return removed, len(runs), all
}

// destroy removes resources in their order, and returns those that it did. It goes on past one that resists, and names each that did.
func destroy(ctx context.Context, p platform.Platform, resources []platform.Resource) (removed []platform.Resource, err error) {
	for _, r := range resources {
		if failed := p.Destroy(ctx, r); failed != nil {
			err = errors.Join(err, fmt.Errorf("could not remove %v: %w", r, failed))
		} else {
			removed = append(removed, r)
		}
	}
	return removed, err
}
