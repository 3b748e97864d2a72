// Package agent is what runs in a node or on a driver machine, and the
// controller's client for it. The controller always dials, over mutual TLS with
// keys made for the run. Every call can be repeated, and records are numbered,
// so a broken connection loses nothing.
package agent

import (
	"encoding/json"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/host/telemetry"
	"tilemark/internal/node"
	"tilemark/internal/record"
	"tilemark/internal/workload"
)

// route is the path of a call, typed by its request and reply.
type route[Request, Reply any] string

// none is an empty request or reply.
type none struct{}

const (
	sampleRoute   route[none, Sample]           = "/sample"
	activityRoute route[none, Activity]         = "/activity"
	watchRoute    route[none, none]             = "/vigil"
	serveRoute    route[Application, Serving]   = "/serve"
	prepareRoute  route[Preparation, none]      = "/prepare"
	rewireRoute   route[Rewiring, none]         = "/rewire"
	stopRoute     route[node.Name, Report]      = "/stop"
	connectRoute  route[Assignment, none]       = "/arrive"
	startRoute    route[start, none]            = "/start"
	settleRoute   route[none, bool]             = "/settle"
	tryRoute      route[Load, []workload.Tried] = "/try"
	cutRoute      route[int, none]              = "/cut"
	collectRoute  route[collection, Records]    = "/collect"
	readyRoute    route[JobRequest, int]        = "/ready"
	workRoute     route[JobStart, Report]       = "/work"

	countRoute    route[Counting, none]                       = "/count"
	markRoute     route[Mark, none]                           = "/mark"
	countedRoute  route[counterCollection, []record.Counters] = "/counted"
	discloseRoute route[none, record.System]                  = "/disclose"

	// These two carry an instance's acknowledged writes as lines of JSON, so that neither end holds them all.
	writesPath = "/writes"
	auditPath  = "/audit"
)

// Instance is a named workload with its settings.
type Instance struct {
	Name     string          `json:"name"`
	Kind     string          `json:"kind"`
	Settings json.RawMessage `json:"settings"`
}

// Application asks a node to serve one role of an instance.
type Application struct {
	Instance Instance       `json:"instance"`
	Role     node.Role      `json:"role"`
	Place    workload.Place `json:"place"`
	Seed     uint64         `json:"seed"`
	Profile  record.Profile `json:"profile"`
	Files    []byte         `json:"files,omitempty"`
}

// Ports says where an application listens.
type Ports map[workload.Service]int

// Serving is a server that has started, with the versions of the programs that it runs.
type Serving struct {
	Ports    Ports             `json:"ports"`
	Versions map[string]string `json:"versions,omitempty"`
}

// Preparation asks a server to ready its data for a step or, if it is one of several, to do another Duty.
type Preparation struct {
	Server node.Name   `json:"server"`
	Step   int         `json:"step"`
	Load   record.Load `json:"load"`
	Duty   Duty        `json:"duty,omitempty"`
}

// Duty names a method of workload.Replica.
type Duty string

// The duties.
const (
	Quiesce Duty = "rest"
	Attach  Duty = "follow"
)

// Rewiring tells a server of its present peers.
type Rewiring struct {
	Server node.Name           `json:"server"`
	Peers  []workload.Endpoint `json:"peers"`
}

// Audit is a node's account of a step.
type Audit struct {
	// Findings are sentences on lost writes and broken invariants.
	Findings []string `json:"findings"`
	// Lost counts the acknowledged writes that were not found as they were, if the application counts them.
	Lost int64 `json:"lost,omitempty"`
	// Queued is how long acknowledged work waited to be done, at p95, if the application has a queue.
	Queued time.Duration `json:"queued_ns,omitempty"`
	// Death says how one of the server's programs has ended.
	Death string `json:"death,omitempty"`
	// Shortage and DiskFull each hold the first error of their kind since the step was prepared.
	Shortage string `json:"shortage,omitempty"`
	DiskFull string `json:"disk_full,omitempty"`
}

// Assignment is a driver's work in a step.
type Assignment struct {
	Step   int           `json:"step"`
	Timing record.Timing `json:"timing"`
	// Turns is set if the step takes short turns with other variants.
	Turns *record.Interleaving `json:"turns,omitempty"`
	// Driver counts the run's drivers from 0.
	Driver int `json:"driver"`
	// Memory is what the driver's users are sure to have, by the plan.
	Memory node.Bytes `json:"memory"`
	Loads  []Load     `json:"loads"`
}

