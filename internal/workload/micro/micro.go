// Package micro measures a node's processor, memory, disk and network one at a time, with the field's standard tools.
package micro

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"tilemark/internal/node"
	"tilemark/internal/record"
	"tilemark/internal/study"
	"tilemark/internal/workload"
)

const (
	version = 1
	// The server is what is measured, and does the tests that need one node.
	server node.Role = "server"
	client node.Role = "client"
)

// Test is one of the things that can be measured.
type Test string

// The tests.
const (
	CPU     Test = "cpu"
	Memory  Test = "memory"
	Disk    Test = "disk"
	Network Test = "network"
	Web     Test = "web"
	Redis   Test = "redis"
)

var allTests = []Test{CPU, Memory, Disk, Network, Web, Redis}

// Kind returns the workload "micro".
func Kind() workload.Kind {
	return workload.Kind{
		Name: "micro",
		New:  func() workload.Definition { return &Settings{Tests: slices.Clone(allTests)} },
	}
}

// Settings is the study's "workload" section. A zero size is left to the profile.
type Settings struct {
	Tests []Test `study:"tests,oneof=cpu|memory|disk|network|web|redis"`
	// ProblemSize is the order of HPL's matrix, by which hpcc sizes its other arrays too.
	ProblemSize int        `study:"problem_size,min=500,max=1_000_000"`
	FileSize    node.Bytes `study:"file_size,min=8MiB"`
	LineRate    LineRate   `study:"line_rate"`
	// Deadline replaces each job's own.
	Deadline time.Duration `study:"deadline,min=1s,max=7d"`
}

// Configure implements workload.Batch.
func (s *Settings) Configure(section study.Section) {
	section.Decode(s)
	if len(s.Tests) == 0 {
		section.Key("tests").Faultf("workload.tests is empty; remove it to run them all")
	}
}

func (s *Settings) has(tests ...Test) bool {
	return slices.ContainsFunc(tests, func(t Test) bool { return slices.Contains(s.Tests, t) })
}

// job is a workload.Job, with its code.
type job struct {
	name  string
	tests []Test
	// untimed is true if the job runs to its end, and not for the study's window.
	untimed bool
	// leastTurn is zero if it cannot take short turns.
	leastTurn record.Timing
	// work prepares the worker's task, and serve the server's, if the job has one.
	work, serve func(*Settings, context.Context, workload.JobEnv) (workload.Task, error)
	// These are the programs that must be installed in each.
	workerPrograms, serverPrograms []node.Program
	conclude                       func(*Settings, workload.Evidence) (workload.Figures, error)
}

func (s *Settings) jobs() []job {
	all := slices.Concat(hpccJobs(), diskJobs(), networkJobs(), webJobs(), []job{redisJob()})
	return slices.DeleteFunc(all, func(j job) bool { return !s.has(j.tests...) })
}

func (s *Settings) job(name string) (job, error) {
	for _, j := range s.jobs() {
		if j.name == name {
			return j, nil
		}
	}
	return job{}, fmt.Errorf("there is no job %q", name)
}

func (j job) roles() (worker, peer node.Role) {
	if j.serve == nil {
		return server, ""
	}
	return client, server
}

// Describe implements workload.Batch.
func (s *Settings) Describe() workload.Description {
	d := workload.Description{Version: version}
	d.Nodes = []node.Spec{{Role: server, CPUs: 1, Memory: 2 * node.GiB}}
	if s.has(Network, Web, Redis) {
		d.Nodes = append(d.Nodes, node.Spec{Role: client, CPUs: 1, Memory: node.GiB})
	}
	programs := map[node.Role][]node.Program{}
	for _, j := range s.jobs() {
		worker, _ := j.roles()
		programs[worker] = append(programs[worker], j.workerPrograms...)
		programs[server] = append(programs[server], j.serverPrograms...)
	}
	d.Tiers = map[node.Role]workload.Tier{server: {Programs: programs[server]}, client: {Programs: programs[client]}}
	var changed []string
	if s.ProblemSize > 0 {
		changed = append(changed, fmt.Sprint("problem_size ", s.ProblemSize))
	}
	if s.FileSize > 0 {
		changed = append(changed, fmt.Sprint("file_size ", s.FileSize))
	}
	d.Settings = strings.Join(changed, ", ")
	return d
}

// Needs implements workload.Batch.
func (s *Settings) Needs(_ record.Load, profile record.Profile, _ time.Duration) workload.Needs {
	peer := node.Needs{Descriptors: 2 * webConnections, Memory: 64 * node.MiB}
	if s.has(Redis) {
		peer = node.Needs{Descriptors: redisClients + 64, Memory: 192 * node.MiB}
	}
	own := peer
	if s.has(CPU, Memory) {
		own.Memory = max(own.Memory, node.Bytes(float64(max(leastPerCPU, matrixBytes(s.ProblemSize)))/usableMemory))
	}
	if s.has(Disk) {
		own.Disk = s.fileSize(profile)
	}
	return workload.Needs{Nodes: map[node.Role]node.Needs{server: own, client: peer}}
}

// Jobs implements workload.Batch.
func (s *Settings) Jobs(timing record.Timing, profile record.Profile) (all []workload.Job) {
	for _, j := range s.jobs() {
		planned := workload.Job{Name: j.name, Timing: timing, Takes: timing.Total() + time.Second}
		planned.Worker, planned.Server = j.roles()
		planned.LeastTurn = j.leastTurn
		planned.Deadline = 3*timing.Total() + time.Minute
		if j.untimed {
			planned.Timing, planned.Takes = record.Timing{}, s.hpccDuration(profile)
			planned.Deadline = 10*planned.Takes + time.Minute
		} else if j.tests[0] == Disk {
			planned.Deadline += time.Duration(s.fileSize(profile)/(5*node.MiB)) * time.Second
		}
		planned.Deadline = cmp.Or(s.Deadline, planned.Deadline)
		all = append(all, planned)
	}
	return all
}

// Ready implements workload.Batch.
func (s *Settings) Ready(ctx context.Context, env workload.JobEnv) (workload.Task, error) {
	j, err := s.job(env.Job.Name)
	if err != nil {
		return nil, err
	}
	if env.Spec.Role == env.Job.Server {
		return j.serve(s, ctx, env)
	}
	return j.work(s, ctx, env)
}

// Conclude implements workload.Batch.
func (s *Settings) Conclude(e workload.Evidence) (workload.Figures, error) {
	j, err := s.job(e.Job.Name)
	if err != nil {
		return workload.Figures{}, err
	}
	figures, err := j.conclude(s, e)
	for i, m := range figures.Metrics {
		figures.Metrics[i].Of.Job = cmp.Or(m.Of.Job, j.name)
	}
	return figures, err
}
