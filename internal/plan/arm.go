package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"tilemark/internal/host/machine"
	"tilemark/internal/judge/search"
	"tilemark/internal/node"
	"tilemark/internal/plan/schedule"
	"tilemark/internal/platform"
	"tilemark/internal/power"
	"tilemark/internal/record"
	"tilemark/internal/study"
	"tilemark/internal/workload"
)

// Arm is a study, or one variant of it, with its kinds decoded.
type Arm struct {
	// Variant has only its Document in a study without variants.
	Variant  study.Variant
	Schedule schedule.Schedule
	// First is the level of its first step, and HighestCertain the highest that it is sure to try.
	First, HighestCertain schedule.Level
	// Setup is what is known of its setup before it runs, except for tilemark's version.
	// Labels and Notes go into its result.
	Setup  record.Setup
	Labels []record.Label
	Notes  []string
	// Servers is its number of servers, if the variants differ only in the count of one role.
	Servers int

	Platform Platform
	Drivers  Drivers
	Power    power.Settings
	Tuning   machine.Tuning
	// HasNodes is false if it only drives a service of the user's own.
	// Elsewhere is true if that service is on another machine.
	HasNodes, Elsewhere bool
	// Shared is true if it measures beside other programs on purpose.
	Shared bool
	// CountsHosts is true if its steps depend on how many hosts there are.
	CountsHosts bool
	// ExternalCleaners are the workloads that make things outside their nodes, and can remove them.
	ExternalCleaners []workload.ExternalCleaner

	study study.Study
	// units holds the study's workload, or those of its tenants.
	units   []*Unit
	actions []Action
	// actionKeys holds each action's key in the study.
	actionKeys []string
	// exclusive names what its platform needs to itself, if anything.
	exclusive string
	// search is nil if the study names its loads.
	search *search.Config
	// overtime is how much longer than planned actions may keep a step's load going.
	overtime time.Duration
}

// Platform says how to open an arm's platform.
type Platform struct {
	kind    platform.Kind
	section study.Section
	nodes   []study.NodeSettings
	// drivers is nil if they are nodes of the same platform, or there are none.
	drivers func() platform.Platform
}

// Open returns the platform under test, and one that holds the drivers as well. They have yet to contact anything.
func (p Platform) Open() (tested, whole platform.Platform) {
	tested = p.kind.Open(p.section, p.nodes)
	if p.drivers == nil {
		return tested, tested
	}
	return tested, platform.Split{Nodes: tested, Drivers: p.drivers()}
}

// compileArm has each kind decode its part of a study. Any faults are collected in the document.
func compileArm(variant study.Variant, kinds Kinds) (*Arm, error) {
	s := variant.Document.Study
	a := &Arm{Variant: variant, study: s, Shared: s.Shared}
	a.Power = power.Decode(s.Power)
	a.Tuning = machine.DecodeTuning(s.Platform.Settings.Key("tuning"))
	tenants := s.Tenants
	if tenants == nil {
		tenants = []study.Tenant{{Workload: s.Workload, Load: s.Load, Nodes: s.Nodes}}
	}
	for _, tenant := range tenants {
		kind, ok := pick(tenant.Workload, "workload", kinds.Workloads, func(k workload.Kind) string { return k.Name })
		if !ok {
			continue
		}
		if err := a.addUnit(kind, tenant); err != nil {
			return nil, err
		}
	}
	a.waitForMeters()
	capabilities := a.planPlatform(kinds)
	if capabilities != nil {
		a.exclusive = capabilities.Exclusive
		for _, u := range a.units {
			u.chooseImages(capabilities.Images, s.Platform.Kind)
		}
	}
	a.planActions(kinds.Actions, capabilities)
	return a, nil
}

