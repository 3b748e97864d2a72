package micro

import (
	"context"
	"net"
	"slices"
	"time"

	"tilemark/internal/importer/toolout"
	"tilemark/internal/node"
	"tilemark/internal/record"
	"tilemark/internal/workload"
)

var iperf3 = node.Program{Name: "iperf3", Packages: "iperf3"}

const iperfOutput, packetsJob = "iperf3.json", "network-packets"

func networkJobs() (jobs []job) {
	for _, mode := range []struct {
		name string
		args []string
		// slowStart is what a short turn leaves out. iperf3 counts in whole seconds.
		slowStart time.Duration
	}{
		{"network-to-server", nil, time.Second},
		{"network-from-server", []string{"--reverse"}, time.Second},
		{packetsJob, []string{"--udp", "--bitrate=0", "--length=64"}, 0},
	} {
		jobs = append(jobs, job{
			name: mode.name, tests: []Test{Network},
			leastTurn:      record.Timing{Warmup: mode.slowStart, Measure: time.Second},
			workerPrograms: []node.Program{iperf3}, serverPrograms: []node.Program{iperf3},
			serve: (*Settings).serveIperf, conclude: concludeIperf,
			work: func(_ *Settings, ctx context.Context, env workload.JobEnv) (workload.Task, error) {
				return readyIperf(ctx, env, mode.args)
			},
		})
	}
	return append(jobs, job{
		name: "network-round-trip", tests: []Test{Network},
		leastTurn: record.Timing{Warmup: 50 * time.Millisecond, Measure: 250 * time.Millisecond},
		serve:     (*Settings).serveEcho, work: (*Settings).readyRoundTrips, conclude: concludeRoundTrips,
	})
}

func (*Settings) serveIperf(ctx context.Context, env workload.JobEnv) (workload.Task, error) {
	t, err := workload.FindTool(ctx, env, iperf3)
	if err != nil {
		return nil, err
	}
	return serveTool(ctx, t, env, "Server listening", func(host, port string) []string {
		return []string{"--server", "--bind", host, "--port", port, "--forceflush"}
	})
}

func readyIperf(ctx context.Context, env workload.JobEnv, mode []string) (workload.Task, error) {
	t, err := workload.FindTool(ctx, env, iperf3)
	if err != nil {
		return nil, err
	}
	host, port, err := net.SplitHostPort(env.Peer)
	common := []string{"--client", host, "--port", port, "--json", "--time", seconds(env.Job.Timing.Measure)}
	args := slices.Concat(common, mode)
	// UDP has no slow start, and iperf3 miscounts its packets after an omitted stretch.
	if env.Job.Name != packetsJob {
		args = append(args, "--omit", seconds(env.Job.Timing.Warmup))
	}
	return workload.TaskFunc(func(ctx context.Context) (workload.Output, error) {
		if env.Job.Name == packetsJob && env.Translated {
			note := "There is no packet rate, since the server is reached through a published port, " +
				"which carries only TCP."
			return workload.Output{Notes: []string{note}}, nil
		}
		if env.Job.Name == packetsJob {
			awaitWindow(ctx, env)
		}
		return t.Run(ctx, iperfOutput, args...)
	}), err
}

func concludeIperf(s *Settings, e workload.Evidence) (workload.Figures, error) {
	if e.Job.Name != packetsJob {
		f, err := sumToolOutput(e, toolout.Iperf3, iperfOutput, record.Bandwidth)
		f.Metrics = s.LineRate.addShare(f.Metrics)
		return f, err
	}
	f, err := sumToolOutput(e, toolout.Iperf3, iperfOutput, "packet_rate")
	f.Metrics = slices.DeleteFunc(f.Metrics, func(m record.Metric) bool {
		return m.Unit == record.BytesPerSecond || m.Unit == record.Count
	})
	for i, m := range f.Metrics {
		f.Metrics[i].Headline = m.Name == "packet_rate" // the sender floods, so loss and jitter say little
	}
	return f, err
}
