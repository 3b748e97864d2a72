// Package step defines one step of a run, and the seams of the loop that runs it: the work that is measured,
// the actions that happen under its load, and the probes that sample it. Any of each goes with any of the others.
package step

import (
	"context"
	"time"

	"tilemark/internal/live/progress"
	"tilemark/internal/record"
	"tilemark/internal/topology"
)

// Step is all that the loop needs to run one. The planner makes it, as plain data.
type Step struct {
	// StepPlan is the part that is stored in the run folder, and by which the step is judged.
	record.StepPlan
	// Topology is what the step needs deployed. If it is nil, the step takes the deployment as it stands.
	Topology *topology.Topology
	// Deploying is the phase to show meanwhile, if any.
	Deploying progress.Phase
	// Brief is true if only its verdict is wanted, so that no action is to keep its window open.
	Brief bool

	Work    Work
	Actions []Action
	Probes  []Probe
}

// Work is what a step measures: users, a job, or nothing.
type Work interface {
	// Prepare does all that comes before the load, and sets the window's Start.
	Prepare(ctx context.Context, w *Window) (Task, error)
}

// Task is work that is ready to start. An error from either method ends the run, and leaves the step without a result.
type Task interface {
	// Run returns when the load has stopped, and sets the length of the window in its account.
	Run(ctx context.Context) error
	// Finish follows once the actions and probes have ended. It completes the account.
	Finish(ctx context.Context) error
}

// Action is something that happens to the deployment under load.
type Action interface {
	// Prepare is called once the nodes stand, and before the work is prepared. It may change the window's plan.
	Prepare(ctx context.Context, w *Window) error
	// Run starts with the load, and must return soon after the window is over. An error makes the step invalid,
	// and ends the run once the step has been kept. The exception is a platform.Limit, after which a search goes on at
	// a lower load.
	Run(ctx context.Context, w *Window) error
}

// Probe samples something during a step.
type Probe interface {
	// Start is called just before the load starts. Stop is called when the load and all actions have ended, and puts
	// what was sampled in the window's account, unless that went to its output.
	Start(ctx context.Context, w *Window) (stop func() error)
}

// Output is where all that a step produces goes. It removes the study's secrets. It may be called concurrently.
type Output interface {
	Show(status progress.Status)
	// Note adds a sentence to the result.
	Note(sentence string)
	// NoteTools adds the versions and settings of programs, and NoteNode a node that has joined under load.
	NoteTools(versions, settings map[string]string)
	NoteNode(n record.Node)

	// BeginStep stores a step's plan. Only a step that has called it gets a result, and can call the next four.
	BeginStep(plan record.StepPlan) error
	// AppendSeconds cleans the records in place, so it must come before they are added to the evidence.
	AppendSeconds(seconds []record.Second) error
	AppendCounters(counters []record.Counters) error
	// WriteFile keeps a program's output, and WriteImage a picture, in the step's folder.
	WriteFile(node, name string, content []byte) error
	WriteImage(node, name string, content []byte) error

	// SetIdlePower adds the power without load to the latest step.
	SetIdlePower(metering *record.Metering) error
}

// Meters is the power meters of a deployment's hosts.
type Meters interface {
	// Record reads them from a moment on. The function that it returns stops that, given the window.
	Record(ctx context.Context, start time.Time) func(from, length time.Duration) *record.Metering
}
