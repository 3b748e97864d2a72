package kubernetes

import (
	"context"
	"regexp"
	"strconv"

	"tilemark/internal/platform"
)

// owner is the user and the group of a run's pods. Where they are nil, the cluster's admission fills them in.
type owner struct{ user, group *int64 }

const nobody int64 = 65534

// OpenShift gives each namespace ranges of ids, and admits a pod only with a user from the one and with the first
// group of the other.
const (
	userRange  = "openshift.io/sa.scc.uid-range"
	groupRange = "openshift.io/sa.scc.supplemental-groups"
)

// chooseOwner returns the owner that the study names, or else one that the namespace admits.
// An administrator's pod may be admitted under a constraint that fills nothing in, so the ids are given if they can be.
func (c *cluster) chooseOwner(ctx context.Context, a *api, f *facts, namespace string) (chosen owner) {
	if c.settings.RunAs != nil {
		return owner{c.settings.RunAs, c.settings.RunAs}
	}
	if !f.openShift {
		return owner{new(nobody), new(nobody)}
	}
	ctx, cancel := context.WithTimeout(ctx, platform.CallTimeout/2)
	defer cancel()
	// A new namespace gets its ranges a moment later. One that may not be read leaves the choice to the cluster.
	_ = platform.Poll(ctx, pollEvery, func() (bool, error) {
		found, err := get[meta](ctx, a, namespaces.in("", namespace), nil)
		chosen = owner{firstID(found.Annotations[userRange]), firstID(found.Annotations[groupRange])}
		if chosen.group == nil {
			chosen.group = chosen.user
		}
		return chosen.user != nil, err
	})
	return chosen
}

var leadingNumber = regexp.MustCompile(`^\d+`)

// firstID returns the start of a range such as "1000680000/10000" or "1000-1999", or nil if there is none.
func firstID(block string) *int64 {
	id, err := strconv.ParseInt(leadingNumber.FindString(block), 10, 64)
	if err != nil {
		return nil
	}
	return &id
}