// planPlatform has the platform check its section, and returns what it can do. That is nil if there is no such kind.
func (a *Arm) planPlatform(kinds Kinds) *platform.Capabilities {
	s := a.study
	a.Platform = Platform{section: s.Platform.Settings, nodes: slices.Clone(s.Nodes)}
	for _, tenant := range s.Tenants {
		a.Platform.nodes = append(a.Platform.nodes, tenant.Nodes...)
	}
	bothLocal := s.Drivers.Kind == "local" && s.Platform.Kind == "local"
	if open := kinds.Drivers[s.Drivers.Kind]; open != nil && a.batch() == nil && !bothLocal {
		a.Platform.drivers = func() platform.Platform { return open(s.Drivers) }
		a.Platform.drivers() // it checks its section too
	}
	kind, ok := pick(s.Platform, "platform", kinds.Platforms, func(k platform.Kind) string { return k.Name })
	if !ok {
		return nil
	}
	a.Platform.kind = kind
	return new(kind.Open(a.Platform.section, a.Platform.nodes).Capabilities())
}

// finish fills in the remaining fields of an arm that has proved valid.
func (a *Arm) finish() {
	a.HasNodes = slices.ContainsFunc(a.units, func(u *Unit) bool { return len(u.Roles) > 0 })
	a.Elsewhere = !a.HasNodes && slices.ContainsFunc(a.units, func(u *Unit) bool { return u.Description.Elsewhere })
	for _, u := range a.units {
		a.Notes = append(a.Notes, u.Description.Notes...)
		if cleaner, ok := u.definition.(workload.ExternalCleaner); ok {
			a.ExternalCleaners = append(a.ExternalCleaners, cleaner)
		}
	}
	a.planDrivers()
	a.planSchedule()
	a.Setup = a.setup()
	a.Labels = a.labels()
}

func pick[Kind any](choice study.Choice, what string, kinds []Kind, name func(Kind) string) (none Kind, ok bool) {
	var names []string
	for _, kind := range kinds {
		if name(kind) == choice.Kind {
			return kind, true
		}
		names = append(names, name(kind))
	}
	if choice.Kind != "" { // a missing kind has been reported already
		choice.Settings.Key("kind").Faultf("unknown %s %q%s", what, choice.Kind, study.Suggest(choice.Kind, names))
	}
	return none, false
}

// measuresIdle reports whether its repeats end with a measurement of idle power.
func (a *Arm) measuresIdle() bool { return a.idleTiming().Measure > 0 }

// batch returns nil unless the workload has jobs in place of users.
func (a *Arm) batch() workload.Batch {
	if len(a.units) == 0 {
		return nil
	}
	batch, _ := a.units[0].definition.(workload.Batch)
	return batch
}

// Redact removes the study's secrets from a text.
func (a *Arm) Redact(text string) string { return a.Variant.Document.Redact(text) }

// Deferred reports whether the platform is checked only after the variant's "before", which may be what starts it.
func (a *Arm) Deferred() bool { return a.Variant.Before != nil && !a.Variant.Optional }

// WrapError puts the arm's variant, if it has one, before an error.
func (a *Arm) WrapError(err error) error {
	if err == nil || a.Variant.Name == "" || errors.Is(err, context.Canceled) {
		return err
	}
	return fmt.Errorf("variant %s: %w", a.Variant.Name, err)
}

// Service names the user's own service that the arm drives. It is empty for the study's service, and is the variant's
// name if the variant sets another.
func (a *Arm) Service() string {
	if slices.Contains(a.Variant.Sets, "workload") || slices.Contains(a.Variant.Sets, "workload.url") {
		return a.Variant.Name
	}
	return ""
}

// countServers gives each arm its number of servers, if all arms search, and the variants set only one role's count.
func (e *Experiment) countServers() {
	var keys []string
	for _, arm := range e.Arms {
		if arm.search == nil {
			return
		}
		keys = append(keys, arm.Variant.Sets...)
	}
	keys = slices.Compact(keys)
	if len(keys) != 1 {
		return
	}
	role, counted := strings.CutSuffix(strings.TrimPrefix(keys[0], "nodes."), ".count")
	if !counted {
		return
	}
	for _, arm := range e.Arms {
		arm.Servers = arm.units[0].Roles[node.Role(role)].Count
	}
}
