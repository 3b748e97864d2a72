package record

import "time"

// Purpose is the reason that a step is run.
type Purpose string

// The purposes of a step.
const (
	Fixed   Purpose = "fixed"   // the study names its load
	Probe   Purpose = "probe"   // a search's short step
	Confirm Purpose = "confirm" // a search's longer step
)

// Timing is the three parts of a step. Only the last, the window, is judged.
type Timing struct {
	Ramp    time.Duration `json:"ramp_ns"`
	Warmup  time.Duration `json:"warmup_ns"`
	Measure time.Duration `json:"measure_ns"`
	// Overtime is how much longer the window stays open, unless it is cut,
	// for infrastructure operations or passes to finish in it.
	Overtime time.Duration `json:"overtime_ns,omitempty"`
	// Passes, if it is not 0, is how many passes of each user are measured, whenever they fall.
	Passes int `json:"passes,omitempty"`
}

// Lead returns the time from the start of the load to the start of the window.
func (t Timing) Lead() time.Duration { return t.Ramp + t.Warmup }

// Total returns the time from the start of the load to the end of the window.
func (t Timing) Total() time.Duration { return t.Lead() + t.Measure }

// StepPlan is all that is known of a step before it runs.
type StepPlan struct {
	// Number counts from 1 and is never reused in a run folder, so an
	// interrupted step leaves a gap among the finished ones.
	Number  int     `json:"number"`
	Purpose Purpose `json:"purpose"`
	RepeatID
	Job string `json:"job,omitempty"`
	Point
	Tenancy string  `json:"tenancy,omitempty"`
	Profile Profile `json:"profile"`
	Load    Load    `json:"load"`
	Scale   Scale   `json:"scale,omitzero"`
	// Path is set if the load changes within the window, and Load is then its peak.
	Path   Path       `json:"path,omitempty"`
	Timing Timing     `json:"timing"`
	Rules  []Rules    `json:"rules"`
	Infra  *InfraPlan `json:"infra,omitempty"`
	Change *Change    `json:"change,omitempty"`
	// Turns is set if the step takes short turns with those of other variants.
	Turns *Interleaving `json:"turns,omitempty"`
	// Shared is true if the study measures beside other work on purpose.
	Shared bool `json:"shared,omitempty"`
	// Warmup and Limits are a job's.
	Warmup *Warmup `json:"warmup,omitempty"`
	Limits []Limit `json:"limits,omitempty"`
}

// Name returns the step's job or its tenancy, or "" if it is known by its load.
func (p StepPlan) Name() string { return JobAt(p.Job, p.Point) + p.Tenancy }

// JobInTurns reports whether the step is a job that takes short turns. Those keep their order, but to no clock.
func (p StepPlan) JobInTurns() bool { return p.Job != "" && p.Turns != nil }
