package workload

import (
	"context"
	"net"
	"time"

	"tilemark/internal/node"
	"tilemark/internal/record"
)

// Batch is a workload of jobs, which takes no load. Each job is one step, in which the workers of all instances start together.
type Batch interface {
	Deployable
	// Jobs lists them in order, given the study's warm-up and window.
	Jobs(timing record.Timing, profile record.Profile) []Job
	// Ready does, in a node, all that comes before the start. It is called for the job's server, and then for its worker.
	Ready(ctx context.Context, bench Bench) (Task, error)
	// Conclude draws a job's figures from its workers' output, in the controller. An error means that there are none.
	Conclude(evidence Evidence) (Figures, error)
}

// Job is one thing that a Batch measures.
type Job struct {
	Name string `json:"name"`
	// Worker is the role that does it, and Server the role that the worker connects to, if any.
	Worker node.Role `json:"worker"`
	Server node.Role `json:"server,omitempty"`
	// Timing is zero for a job that takes as long as it takes.
	Timing record.Timing `json:"timing"`
	// Takes is a guess at the whole. Deadline bounds getting ready, and then the work.
	Takes    time.Duration `json:"takes"`
	Deadline time.Duration `json:"deadline"`
}

// Order is what the controller tells a node of a job.
type Order struct {
	Job     Job            `json:"job"`
	Spec    node.Spec      `json:"spec"`
	Seed    uint64         `json:"seed"`
	Profile record.Profile `json:"profile"`
	// Peer is the HOST:PORT at which a worker reaches its server. Translated is true if that is another port than the server's own.
	Peer       string `json:"peer,omitempty"`
	Translated bool   `json:"translated,omitempty"`
}

// Bench is what a job is given in its node.
type Bench struct {
	Order
	// Dir is the node's own folder, which lasts from job to job.
	Dir string
	// Listen opens the one port on which a server is reached. One that runs a program closes it, and passes on the address.
	Listen func() (net.Listener, error)
}

// Task is a node's part in a job, ready to start.
type Task interface {
	// Do does a worker's work, or ends a server. It is called once, and returns what it has even beside an error.
	Do(ctx context.Context) (Output, error)
}

// TaskFunc is a Task.
type TaskFunc func(ctx context.Context) (Output, error)

// Do implements Task.
func (f TaskFunc) Do(ctx context.Context) (Output, error) { return f(ctx) }

// Output is what a task leaves.
type Output struct {
	// Files are kept in the run folder as they are.
	Files map[string][]byte `json:"files,omitempty"`
	// Tools gives the version of each program that ran, and Settings what the node chose for it.
	Tools    map[string]string `json:"tools,omitempty"`
	Settings map[string]string `json:"settings,omitempty"`
	Notes    []string          `json:"notes,omitempty"`
}

// Evidence is all that a job's figures are drawn from.
type Evidence struct {
	Job Job
	// Workers has the output of each instance's worker.
	Workers []Output
	// HostCPUs is the mean number of CPUs that the nodes' hosts kept busy in the window, if that is known.
	HostCPUs *float64
}

// Figures is a job's result.
type Figures struct {
	Metrics []record.Metric
	Notes   []string
}
