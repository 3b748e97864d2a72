package harness

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"tilemark/internal/platform"
)

// Leftovers returns what dead runs have left on a platform, and how many runs are live there.
func Leftovers(ctx context.Context, p platform.Platform) (dead []platform.Resource, live int, err error) {
	resources, err := p.List(ctx)
	var runs []string
	for _, r := range resources {
		if !r.Live {
			dead = append(dead, r)
		} else if !slices.Contains(runs, string(r.Run)) {
			runs = append(runs, string(r.Run))
		}
	}
	return dead, len(runs), err
}

// Destroy removes resources in their order, and returns those that it did. It goes on past one that resists, and names each that did.
func Destroy(ctx context.Context, p platform.Platform, resources []platform.Resource) (removed []platform.Resource, err error) {
	for _, r := range resources {
		if failed := p.Destroy(ctx, r); failed != nil {
			err = errors.Join(err, fmt.Errorf("could not remove %v: %w", r, failed))
		} else {
			removed = append(removed, r)
		}
	}
	return removed, err
}
