package plan

import (
	"slices"
	"time"

	"tilemark/internal/plan/schedule"
	"tilemark/internal/record"
	"tilemark/internal/workload"
)

// planSchedule turns the study's load, scale, tenants or jobs into one schedule.
func (a *Arm) planSchedule() {
	switch {
	case a.search == nil:
		a.planList()
	case a.study.Load.Curve == nil:
		a.Schedule = schedule.Search{Config: *a.search}
	default:
		a.Schedule = a.curve()
	}
	if a.search != nil {
		a.First = schedule.Level{Load: a.search.Axis.At(a.search.Start)}
		a.HighestCertain = a.First
	}
	if a.measuresIdle() {
		a.Schedule = schedule.ThenIdle{Schedule: a.Schedule}
	}
}

func (a *Arm) curve() schedule.Curve {
	curve := schedule.Curve{
		Search: schedule.Search{Config: *a.search}, Least: a.units[0].Description.Axes[a.search.Axis].Lowest,
	}
	for _, share := range a.study.Load.Curve {
		curve.Shares = append(curve.Shares, float64(share))
	}
	return curve
}

func (a *Arm) planList() {
	levels := a.levels()
	a.Schedule = a.list()
	a.First, a.HighestCertain = levels[0], levels[0]
	for _, level := range levels {
		highest := a.HighestCertain
		higher := level.Load.Amount() > highest.Load.Amount() || level.Scale.Size() > highest.Scale.Size()
		if higher || level.Tenancy == record.Together {
			a.HighestCertain = level
		}
	}
}

// list returns a stage for each level, or for each job at each level.
func (a *Arm) list() schedule.List {
	var list schedule.List
	jobs := a.jobs()
	for _, level := range a.levels() {
		if a.batch() == nil {
			list = append(list, schedule.Stage{Purpose: record.Fixed, Level: level})
		}
		for i := range jobs {
			list = append(list, schedule.Stage{Purpose: record.Fixed, Level: level, Job: &jobs[i]})
		}
	}
	return list
}

// levels returns the levels of a study that does not search. A path is one step, known by its peak.
func (a *Arm) levels() []schedule.Level {
	if a.study.Tenants != nil {
		return a.tenancies()
	}
	loads := a.study.Load.Levels
	if path := a.study.Load.Path; path != nil {
		loads = []record.Load{path.Peak()}
	} else if a.batch() != nil {
		loads = []record.Load{{}}
	}
	var levels []schedule.Level
	for _, size := range a.study.Scale.Sizes {
		load := loads[0].Axis().At(loads[0].Amount() * float64(size.Size()))
		levels = append(levels, schedule.Level{Load: load, Scale: size})
	}
	if levels != nil {
		return levels
	}
	for _, load := range loads {
		levels = append(levels, schedule.Level{Load: load})
	}
	return levels
}

// tenancies runs each tenant alone, unless it is overloaded, and then all together.
func (a *Arm) tenancies() []schedule.Level {
	var levels []schedule.Level
	var sum record.Load
	for _, u := range a.units {
		own := u.Load.Levels[0]
		sum.Users += own.Users
		sum.Rate += own.Rate
		if !u.Overloaded {
			levels = append(levels, schedule.Level{Load: own, Tenancy: record.Alone(u.Name)})
		}
	}
	if sum.Users > 0 {
		sum.Rate = 0
	}
	return append(levels, schedule.Level{Load: sum, Tenancy: record.Together})
}

// jobs returns the workload's jobs, or nil if it has users.
func (a *Arm) jobs() []workload.Job {
	batch := a.batch()
	if batch == nil {
		return nil
	}
	timing := a.study.Timing
	jobs := batch.Jobs(record.Timing{Warmup: timing.Lead(), Measure: timing.Measure}, a.study.Profile)
	relaxed := func(d time.Duration) time.Duration { return time.Duration(float64(d) * max(1, a.study.Relax)) }
	for i := range jobs {
		jobs[i].Deadline = relaxed(jobs[i].Deadline)
		jobs[i].Limits = slices.Clone(jobs[i].Limits)
		for n, limit := range jobs[i].Limits {
			jobs[i].Limits[n].Within = relaxed(limit.Within)
		}
	}
	return jobs
}

// OptionalLevels returns the levels that may be left out for want of room, in rising order: its sizes beyond the first.
func (a *Arm) OptionalLevels() []schedule.Level {
	if len(a.study.Scale.Sizes) < 2 {
		return nil
	}
	return a.levels()[1:]
}

// WithoutLevelsFrom returns the arm without one of its OptionalLevels, and without those that follow that.
func (a *Arm) WithoutLevelsFrom(level schedule.Level) *Arm {
	shorter := *a
	sizes := a.study.Scale.Sizes
	shorter.study.Scale.Sizes = sizes[:slices.Index(sizes, level.Scale)]
	shorter.planSchedule()
	return &shorter
}
