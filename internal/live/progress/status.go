// Package progress shows a run as it goes: a live display on a terminal, and plain lines elsewhere.
package progress

import (
	"time"

	"tilemark/internal/record"
)

// Phase is what a run is doing.
type Phase string

// The phases, in the order of a run. Those from Preparing to Auditing come once a step, and a job has only Working.
const (
	Provisioning Phase = "provisioning"
	Preparing    Phase = "loading data"
	Arriving     Phase = "connecting users"
	Ramping      Phase = "ramping"
	WarmingUp    Phase = "warming up"
	Measuring    Phase = "measuring"
	Draining     Phase = "draining"
	Auditing     Phase = "auditing"
	Working      Phase = "working"
	Idling       Phase = "measuring idle power"
	CleaningUp   Phase = "cleaning up"
)

// Status is a run at one moment.
type Status struct {
	Phase Phase
	// Turn is zero in a study that runs once.
	Turn record.RepeatID
	// Step is the step under way. It is nil outside one.
	Step *record.StepPlan
	// Elapsed is the time since the step's ramp began.
	Elapsed time.Duration
	// Throughput is the successful operations of the latest whole second. It is nil before there is one.
	Throughput *float64
	// Operations is the step's figures so far, in which record.Nearest finds the one to watch.
	Operations []record.Operation
	// Failed counts the step's operations that have failed so far, also before its window. It has the latest example.
	Failed Failed
	// Left is the estimated time to the end of the run, or zero if there is no estimate.
	Left time.Duration
}

// Failed is some operations that failed, and what went wrong with one of them.
type Failed struct {
	Count              int64
	Operation, Example string
}

// Display is told of a run's progress. Its methods may be called concurrently.
type Display interface {
	// Update is called at every change of phase, and about twice a second under load.
	Update(Status)
	// Finished is called with each step's result.
	Finished(record.Step)
	// Warn shows a sentence that must not scroll past unseen.
	Warn(string)
}
