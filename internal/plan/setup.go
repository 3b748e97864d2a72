package plan

import (
	"cmp"
	"slices"

	"tilemark/internal/node"
	"tilemark/internal/record"
	"tilemark/internal/workload"
)

func (a *Arm) setup() record.Setup {
	setup := record.Setup{Profile: a.study.Profile, Seed: new(a.study.Seed), Platform: a.study.Platform.Kind}
	if a.study.Relax > 1 {
		setup.Relax = a.study.Relax
	}
	add := func(name, kind string, d workload.Description) {
		setup.Instances = append(setup.Instances, record.Instance{
			Name: name, Workload: kind, Version: d.Version,
			Stack: d.Stack, Settings: d.Settings, Build: d.Build, Size: d.Size, Counts: d.Counts,
		})
	}
	for _, u := range a.units {
		add(cmp.Or(u.Name, u.Workload.Kind), u.Workload.Kind, u.Description)
		if _, bundle := u.definition.(workload.Bundle); bundle {
			for _, part := range u.oneOfEach() {
				add(part.Workload, cmp.Or(part.Kind, part.Workload), part.Settings.Describe())
			}
		}
	}
	return setup
}

// labels returns the labels that follow from the study alone.
func (a *Arm) labels() []record.Label {
	anyUnit := func(match func(*Unit) bool) bool { return slices.ContainsFunc(a.units, match) }
	drivesThisMachine := func(u *Unit) bool { return len(u.Roles) == 0 && !u.Description.Elsewhere }
	var labels []record.Label
	for _, rule := range []struct {
		label record.Label
		holds bool
	}{
		{record.QuickProfile, a.study.Profile == record.Quick},
		{record.ChangedTiming, a.study.Timing.Changed},
		{record.Simulated, a.units[0].Description.Simulated},
		{record.ChangedWorkload, anyUnit(func(u *Unit) bool { return u.Description.Changed })},
		{record.OwnTile, anyUnit(func(u *Unit) bool { return u.Description.OwnTile })},
		{record.SharedPlatform, a.Shared},
		{record.ChangedLimits, a.study.Relax > 1},
		{record.DriverSharedMachine, anyUnit(drivesThisMachine)},
		{record.ChangedNodes, a.study.Load.Axis() == record.Tiles && a.units[0].resized()},
	} {
		if rule.holds {
			labels = append(labels, rule.label)
		}
	}
	return labels
}

// resized reports whether any role departs from the workload's own size.
func (u *Unit) resized() bool {
	return slices.ContainsFunc(u.Description.Nodes, func(standard node.Spec) bool {
		sized := u.Roles[standard.Role]
		return sized.CPUs != standard.CPUs || sized.Memory != standard.Memory || sized.Count > 1 || sized.With != ""
	})
}
