package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"tilemark/internal/conclude"
	"tilemark/internal/node"
	"tilemark/internal/record"
	"tilemark/internal/workload"
)

// Setup returns what is known of a run's setup from its plan alone.
func (p *Plan) Setup(version string) record.Setup {
	setup := record.Setup{Version: version, Profile: p.Study.Profile, Seed: new(p.Study.Seed), Platform: p.Study.Platform.Kind}
	if p.Study.Relax > 1 {
		setup.Relax = p.Study.Relax
	}
	add := func(name, kind string, d workload.Description) {
		setup.Instances = append(setup.Instances, record.Instance{Name: name, Workload: kind, Version: d.Version, Stack: d.Stack, Settings: d.Settings, Size: d.Size, Counts: d.Counts})
	}
	for _, u := range p.units {
		add(cmp.Or(u.Name, u.Workload.Kind), u.Workload.Kind, u.description)
		if _, bundle := u.definition.(workload.Bundle); bundle {
			for _, part := range u.oneOfEach() {
				add(part.Workload, part.Workload, part.Settings.Describe())
			}
		}
	}
	return setup
}

// begin makes the summary of a run that has not finished.
func (r *repeat) begin() {
	study := r.plan.Study
	r.summary = record.Summary{Format: record.Format, Rules: record.CurrentRules, Name: r.plan.Redact(study.Name), Started: time.Now().UTC(), Setup: r.plan.Setup(r.Version)}
	if r.Earlier != nil {
		r.curve = r.Earlier.Curve
	}
	if r.summary.Curve = r.curve; r.plan.Search != nil && r.curve == nil {
		r.summary.Search = &record.Search{Axis: r.plan.Search.Axis, Resolution: r.plan.Search.Resolution, Plan: r.plan.Search.SearchPlan}
	}
	if r.Earlier != nil {
		r.summary = carryOver(*r.Earlier, r.summary)
		r.label(record.Resumed)
		r.noteChanges("tilemark", map[string]string{"its version": r.Earlier.Setup.Version},
			map[string]string{"its version": r.Version})
	}
	if study.Profile == record.Quick {
		r.label(record.QuickProfile)
	}
	if study.Timing.Changed {
		r.label(record.ChangedTiming)
	}
	if r.plan.units[0].description.Simulated {
		r.label(record.Simulated)
	}
	if slices.ContainsFunc(r.plan.units, func(u *unit) bool { return u.description.Changed }) {
		r.label(record.ChangedWorkload)
	}
	if study.Shared {
		r.label(record.SharedPlatform)
	}
	if study.Relax > 1 {
		r.label(record.ChangedLimits)
	}
	if slices.ContainsFunc(r.plan.units, func(u *unit) bool { return len(u.roles) == 0 && !u.description.Elsewhere }) {
		r.label(record.DriverSharedMachine)
	}
	if u := r.plan.units[0]; study.Load.Axis() == record.Tiles && slices.ContainsFunc(u.description.Nodes, func(standard node.Spec) bool {
		sized := u.roles[standard.Role]
		return sized.CPUs != standard.CPUs || sized.Memory != standard.Memory || sized.count > 1 || sized.with != ""
	}) {
		r.label(record.ChangedNodes)
	}
	for _, warning := range r.plan.warnings {
		r.note(warning.String())
		if warning.Label != "" {
			r.label(warning.Label)
		}
	}
	r.unfinished(&r.summary, r.plan.Redact, nil)
}

func (r *repeat) label(labels ...record.Label) { conclude.Label(&r.summary, labels...) }

func (r *repeat) note(sentence string) {
	if sentence = r.plan.Redact(sentence); !slices.Contains(r.summary.Notes, sentence) {
		r.summary.Notes = append(r.summary.Notes, sentence)
	}
}

// unfinished says why the run has no verdict of its own. Without an error it
// is still going, or will be found like this after being killed.
func (s Session) unfinished(summary *record.Summary, redact func(string) string, err error) {
	reason := "The run has not finished."
	switch {
	case errors.Is(err, context.Canceled):
		reason = "The run was interrupted."
	case err != nil:
		reason = "The run was ended by a fault: " + redact(err.Error())
	}
	summary.Verdict = record.Invalid
	summary.Reasons = []string{reason, fmt.Sprintf("To go on with it, run: tilemark run --resume %q", s.Folder.Dir())}
}

func (r *repeat) save() error {
	r.summary.Updated = time.Now().UTC()
	conclude.Repeat(&r.summary)
	return r.keep(r.summary)
}
