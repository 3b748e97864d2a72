// Package schedule says which step of a repeat comes next. A schedule keeps no state: its answer is a pure function
// of the steps so far, so to resume a run is to ask it again.
package schedule

import (
	"fmt"

	"tilemark/internal/record"
	"tilemark/internal/workload"
)

// Schedule is the order of a repeat's steps.
type Schedule interface {
	// Ahead returns the next stage, and then those that will probably follow. It returns none at the end.
	Ahead(h History) []Stage
	// Expected returns the stages that a whole repeat will probably take. The first repeat may find what others reuse.
	Expected(first bool) []Stage
	// Below returns the highest load under an amount for which fits is true. It returns false if the schedule does not
	// choose its loads, or has no lower one.
	Below(h History, amount float64, fits func(Level) bool) (record.Load, bool)
	// Reach returns the highest level that it may try, up to some times its first load. It returns false if the
	// schedule does not choose its loads.
	Reach(times float64) (Level, bool)
	// State returns what a summary says of the schedule. Either may be nil.
	State(h History) (*record.Search, *record.Curve)
}

// History is what a repeat has done and learnt so far.
type History struct {
	Steps []record.Step
	// Ceiling is the highest load that there is room for, once that has shown.
	Ceiling *record.Ceiling
	// Curve is the maximum that an earlier repeat found, if this one is to run at shares of it.
	Curve *record.Curve
	// Hosts and Labels are those of the repeat's summary.
	Hosts  []record.Host
	Labels []record.Label
	// IdleDue is true if the nodes of the last step still stand, and their idle power has not been measured.
	IdleDue bool
}

// Stage is one step, as far as a schedule knows it.
type Stage struct {
	Purpose record.Purpose
	Level
	// Job is nil unless the stage runs a job.
	Job *workload.Job
	// Idle is true if there is no load at all.
	Idle bool
	// Unchecked is true if its load is higher than any that the platform is known to have room for.
	Unchecked bool
}

// Level is what decides a deployment: a load, and a size if the study varies that. Jobs have no load.
type Level struct {
	Load  record.Load
	Scale record.Scale
	// Tenancy says which tenants run, in a study that has any.
	Tenancy string
}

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
