package record

import (
	"slices"
	"time"
)

// Variant is one of a study's variants. The first is the baseline.
type Variant struct {
	Name string `json:"name"`
	// Sets lists the keys of the study that it changes, and Hooks is true if it has commands.
	Sets  []string `json:"sets,omitempty"`
	Hooks bool     `json:"hooks,omitempty"`
	// Servers is its number of them, if the variants differ only in how many one role has.
	Servers int `json:"servers,omitempty"`
	// LeftOut says why an optional variant was not run.
	LeftOut string `json:"left_out,omitempty"`
	// Setup is that of its latest repeat.
	Setup Setup `json:"setup,omitzero"`
}

// RepeatID names one repeat of one variant. The variant is empty in a study without any.
type RepeatID struct {
	Variant string `json:"variant"`
	// Repeat counts from 1.
	Repeat int `json:"repeat"`
}

// Repeat is what one turn concluded, from a deployment of its own. Its steps are among the run's.
type Repeat struct {
	RepeatID
	Complete bool      `json:"complete"`
	Verdict  Verdict   `json:"verdict"`
	Reasons  []string  `json:"reasons,omitempty"`
	Labels   []Label   `json:"labels,omitempty"`
	Notes    []string  `json:"notes,omitempty"`
	Metrics  []Metric  `json:"metrics,omitempty"`
	Search   *Search   `json:"search,omitempty"`
	Started  time.Time `json:"started"`
	// Switched is true from the start of the variant's "before" until its "after" has succeeded.
	Switched bool `json:"switched,omitempty"`
}

// SetupOf returns a variant's setup or, if the run has no such variant, its own.
func (s Summary) SetupOf(variant string) Setup {
	for _, v := range s.Variants {
		if v.Name == variant {
			return v.Setup
		}
	}
	return s.Setup
}

// Of returns one of the run's repeats as the summary of a run of its own.
func (s Summary) Of(r Repeat) Summary {
	return Summary{
		Format: s.Format, Rules: s.Rules, Name: s.Name, Curve: s.Curve, Updated: s.Updated,
		Complete: r.Complete, Verdict: r.Verdict, Reasons: r.Reasons, Labels: r.Labels, Notes: r.Notes,
		Metrics: r.Metrics, Search: r.Search, Started: r.Started, Setup: s.SetupOf(r.Variant),
		Steps: slices.DeleteFunc(slices.Clone(s.Steps), func(step Step) bool { return step.RepeatID != r.RepeatID }),
	}
}

// AsRepeat is the reverse of Of.
func (s Summary) AsRepeat(turn RepeatID) Repeat {
	return Repeat{
		RepeatID: turn, Complete: s.Complete, Verdict: s.Verdict, Reasons: s.Reasons, Labels: s.Labels, Notes: s.Notes,
		Metrics: s.Metrics, Search: s.Search, Started: s.Started,
	}
}

// VariantNames returns those of the variants that are not left out, or else one empty name.
func (s Summary) VariantNames() (names []string) {
	for _, v := range s.Variants {
		if v.LeftOut == "" {
			names = append(names, v.Name)
		}
	}
	if names == nil {
		return []string{""}
	}
	return names
}
