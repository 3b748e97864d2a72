package testbed

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"

	"tilemark/internal/host/machine"
	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/record"
)

// Cleaning is the removal of what dead runs have left, over any number of testbeds.
type Cleaning struct {
	// DryRun finds what is left, and removes nothing.
	DryRun bool
	Warn   func(string)
	// Removed holds what was removed, or would be. Live holds the runs that were left alone.
	Removed []platform.Resource
	Live    []node.RunID
}

// Clean removes what dead runs have left on a testbed's platform, outside their nodes, and in its hosts' power
// settings.
// The platform of an optional variant may not be there at all, which is only a warning.
func (c *Cleaning) Clean(ctx context.Context, t *Testbed) error {
	resources, err := t.platform.List(ctx)
	if err != nil && t.Variant.Optional {
		c.Warn(t.WrapError(err).Error())
		err = nil
	}
	var dead []platform.Resource
	for _, r := range resources {
		switch {
		case r.Live && !slices.Contains(c.Live, r.Run):
			c.Live = append(c.Live, r.Run)
		case !r.Live && !slices.Contains(c.Removed, r):
			dead = append(dead, r)
		}
	}
	if !c.DryRun {
		var left error
		dead, left = platform.DestroyAll(ctx, t.platform, dead)
		err = errors.Join(err, left)
	}
	c.Removed = append(c.Removed, dead...)
	for _, cleaner := range t.ExternalCleaners {
		found, left := cleaner.CleanExternal(ctx, c.DryRun)
		for _, l := range found {
			c.Removed = append(c.Removed, platform.Resource{Run: l.Run, Kind: l.Kind, ID: l.ID})
		}
		err = errors.Join(err, left)
	}
	if left := c.untune(ctx, t); !t.Variant.Optional {
		err = cmp.Or(err, left) // a host that cannot be reached fails both
	}
	return t.WrapError(err)
}

// untune restores the power settings that a dead run left changed. If the study changes none, it looks only at this
// machine's.
func (c *Cleaning) untune(ctx context.Context, t *Testbed) (err error) {
	name, _ := os.Hostname() // without one, no host is taken for this machine
	hosts, action := []record.Host{{Name: name}}, machine.Clean
	if c.DryRun {
		action = machine.Find
	}
	if t.Tuning.Changes() {
		hosts, err = t.platform.Describe(ctx)
	}
	names, failed := t.LeftTuned(ctx, hosts, action)
	for _, name := range names {
		found := platform.Resource{Kind: "changes to", ID: "the power settings", Host: name}
		if !slices.Contains(c.Removed, found) {
			c.Removed = append(c.Removed, found)
		}
	}
	return errors.Join(err, failed)
}
