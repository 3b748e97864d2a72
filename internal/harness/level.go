package harness

import (
	"fmt"
	"math"
	"slices"

	"tilemark/internal/record"
	"tilemark/internal/workload"
)

// Level is what decides a deployment: a load, and a size if the study varies that. Jobs have no load.
type Level struct {
	Load  record.Load
	Scale record.Scale
	// Tenancy says which tenants run, in a study that has any.
	Tenancy string
}

func levelOf(step record.StepPlan) Level { return Level{step.Load, step.Scale, step.Tenancy} }

// String reads like "6,400 users".
func (l Level) String() string {
	switch {
	case l.Tenancy != "":
		return "the tenants"
	case l.Load.Amount() > 0:
		return l.Load.String()
	case l.Scale.Size() > 0:
		return fmt.Sprint("the jobs of ", l.Scale)
	}
	return "the jobs"
}

// levels returns those of a study that names them. A path is one step, known by its peak.
func (p *Plan) levels() (levels []Level) {
	if p.Study.Tenants != nil {
		return p.tenancies()
	}
	loads := p.Study.Load.Levels
	if path := p.Study.Load.Path; path != nil {
		loads = []record.Load{path.Peak()}
	} else if p.batch() != nil {
		loads = []record.Load{{}}
	}
	for _, size := range p.Study.Scale.Sizes {
		levels = append(levels, Level{Load: loads[0].Axis().At(loads[0].Amount() * float64(size.Size())), Scale: size})
	}
	if levels == nil {
		for _, load := range loads {
			levels = append(levels, Level{Load: load})
		}
	}
	return levels
}

// tenancies runs each tenant alone, unless it is overloaded, and then all together.
func (p *Plan) tenancies() (levels []Level) {
	var sum record.Load
	for _, u := range p.units {
		own := u.Load.Levels[0]
		if sum.Users, sum.Rate = sum.Users+own.Users, sum.Rate+own.Rate; !u.Overloaded {
			levels = append(levels, Level{Load: own, Tenancy: record.Alone(u.Name)})
		}
	}
	if sum.Users > 0 {
		sum.Rate = 0
	}
	return append(levels, Level{Load: sum, Tenancy: record.Together})
}

// FirstLevel returns that of the first step.
func (p *Plan) FirstLevel() Level {
	if p.Search != nil {
		return Level{Load: p.Search.Axis.At(p.Search.Start)}
	}
	return p.levels()[0]
}

// KnownLevel returns the highest that the run is sure to try.
func (p *Plan) KnownLevel() Level {
	highest := p.FirstLevel()
	for _, level := range p.levels() {
		if level.Load.Amount() > highest.Load.Amount() || level.Scale.Size() > highest.Scale.Size() || level.Tenancy == record.Together {
			highest = level
		}
	}
	return highest
}

// stage is one step of a study that names them all.
type stage struct {
	Level
	// job is zero for a workload of users.
	job workload.Job
}

func (p *Plan) stages() (stages []stage) {
	for _, level := range p.levels() {
		if p.batch() == nil {
			stages = append(stages, stage{Level: level})
		}
		for _, job := range p.Jobs() {
			stages = append(stages, stage{level, job})
		}
	}
	return stages
}

// curveStages returns the study's shares of a maximum, as nearly as the workload can take them.
func (p *Plan) curveStages(curve record.Curve) (stages []stage) {
	axis := curve.Maximum.Axis()
	perUnit := map[record.Axis]float64{record.Users: 1, record.Rate: 1000, record.Tiles: record.TileParts}[axis]
	for _, share := range p.Study.Load.Curve {
		amount := math.Round(float64(share)*curve.Maximum.Amount()*perUnit) / perUnit
		s := stage{Level: Level{Load: axis.At(min(curve.Maximum.Amount(), max(amount, p.units[0].description.Axes[axis].Lowest)))}}
		if !slices.ContainsFunc(stages, func(other stage) bool { return other.Level == s.Level }) {
			stages = append(stages, s)
		}
	}
	return stages
}

// step returns the plan of one step.
func (p *Plan) step(number int, purpose record.Purpose, s stage) record.StepPlan {
	step := record.StepPlan{Number: number, Purpose: purpose, Profile: p.Study.Profile, Load: s.Load, Scale: s.Scale, Tenancy: s.Tenancy, Change: p.change, Timing: p.TimingOf(purpose)}
	step.Shared = p.Study.Shared
	if p.batch() != nil {
		step.Job, step.Timing, step.Rules = s.job.Name, s.job.Timing, []record.Rules{}
		step.Point, step.Warmup, step.Limits = s.job.Point, s.job.Warmup, s.job.Limits
		return step
	}
	step.Path = p.Study.Load.Path
	for _, instance := range p.instances(s.Level) {
		sure := instance.Load
		if step.Path != nil {
			sure = step.Path.Trough() // for the samples that can surely be expected
		}
		rules := instance.Settings.(workload.Workload).Rules(sure).Relaxed(max(1, p.Study.Relax))
		rules.Instance, rules.Part, rules.Overloaded = instance.name, instance.Part.Part, instance.unit.Overloaded
		step.Rules = append(step.Rules, rules)
	}
	return step
}