// Load is a driver's work for one instance.
type Load struct {
	Instance  Instance            `json:"instance"`
	Endpoints []workload.Endpoint `json:"endpoints"`
	Secret    string              `json:"secret"`
	// Deployed is the step in which the instance's nodes were created. Users do not outlast their nodes.
	Deployed int         `json:"deployed"`
	Plan     driver.Plan `json:"plan"`
}

// JobRequest asks a node to get ready for a job.
type JobRequest struct {
	Step     int              `json:"step"`
	Instance Instance         `json:"instance"`
	Spec     workload.JobSpec `json:"order"`
}

// Report is how a node's part in a job went, or what a server left. Output can come with a Failure.
type Report struct {
	Output  workload.Output `json:"output"`
	Failure string          `json:"failure,omitempty"`
}

// JobStart starts a node's part in a job.
type JobStart struct {
	Step int `json:"step"`
	// At is the agent's uptime at which a worker is to start.
	At time.Duration `json:"at"`
	// Workers holds the address of each worker of a mesh.
	Workers []string `json:"workers,omitempty"`
}

// start gives the moment at which a step's ramp begins, as the agent's uptime.
type start struct {
	Step int           `json:"step"`
	At   time.Duration `json:"at"`
}

// collection asks for a step's records beyond the first After, which the agent may then forget.
type collection struct {
	Step  int `json:"step"`
	After int `json:"after"`
}

// Counting asks an agent for counters every second of a step, whose ramp begins In so long.
type Counting struct {
	Step int           `json:"step"`
	In   time.Duration `json:"in"`
	// Turns is set if the step takes short turns, and only its own are to be counted.
	Turns *record.Interleaving `json:"turns,omitempty"`
	// Marked is true if those keep to no clock, so that the controller says when to take each sample.
	Marked bool `json:"marked,omitempty"`
	// Own names the agent's counters. Kernel names its kernel's, if it is the one to read those.
	Own    Counted  `json:"own"`
	Kernel *Counted `json:"kernel,omitempty"`
	// Others is set if it is also to watch the other programs on that kernel.
	Others *Watching `json:"others,omitempty"`
}

// Mark asks for a sample at some time of the step clock, and says what the time since the last one was.
type Mark struct {
	Step  int           `json:"step"`
	Ended Stretch       `json:"ended"`
	At    time.Duration `json:"at"`
}

// Watching asks an agent to watch the other programs on its host, if it can see them.
type Watching struct {
	Scope telemetry.Scope `json:"scope"`
	// Unless names the processes that the controller watches itself, as telemetry.ProcessView does.
	Unless string `json:"unless"`
}

// Counted names what some counters are of.
type Counted struct {
	Kind record.Counted `json:"kind"`
	Name string         `json:"name"`
}

// counterCollection is a collection of counters. The Last one ends the counting.
type counterCollection struct {
	collection
	Last bool `json:"last"`
}

// Records is what a driver has recorded of a step since the last collection.
type Records struct {
	Seconds []record.Second `json:"seconds"`
	// Done is true with the last records, and Window is then the length of the window.
	Done   bool          `json:"done"`
	Window time.Duration `json:"window"`
}

// Sample is an agent's clock, and what it and its services consume.
type Sample struct {
	// Uptime is on the monotonic clock, so setting the machine's time does not move it.
	Uptime time.Duration `json:"uptime"`
	// KernelUptime is 0 if it cannot be read.
	KernelUptime time.Duration `json:"kernel_uptime_ns,omitempty"`
	CPU          time.Duration `json:"cpu"`
	// Waited is the time that its threads have spent ready to run, where the kernel counts that.
	Waited *time.Duration `json:"waited,omitempty"`
	Memory node.Bytes     `json:"memory"`
	// Busy is the time that all its kernel's CPUs have spent at work, if that can be read.
	Busy *time.Duration `json:"busy,omitempty"`
	// Boot is the same for agents that run on one kernel, in containers or not. It is empty if it is unknown.
	Boot string `json:"boot,omitempty"`
	// DataInMemory is true if its data folder is on a file system that is held in memory.
	DataInMemory bool `json:"data_in_memory,omitempty"`
}
