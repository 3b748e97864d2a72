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

// Clean destroys what dead runs have left on a platform, and returns what it removed.
func Clean(ctx context.Context, p platform.Platform) ([]platform.Resource, error) {
	return sweep(ctx, p, func(r platform.Resource) bool { return !r.Live })
}

// sweep destroys the chosen resources. It goes on past one that resists, and names each that did.
func sweep(ctx context.Context, p platform.Platform, chosen func(platform.Resource) bool) (removed []platform.Resource, err error) {
	resources, err := p.List(ctx)
	for _, r := range resources {
		if !chosen(r) {
			continue
		}
		if failed := p.Destroy(ctx, r); failed != nil {
			err = errors.Join(err, fmt.Errorf("could not remove %s %s: %w", r.Kind, r.ID, failed))
		} else {
			removed = append(removed, r)
		}
	}
	return removed, err
}
