// Package plan compiles a study into an experiment: plain data that says what is to run. It is the only package that
// knows of a study's modes, such as searches, tenants and jobs. It opens no connection, and creates nothing.
package plan

import (
	"maps"
	"slices"
	"time"

	"tilemark/internal/platform"
	"tilemark/internal/record"
	"tilemark/internal/study"
	"tilemark/internal/workload"
)

// Kinds is all that a study may name.
type Kinds struct {
	Workloads []workload.Kind
	Platforms []platform.Kind
	Actions   []ActionKind
	// Drivers holds the platforms that drivers can have to themselves, by kind.
	Drivers map[string]func(study.Drivers) platform.Platform
}

// ActionKeys returns the top-level keys of a study that belong to actions.
func (k Kinds) ActionKeys() []string {
	var keys []string
	for _, kind := range k.Actions {
		keys = append(keys, kind.Key)
	}
	return keys
}

// Experiment is a whole study that is valid. A study without variants has one arm.
type Experiment struct {
	Name string
	Arms []*Arm
	// Rounds is how often each arm runs. If it is 0, rounds are added until the comparison is settled, or until Budget
	// is spent. A Budget of 0 is the profile's.
	Rounds int
	Budget time.Duration
	Margin study.Percent
	// Form is that of its summary.json.
	Form Form
	// HookDir and HookTimeout are for the variants' commands.
	HookDir     string
	HookTimeout time.Duration

	interleave study.Interleave
	document   *study.Document
}

// Form is the way in which a summary holds a run's repeats.
type Form int

const (
	// Flat is the summary of a run's only repeat.
	Flat Form = iota
	// Pooled lists the repeats, and pools their figures.
	Pooled
)

// Compile reads a study and plans it. A bad one gives a *study.Faults with all that is wrong in it.
func Compile(source study.Source, options study.Options, kinds Kinds) (*Experiment, error) {
	options.ActionKeys = kinds.ActionKeys()
	document, err := study.Read(source, options)
	if err != nil {
		return nil, err
	}
	series := document.Series
	e := &Experiment{
		Name: document.Study.Name, Rounds: series.Repeat, Budget: series.Budget, Margin: series.Margin,
		HookDir: series.HookDir, HookTimeout: series.HookTimeout, interleave: series.Interleave, document: document,
	}
	if len(series.Variants) > 0 || series.Repeat > 1 {
		e.Form = Pooled
	}
	variants := series.Variants
	if len(variants) == 0 {
		variants = []study.Variant{{Document: document}}
	}
	for _, variant := range variants {
		arm, err := compileArm(variant, kinds)
		if err != nil {
			return nil, err
		}
		e.Arms = append(e.Arms, arm)
	}
	e.checkCurves()
	e.checkImages()
	if err := document.Err(); err != nil {
		return nil, err
	}
	for _, arm := range e.Arms {
		arm.finish()
	}
	e.countServers()
	return e, nil
}

func (e *Experiment) checkCurves() {
	first := e.Arms[0].study.Load
	for _, arm := range e.Arms[1:] {
		own := arm.study.Load
		if !slices.Equal(first.Curve, own.Curve) || own.Curve != nil && own.Axis() != first.Axis() {
			own.At.Faultf(`a curve runs every variant at the first one's loads, so none can change "find" or "curve"`)
		}
	}
}

// checkImages refuses variants that differ in an image which neither runs, since a build would be compared with itself.
func (e *Experiment) checkImages() {
	first := e.Arms[0]
	for _, arm := range e.Arms[1:] {
		for i, u := range arm.units[:min(len(arm.units), len(first.units))] {
			for _, role := range slices.Sorted(maps.Keys(u.unusedImages)) {
				if other := first.units[i].unusedImages[role]; other != "" && other != u.unusedImages[role] {
					u.Workload.Settings.Faultf(`the variants give %q different images, `+
						`but the %s platform runs its "command"; use docker or kubernetes, or vary its "files"`,
						role, arm.study.Platform.Kind)
				}
			}
		}
	}
}

// HasVariants reports whether the study has variants.
func (e *Experiment) HasVariants() bool { return e.Arms[0].Variant.Name != "" }

// Design returns how the variants are to be measured, before anything is known of the platform. It returns nil for a
// study without variants.
func (e *Experiment) Design() *record.Design {
	switch {
	case !e.HasVariants():
		return nil
	case e.Rounds == 0:
		return &record.Design{Sequential: &record.Sequential{}}
	}
	return &record.Design{}
}

// Redact removes the study's secrets from a text.
func (e *Experiment) Redact(text string) string { return e.document.Redact(text) }

// Resolved returns the study as it is stored in a run folder.
func (e *Experiment) Resolved() []byte { return e.document.Resolved() }
