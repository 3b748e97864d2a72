package fake

import (
	"context"
	"strings"
	"time"

	"tilemark/internal/agent"
	"tilemark/internal/record"
	"tilemark/internal/workload"
)

// job is a node's part in a job.
type job struct{ workload.JobSpec }

func (n *Node) ready(ctx context.Context, b agent.JobRequest) (int, error) {
	n.mu.Lock()
	n.job = job{b.Spec}
	n.mu.Unlock()
	return servicePort, n.slowCall(ctx, "get ready for %s, round %d %s", b.Spec.Job.Name, b.Spec.Round, b.Spec.Peer)
}

// work has a worker take the job's time, or a second if it has none. A server ends at once.
func (n *Node) work(ctx context.Context, request agent.JobStart) (agent.Report, error) {
	if err := n.call(ctx, "work %s", strings.Join(request.Workers, " ")); err != nil {
		return agent.Report{}, err
	}
	n.mu.Lock()
	j := n.job.Job
	n.mu.Unlock()
	if n.spec.Role == j.Worker {
		select {
		case <-time.After(time.Until(n.born.Add(request.At + max(time.Second, j.Timing.Total())))):
		case <-ctx.Done():
			return agent.Report{}, ctx.Err()
		}
	}
	return agent.Report{Output: workload.Output{
		Files:    map[string][]byte{"output.txt": []byte("done" + n.platform.Secret)},
		Tools:    map[string]string{j.Name: "1.0"},
		Settings: map[string]string{j.Name: "--folder /data" + n.platform.Secret},
	}}, nil
}

// Workload returns a kind as fake nodes can run it. They run no tool, so a job's figure is made up too.
func Workload(kind workload.Kind) workload.Kind {
	if _, jobs := kind.New().(workload.Batch); !jobs {
		return kind
	}
	return workload.Kind{Name: kind.Name, New: func() workload.Definition { return batch{kind.New().(workload.Batch)} }}
}

type batch struct{ workload.Batch }

// Conclude gives 1,000 operations a second for each worker, and the hosts' CPUs where those are known.
func (batch) Conclude(e workload.Evidence) (workload.Figures, error) {
	of := record.Subject{Job: e.Job.Name}
	rate := 1000 * float64(len(e.Workers))
	throughput := record.NewMetric(record.Throughput, of, record.OpsPerSecond, record.Higher, rate)
	throughput.Headline = true
	figures := workload.Figures{Metrics: []record.Metric{throughput}}
	if e.HostCPUs != nil {
		hostCPUs := record.NewMetric("host_cpus", of, record.Count, record.Lower, *e.HostCPUs)
		figures.Metrics = append(figures.Metrics, hostCPUs)
	}
	return figures, nil
}
