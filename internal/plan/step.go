package plan

import (
	"slices"

	"tilemark/internal/live/progress"
	"tilemark/internal/node"
	"tilemark/internal/plan/schedule"
	"tilemark/internal/platform"
	"tilemark/internal/record"
	"tilemark/internal/step"
	"tilemark/internal/step/probe"
	"tilemark/internal/step/work"
	"tilemark/internal/topology"
	"tilemark/internal/workload"
)

// Step returns all that the loop needs to run a stage. It has yet to be given its number and its turn.
func (a *Arm) Step(stage schedule.Stage, facts Facts) step.Step {
	s := step.Step{StepPlan: record.StepPlan{
		Purpose: stage.Purpose, Profile: a.study.Profile, Load: stage.Load, Scale: stage.Scale, Tenancy: stage.Tenancy,
		Shared: a.Shared,
	}}
	s.Brief = stage.Purpose == record.Probe
	if stage.Idle {
		s.Timing = a.idleTiming()
		s.Work = work.Idle{}
		s.Probes = []step.Probe{probe.Power{}}
		return s
	}
	instances := a.instances(stage.Level)
	s.Topology = a.topology(instances, facts)
	userService := slices.ContainsFunc(a.units, func(u *Unit) bool { return u.Description.UserService })
	s.Probes = []step.Probe{probe.Counters{UserService: userService}, probe.Power{}}
	if a.batch() != nil {
		a.addJob(&s, stage.Job)
	} else {
		a.addUsers(&s, instances)
	}
	for _, action := range a.actions {
		action.AddTo(&s, facts)
	}
	if users, ok := s.Work.(work.Users); ok {
		// Operations are expected to fail while servers come and go.
		users.CutWhenDoomed = s.Purpose != record.Fixed && s.Change == nil
		s.Work = users
	}
	return s
}

func (a *Arm) topology(instances []instance, facts Facts) *topology.Topology {
	t := &topology.Topology{Driver: a.Drivers.spec, DriversFirst: a.pass() != nil}
	for _, in := range instances {
		t.Instances = append(t.Instances, in.Instance)
	}
	if a.Drivers.Place != NoDrivers {
		t.Drivers = topology.DriversFor(t.Instances, a.Drivers.limits(facts), a.study.Drivers.Count)
	}
	return t
}

// addJob gives a step its job. The job is nil for a stage that stands for all the jobs of its level.
func (a *Arm) addJob(s *step.Step, job *workload.Job) {
	s.Rules = []record.Rules{}
	if job == nil {
		return
	}
	s.Job, s.Point = job.Name, job.Point
	s.Timing, s.Warmup = job.Timing, job.Warmup
	s.Limits = job.Limits
	s.Work = work.Job{Job: *job, Batch: a.batch()}
	s.Probes = append(s.Probes, probe.HostCPU{})
}

func (a *Arm) addUsers(s *step.Step, instances []instance) {
	s.Timing = a.timingOf(s.Purpose)
	s.Path = a.study.Load.Path
	for _, in := range instances {
		sure := in.Load
		if s.Path != nil {
			sure = s.Path.Trough() // for the samples that can surely be expected
		}
		rules := in.Settings.(workload.Workload).Rules(sure).Relaxed(max(1, a.study.Relax))
		rules.Instance, rules.Part, rules.Overloaded = in.Name(), in.Part.Part, in.unit.Overloaded
		s.Rules = append(s.Rules, rules)
	}
	if a.HasNodes {
		s.Deploying = progress.Preparing
	}
	s.Work = work.Users{TimeStartUp: a.pass() != nil}
	s.Probes = append(s.Probes, probe.Usage{}, probe.Liveness{})
}

// Topology returns what is deployed at a level.
func (a *Arm) Topology(level schedule.Level, facts Facts) topology.Topology {
	return *a.Step(schedule.Stage{Purpose: record.Fixed, Level: level}, facts).Topology
}

// FirstNodes returns the nodes and drivers that a repeat creates first.
func (a *Arm) FirstNodes(facts Facts) []node.Spec {
	// Guests have one template, which must also do for the tenants that come later.
	flavour := platform.FlavourOf(a.Topology(a.HighestCertain, facts).Demands())
	var specs []node.Spec
	for _, demand := range a.Topology(a.First, facts).Demands() {
		if demand.Spec.Role != node.Driver {
			demand.Spec.Flavour = flavour
		}
		specs = append(specs, demand.Spec)
	}
	return specs
}

// Rehearsal returns a step that takes the path of a run up to where its load would start, with the least data.
func (a *Arm) Rehearsal(facts Facts) step.Step {
	level := a.First
	switch {
	case a.study.Tenants != nil:
		level = a.HighestCertain
	case a.batch() == nil:
		axis := level.Load.Axis()
		level = schedule.Level{Load: axis.At(min(a.units[0].Description.Axes[axis].Lowest, level.Load.Amount()))}
	}
	facts.Hosts = 1 // one lane of each kind is enough
	s := a.Step(schedule.Stage{Purpose: record.Fixed, Level: level}, facts)
	s.Path = nil
	s.Probes = nil
	s.Work = work.Rehearsal{ConnectUsers: a.batch() == nil}
	return s
}

// CanTry reports whether some of its workloads can show what one user does.
func (a *Arm) CanTry() bool {
	return slices.ContainsFunc(a.units, func(u *Unit) bool {
		return slices.ContainsFunc(u.oneOfEach(), func(part workload.Part) bool {
			_, able := part.Settings.(workload.Tryer)
			return able
		})
	})
}

// Trial returns a step that deploys as little as a rehearsal does, and shows what one user of each such workload does.
func (a *Arm) Trial(facts Facts, show func(instance string, tried []workload.Tried)) step.Step {
	s := a.Rehearsal(facts)
	s.Actions, s.Work = nil, work.Trial{Show: show}
	return s
}

// Routes says who connects to whom. Their specs have only a role and a host.
func (a *Arm) Routes() []platform.Route {
	var routes []platform.Route
	add := func(from, to node.Spec) {
		if route := (platform.Route{From: from, To: to}); !slices.Contains(routes, route) {
			routes = append(routes, route)
		}
	}
	for _, in := range a.instances(a.HighestCertain) {
		placeOf := func(role node.Role) node.Spec {
			holder := in.unit.Roles[in.unit.NodeRole(role)]
			return node.Spec{Role: holder.Role, Host: holder.Host}
		}
		for _, job := range a.jobs() {
			if job.Server != "" {
				add(placeOf(job.Worker), placeOf(job.Server))
			}
			if job.Mesh {
				add(placeOf(job.Worker), placeOf(job.Worker))
			}
		}
		for i, to := range in.Servers {
			if i == len(in.Servers)-1 {
				add(node.Spec{Role: node.Driver, Host: a.Drivers.spec.Host}, placeOf(to.Role.Role))
			}
			for _, from := range in.Servers {
				if to.Index == 0 && from.Index == 0 && from.Role.Knows(to.Role.Role) {
					add(placeOf(from.Role.Role), placeOf(to.Role.Role))
				}
			}
		}
	}
	return routes
}
