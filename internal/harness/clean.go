package harness

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/workload"
)

// Clean removes what dead runs have left on each variant's platform and on this machine.
// It returns that, and how many runs are live.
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
			dead, left = platform.DestroyAll(ctx, plan.Platform, dead)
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
	// As in a run, "after" follows the nodes' removal.
	undone, foreign, err := s.switchBackDeadRuns(ctx, dryRun)
	samples, left := removeDeadSamples(dryRun)
	return slices.Concat(removed, undone, samples), len(runs), errors.Join(all, foreign, err, left)
}
