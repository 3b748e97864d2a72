package micro

import (
	"context"
	"net"
	"slices"

	"tilemark/internal/node"
	"tilemark/internal/record"
	"tilemark/internal/toolout"
	"tilemark/internal/workload"
)

var iperf3 = node.Program{Name: "iperf3", Packages: "iperf3"}

const iperfOutput, packetsJob = "iperf3.json", "network-packets"

func networkJobs() (jobs []job) {
	for _, mode := range []struct {
		name string
		args []string
	}{
		{"network-to-server", nil},
		{"network-from-server", []string{"--reverse"}},
		{packetsJob, []string{"--udp", "--bitrate=0", "--length=64"}},
	} {
		jobs = append(jobs, job{
			name: mode.name, tests: []Test{Network}, uses: []node.Program{iperf3}, serves: []node.Program{iperf3}, serve: (*Settings).serveIperf, conclude: concludeIperf,
			work: func(_ *Settings, ctx context.Context, bench workload.JobEnv) (workload.Task, error) {
				return readyIperf(ctx, bench, mode.args)
			},
		})
	}
	return append(jobs, job{name: "network-round-trip", tests: []Test{Network}, serve: (*Settings).serveEcho, work: (*Settings).readyRoundTrips, conclude: concludeRoundTrips})
}

func (*Settings) serveIperf(ctx context.Context, bench workload.JobEnv) (workload.Task, error) {
	t, err := workload.FindTool(ctx, bench, iperf3)
	if err != nil {
		return nil, err
	}
	return serveTool(ctx, t, bench, "Server listening", func(host, port string) []string {
		return []string{"--server", "--bind", host, "--port", port, "--forceflush"}
	})
}

func readyIperf(ctx context.Context, bench workload.JobEnv, mode []string) (workload.Task, error) {
	t, err := workload.FindTool(ctx, bench, iperf3)
	if err != nil {
		return nil, err
	}
	host, port, err := net.SplitHostPort(bench.Peer)
	args := slices.Concat([]string{"--client", host, "--port", port, "--json", "--time", seconds(bench.Job.Timing.Measure)}, mode)
	if bench.Job.Name != packetsJob { // UDP has no slow start, and iperf3 miscounts its packets after an omitted stretch
		args = append(args, "--omit", seconds(bench.Job.Timing.Warmup))
	}
	return workload.TaskFunc(func(ctx context.Context) (workload.Output, error) {
		if bench.Job.Name == packetsJob && bench.Translated {
			return workload.Output{Notes: []string{"There is no packet rate, since the server is reached through a published port, which carries only TCP."}}, nil
		}
		if bench.Job.Name == packetsJob {
			awaitWindow(ctx, bench)
		}
		return t.Run(ctx, iperfOutput, args...)
	}), err
}

func concludeIperf(s *Settings, e workload.Evidence) (workload.Figures, error) {
	if e.Job.Name != packetsJob {
		f, err := parsed(e, toolout.Iperf3, iperfOutput, record.Bandwidth)
		f.Metrics = s.LineRate.addShare(f.Metrics)
		return f, err
	}
	f, err := parsed(e, toolout.Iperf3, iperfOutput, "packet_rate")
	f.Metrics = slices.DeleteFunc(f.Metrics, func(m record.Metric) bool { return m.Unit == record.BytesPerSecond || m.Unit == record.Count })
	for i, m := range f.Metrics {
		f.Metrics[i].Headline = m.Name == "packet_rate" // the sender floods, so loss and jitter say little
	}
	return f, err
}
