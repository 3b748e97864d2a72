package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"tilemark/internal/judge/search"
	"tilemark/internal/node"
	"tilemark/internal/record"
	"tilemark/internal/study"
	"tilemark/internal/workload"
)

// planLoad checks that the workload can take the study's load, and sets up the search if there is one.
func (a *Arm) planLoad(kind string, load study.Load, description workload.Description) {
	axes := description.Axes
	offered := slices.Sorted(maps.Keys(axes))
	slices.Reverse(offered) // users first
	axis, at := load.Axis(), load.At
	switch {
	case load.Find != nil:
		at = at.Key("find")
	case len(load.Levels) > 0:
		at = at.Key(string(axis))
	case load.Path != nil && !description.Paths:
		at.Key("path").Faultf("the %s workload cannot follow a path; give %q a list, for one step at each load",
			kind, offered[0])
		return
	case load.Path != nil:
		at = at.Key("path")
	case !at.Exists():
		at.Faultf("the %s workload needs a \"load\", such as {%s: %v} or {find: %[2]s}",
			kind, offered[0], axes[offered[0]].Start)
		return
	default:
		return // the section has a fault of its own
	}
	span, ok := axes[axis]
	if !ok {
		remedy := fmt.Sprintf("use %q", offered[0])
		if description.NarrowedBy != "" {
			remedy += fmt.Sprintf(", or remove %q from the workload", description.NarrowedBy)
		}
		at.Faultf("the %s workload's load cannot be given as %q; %s", kind, axis, remedy)
		return
	}
	if load.Find != nil {
		a.search = searchOf(*load.Find, span, study.RigourOf(a.study.Profile, axis))
	}
}

func searchOf(find study.Find, span workload.Range, rigour study.Rigour) *search.Config {
	c := &search.Config{Axis: find.Axis, SearchPlan: record.SearchPlan{
		Start: cmp.Or(find.From, span.Start), Lowest: cmp.Or(find.From, span.Lowest), Highest: find.To,
		Resolution: rigour.Resolution, Confirmations: rigour.Confirmations, Confidence: search.Confidence,
	}}
	if c.Highest > 0 {
		c.Start = min(c.Start, c.Highest)
		c.Lowest = min(c.Lowest, c.Highest)
	}
	return c
}

// checkJobs refuses the keys that only users have a use for.
func (a *Arm) checkJobs(kind string) {
	if load := a.study.Load.At; load.Exists() {
		load.Faultf("the %s workload has jobs in place of users, and takes no load; remove this", kind)
	}
	if drivers := a.study.Drivers; drivers.Changed {
		drivers.At.Faultf("the %s workload's nodes do the work themselves, so it takes no drivers", kind)
	}
}

// checkScale checks that the workload can be run at several sizes.
func (a *Arm) checkScale(u *Unit) {
	kind, scale := u.Workload.Kind, a.study.Scale
	if len(scale.Sizes) == 0 {
		return
	}
	byCPUs := scale.Sizes[0].CPUs > 0
	countedBy := func(n node.Spec) string { return u.Description.Tiers[n.Role].CountedBy }
	counted := slices.IndexFunc(u.Description.Nodes, func(n node.Spec) bool { return countedBy(n) != "" })
	switch {
	case counted >= 0:
		scale.At.Faultf("the %s workload takes no scale; give %s a list", kind, countedBy(u.Description.Nodes[counted]))
	case u.hasJobs() && byCPUs:
		scale.At.Key("cpus").Faultf("the %s workload scales only by instances; "+
			"to compare numbers of CPUs, use variants", kind)
	case u.hasJobs():
	case len(u.Roles) == 0 || len(u.Roles) > 1 && (byCPUs || len(u.oneOfEach()) > 1):
		scale.At.Faultf("scale needs a workload with exactly one node, which the %s workload is not", kind)
	}
	for _, n := range a.study.Nodes {
		for key, set := range map[string]bool{"cpus": n.CPUs > 0, "unlimited": n.Unlimited} {
			if set && byCPUs {
				n.At.Key(key).Faultf("scale.cpus sets the node's CPUs; remove one of the two")
			}
		}
	}
}
