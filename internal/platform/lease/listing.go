package lease

import (
	"cmp"
	"slices"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

// Listing makes the result of a platform's List from what it found, in place. If any resource of a run is live, it
// marks them all so. It sorts them by kind, in the given order of destruction, and then by id and host.
func Listing(found []platform.Resource, destroyOrder []string) []platform.Resource {
	live := map[node.RunID]bool{}
	for _, r := range found {
		live[r.Run] = live[r.Run] || r.Live
	}
	for i := range found {
		found[i].Live = live[found[i].Run]
	}
	slices.SortStableFunc(found, func(a, b platform.Resource) int {
		return cmp.Or(
			cmp.Compare(slices.Index(destroyOrder, a.Kind), slices.Index(destroyOrder, b.Kind)),
			cmp.Compare(a.ID, b.ID),
			cmp.Compare(a.Host, b.Host),
		)
	})
	return found
}
