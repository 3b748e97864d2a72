package workload

import (
	"context"
	"net"
	"time"

	"tilemark/internal/node"
	"tilemark/internal/record"
)

// Batch is a workload that consists of jobs, and takes no load.
// Each job is one step, in which the workers of all instances start together.
type Batch interface {
	Deployable
	// Jobs lists the jobs in order, given the study's warm-up and window.
	Jobs(timing record.Timing, profile record.Profile) []Job
	// Ready runs in a node, and does everything that comes before the start.
	// It is called for the job's server, and then for its worker.
	Ready(ctx context.Context, env JobEnv) (Task, error)
	// Conclude runs in the controller, and computes a job's figures from its workers' output.
	// An error means that the job has no figures.
	Conclude(evidence Evidence) (Figures, error)
}

// Job is one thing that a Batch measures.
type Job struct {
	Name string `json:"name"`
	// Point is the job's place in a sweep, if it has one. It limits how many of the workers take part.
	Point record.Point `json:"point,omitzero"`
	// Worker is the role that does it, and Server the role that the workers connect to, if any.
	// Each may have any number of nodes. An instance's workers are assigned to its servers round-robin.
	Worker node.Role `json:"worker"`
	Server node.Role `json:"server,omitempty"`
	// Mesh is true if each worker listens, and is told where all of them do.
	Mesh bool `json:"mesh,omitempty"`
	// Timing is zero for a job that has no fixed duration.
	Timing record.Timing `json:"timing"`
	// LeastTurn is the shortest run that gives the same figures, in which it can take turns with other variants.
	// It is zero for a job that must run whole.
	LeastTurn record.Timing `json:"least_turn,omitzero"`
	// Warmup, if it is set, has the job rehearsed until its throughput is steady.
	Warmup *record.Warmup `json:"warmup,omitempty"`
	// Limits are on the percentiles of all its operations together.
	Limits []record.Limit `json:"limits,omitempty"`
	// Takes estimates the whole job's duration. Deadline is the timeout for getting ready, and again for the work.
	Takes    time.Duration `json:"takes"`
	Deadline time.Duration `json:"deadline"`
}

// FioTurn is the LeastTurn of fio. Its warm-up is longer than fio takes to start, so that the window finds it at work.
var FioTurn = record.Timing{Warmup: 400 * time.Millisecond, Measure: time.Second}

// JobSpec is what the controller tells a node of a job.
type JobSpec struct {
	Job     Job            `json:"job"`
	Spec    node.Spec      `json:"spec"`
	Seed    uint64         `json:"seed"`
	Profile record.Profile `json:"profile"`
	// Round numbers the warm-up's rounds and the short turns from 1, and is 0 for a job that runs whole.
	Round int `json:"round,omitempty"`
	// Rank counts the job's workers, or its servers, from 0.
	Rank int `json:"rank"`
	// Secret is known only to the deployment's nodes.
	Secret string `json:"secret"`
	// Peer is the HOST:PORT at which a worker reaches its server.
	// Translated is true if that is another port than the server's own.
	Peer       string `json:"peer,omitempty"`
	Translated bool   `json:"translated,omitempty"`
}

// JobEnv is what a job is given in its node.
type JobEnv struct {
	JobSpec
	// Dir is the node's own folder, which lasts from job to job.
	Dir string
	// Listen opens the one port on which a server is reached. A server that runs another program closes the listener,
	// and passes on its address. A server that keeps the listener from job to job calls Listen only once.
	Listen func() (net.Listener, error)
	// Workers returns the HOST:PORT of each worker of a mesh, by rank. They are known once the task has started.
	Workers func() []string
	Cache   *JobCache
}

// JobCache holds one thing in a node's memory from job to job.
type JobCache struct{ value any }

// Keep returns the value in the cache. If there is none of type T, it creates one and caches that.
func Keep[T any](cache *JobCache, create func() (T, error)) (T, error) {
	if cached, ok := cache.value.(T); ok {
		return cached, nil
	}
	created, err := create()
	if err == nil {
		cache.value = created
	}
	return created, err
}

// Task is a node's part in a job, ready to start.
type Task interface {
	// Do does a worker's work, or ends a server. It is called once, and may return partial output with an error.
	Do(ctx context.Context) (Output, error)
}

// TaskFunc adapts a function to the Task interface.
type TaskFunc func(ctx context.Context) (Output, error)

// Do implements Task.
func (f TaskFunc) Do(ctx context.Context) (Output, error) { return f(ctx) }

// Output is what a task produces.
type Output struct {
	// Files are kept in the run folder as they are.
	Files map[string][]byte `json:"files,omitempty"`
	// Tools gives the version of each program that ran, and Settings what the node chose for it.
	Tools    map[string]string `json:"tools,omitempty"`
	Settings map[string]string `json:"settings,omitempty"`
	Notes    []string          `json:"notes,omitempty"`
	Labels   []record.Label    `json:"labels,omitempty"`
}

// Evidence is all that a job's figures are drawn from.
type Evidence struct {
	Job     Job
	Profile record.Profile
	// Workers and Servers have the output of each, in the order of their names.
	Workers, Servers []Output
	// WorkerCPUs is each worker's ceiling, or 0 if there is none.
	WorkerCPUs node.CPUs
	// HostMemory is that of the platform's largest host, or 0 if it is not known.
	HostMemory node.Bytes
	// HostCPUs is the mean number of CPUs that the nodes' hosts kept busy in the window, if that is known.
	HostCPUs *float64
}

// Figures is a job's result.
type Figures struct {
	Metrics []record.Metric
	Notes   []string
	// Labels are attached to the step, and so to the result.
	Labels []record.Label
	// Latencies holds those behind the percentiles. A job that takes turns must give them.
	Latencies map[Source]record.Histogram
}
