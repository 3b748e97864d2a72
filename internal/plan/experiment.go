// Package plan compiles a study into an experiment: plain data that says what is to run. It is the only package that
// knows of a study's modes, such as searches, tenants and jobs. It opens no connection, and creates nothing.
package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"tilemark/internal/judge/compare"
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
	// Rounds is how often each arm runs.
	Rounds int
	Margin study.Percent
	// Form is that of its summary.json.
	Form Form
	// HookDir and HookTimeout are for the variants' commands.
	HookDir     string
	HookTimeout time.Duration

	document *study.Document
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
		Name: document.Study.Name, Rounds: series.Repeat, Margin: series.Margin,
		HookDir: series.HookDir, HookTimeout: series.HookTimeout, document: document,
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

// HasVariants reports whether the study has variants.
func (e *Experiment) HasVariants() bool { return e.Arms[0].Variant.Name != "" }

// Redact removes the study's secrets from a text.
func (e *Experiment) Redact(text string) string { return e.document.Redact(text) }

// Resolved returns the study as it is stored in a run folder.
func (e *Experiment) Resolved() []byte { return e.document.Resolved() }

// Turn is one repeat of one arm, with a deployment of its own.
type Turn struct {
	record.Turn
	Arm *Arm
	// Shown is what the display calls it, and is zero in a study that runs once.
	Shown record.Turn
	// LogName names each node's log, and FileFolder holds the other files that nodes leave.
	LogName, FileFolder string
	// Reconnect is true if the hosts may have changed since they were checked, as by some variant's command.
	Reconnect bool
	// NeedsCurve is true if it has no loads to run unless the first turn found a maximum.
	NeedsCurve bool
	// Expected is about how long it will take.
	Expected time.Duration
}

// Turns returns the repeats of some of the arms, in rounds.
func (e *Experiment) Turns(arms []*Arm) []Turn {
	later := map[*Arm]time.Duration{}
	for _, arm := range arms {
		later[arm] = arm.Length(arm.Schedule.Expected(false), arm.usualOverhead())
	}
	var turns []Turn
	for round, order := range compare.Rounds(len(arms), e.Rounds) {
		for _, i := range order {
			arm := arms[i]
			id := record.Turn{Variant: arm.Variant.Name, Repeat: round + 1}
			turn := Turn{Turn: id, Arm: arm, Expected: later[arm]}
			turn.NeedsCurve = len(turns) > 0 && arm.study.Load.Curve != nil
			turns = append(turns, e.named(turn))
		}
	}
	first := turns[0].Arm
	turns[0].Expected = first.Length(first.Schedule.Expected(true), first.usualOverhead())
	return turns
}

func (e *Experiment) named(t Turn) Turn {
	if e.Form == Flat {
		t.LogName = "agent.log"
		return t
	}
	t.Shown, t.Reconnect = t.Turn, true
	t.FileFolder = fmt.Sprintf("%s-%d", study.Study{Name: cmp.Or(t.Variant, "repeat")}.Slug(), t.Repeat)
	t.LogName = t.FileFolder + ".log"
	return t
}

// Duration returns about how long some turns will take.
func Duration(turns []Turn) (total time.Duration) {
	for _, turn := range turns {
		total += turn.Expected
	}
	return total
}
