package harness

import (
	"fmt"

	"tilemark/internal/record"
	"tilemark/internal/workload"
)

// Level is what decides a deployment: a load, and a size if the study varies that. Jobs have no load.
type Level struct {
	Load  record.Load
	Scale record.Scale
}

// String reads like "6,400 users".
func (l Level) String() string {
	switch {
	case l.Load.Amount() > 0:
		return l.Load.String()
	case l.Scale.Size() > 0:
		return fmt.Sprint("the jobs of ", l.Scale)
	}
	return "the jobs"
}

// levels returns those of a study that names them. A path is one step, known by its peak.
func (p *Plan) levels() (levels []Level) {
	loads := p.Study.Load.Levels
	if path := p.Study.Load.Path; path != nil {
		loads = []record.Load{path.Peak()}
	} else if p.batch() != nil {
		loads = []record.Load{{}}
	}
	for _, size := range p.Study.Scale.Sizes {
		levels = append(levels, Level{loads[0].Axis().At(loads[0].Amount() * float64(size.Size())), size})
	}
	if levels == nil {
		for _, load := range loads {
			levels = append(levels, Level{Load: load})
		}
	}
	return levels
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
		if level.Load.Amount() > highest.Load.Amount() || level.Scale.Size() > highest.Scale.Size() {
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

// step returns the plan of one step.
func (p *Plan) step(number int, purpose record.Purpose, s stage) record.StepPlan {
	step := record.StepPlan{Number: number, Purpose: purpose, Profile: p.Study.Profile, Load: s.Load, Scale: s.Scale, Timing: p.Study.Timing.Timing}
	if p.batch() != nil {
		step.Job, step.Timing, step.Rules = s.job.Name, s.job.Timing, []record.Rules{}
		return step
	}
	if purpose == record.Confirm {
		step.Timing.Measure = p.Study.Timing.Confirm
	}
	step.Path = p.Study.Load.Path
	for _, instance := range p.instances(s.Level) {
		sure := instance.Load
		if step.Path != nil {
			sure = step.Path.Trough() // for the samples that can surely be expected
		}
		rules := instance.Settings.(workload.Workload).Rules(sure).Relaxed(max(1, p.Study.Relax))
		rules.Instance, rules.Part = instance.name, instance.Part.Part
		step.Rules = append(step.Rules, rules)
	}
	return step
}
