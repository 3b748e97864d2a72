package micro

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"

	"tilemark/internal/importer/toolout"
	"tilemark/internal/node"
	"tilemark/internal/record"
	"tilemark/internal/workload"
)

var (
	redisServer    = node.Program{Name: "redis-server", Packages: "redis-server"}
	redisBenchmark = node.Program{Name: "redis-benchmark", Packages: "redis-tools"}
)

const (
	redisOutput  = "redis-benchmark.csv"
	redisClients = 1000
	// redisTrial is the number of requests from which the rate is first guessed.
	redisTrial = 20 * redisClients
)

func redisJob() job {
	return job{
		name: string(Redis), tests: []Test{Redis},
		workerPrograms: []node.Program{redisBenchmark}, serverPrograms: []node.Program{redisServer},
		serve: (*Settings).serveRedis, work: (*Settings).readyRedis,
		conclude: func(_ *Settings, e workload.Evidence) (workload.Figures, error) {
			return sumToolOutput(e, toolout.RedisBenchmark, redisOutput, record.Throughput)
		},
	}
}

func (*Settings) serveRedis(ctx context.Context, env workload.JobEnv) (workload.Task, error) {
	t, err := workload.FindTool(ctx, env, redisServer)
	if err != nil {
		return nil, err
	}
	return serveTool(ctx, t, env, "Ready to accept", func(host, port string) []string {
		// A password would have to go in redis-benchmark's arguments. So the server has none, and allows only the
		// commands that the test needs.
		return []string{
			"--bind", host, "--port", port, "--protected-mode", "no", "--save", "",
			"--maxmemory", "160mb", "--maxmemory-policy", "allkeys-random",
			"--tcp-backlog", "2048", "--user", "default", "on", "nopass", "~*", "-@all", "+set", "+config|get",
		}
	})
}

// readyRedis warms the server up. redis-benchmark counts requests and not time, so the warm-up also measures how
// many requests fill the window.
func (*Settings) readyRedis(ctx context.Context, env workload.JobEnv) (workload.Task, error) {
	t, err := workload.FindTool(ctx, env, redisBenchmark)
	if err != nil {
		return nil, err
	}
	host, port, err := net.SplitHostPort(env.Peer)
	if err != nil {
		return nil, err
	}
	var rate float64
	run := func(ctx context.Context, seconds float64) (workload.Output, error) {
		return t.Run(ctx, redisOutput, "-h", host, "-p", port, "--csv", "-t", "set",
			"-c", strconv.Itoa(redisClients), "-d", "1", "-P", "1",
			"-r", "1000000", "-n", strconv.Itoa(max(redisTrial, int(min(rate*seconds, 2e9)))))
	}
	for range 2 {
		output, err := run(ctx, env.Job.Timing.Warmup.Seconds())
		if err != nil {
			return nil, err
		}
		warmup := workload.Evidence{Workers: []workload.Output{output}}
		f, err := sumToolOutput(warmup, toolout.RedisBenchmark, redisOutput, record.Throughput)
		if err != nil {
			return nil, fmt.Errorf("warming up: %w", err)
		}
		i := slices.IndexFunc(f.Metrics, func(m record.Metric) bool { return m.Name == record.Throughput })
		rate = f.Metrics[i].Value
	}
	return workload.TaskFunc(func(ctx context.Context) (workload.Output, error) {
		awaitWindow(ctx, env)
		return run(ctx, env.Job.Timing.Measure.Seconds())
	}), nil
}
