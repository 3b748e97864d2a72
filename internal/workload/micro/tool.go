package micro

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"tilemark/internal/importer/toolout"
	"tilemark/internal/record"
	"tilemark/internal/support/child"
	"tilemark/internal/support/port"
	"tilemark/internal/workload"
)

// serveTool starts a tool as a server, which is ready once it has printed a text. The task ends it.
func serveTool(
	ctx context.Context, t workload.Tool, env workload.JobEnv, ready string, args func(host, port string) []string,
) (workload.Task, error) {
	listener, err := env.Listen()
	if err != nil {
		return nil, err
	}
	host, number, err := port.HandOver(listener)
	if err != nil {
		return nil, err
	}
	process, err := child.Start(t.Command(args(host, number)...))
	if err != nil {
		return nil, err
	}
	if err := process.Await(ctx, func() bool { return process.Printed(ready) }); err != nil {
		process.Close()
		return nil, err
	}
	return workload.TaskFunc(func(context.Context) (workload.Output, error) {
		err := process.Death()
		return workload.Output{Files: map[string][]byte{t.Name + ".log": process.Close()}, Tools: t.Versions}, err
	}), nil
}

// seconds formats a duration as whole seconds, rounded up, for tools that take no fractions.
func seconds(d time.Duration) string { return strconv.Itoa(int((d + time.Second - 1) / time.Second)) }

// sumToolOutput returns the sum of what a tool measured in each worker. It returns no figures if a worker lacks the
// tool's file, which means that the job was skipped.
func sumToolOutput(
	e workload.Evidence, tool toolout.Tool, file string, wanted ...string,
) (f workload.Figures, err error) {
	var each [][]record.Metric
	for _, worker := range e.Workers {
		text, worked := worker.Files[file]
		if !worked {
			return workload.Figures{}, nil
		}
		output, err := toolout.ParseAs(tool, text)
		if err != nil {
			return f, err
		}
		for _, name := range wanted {
			measured := func(m record.Metric) bool { return m.Name == name && m.Value > 0 }
			if !slices.ContainsFunc(output.Metrics, measured) {
				return f, fmt.Errorf("%s gave no %s", tool, name)
			}
		}
		each = append(each, output.Metrics)
		f.Notes = append(f.Notes, output.Notes...)
	}
	f.Metrics = total(each)
	return f, nil
}

// total adds up the rates and counts of instances that ran at once.
// Their latencies cannot be added or averaged, so each keeps its own.
func total(instances [][]record.Metric) (metrics []record.Metric) {
	for n, own := range instances {
		for _, m := range own {
			additive := m.Unit != record.Milliseconds && m.Unit != record.Ratio
			if !additive && len(instances) > 1 {
				m.Of.Instance = instanceName(n, len(instances))
			}
			if i := slices.IndexFunc(metrics, func(sum record.Metric) bool { return sum.Key() == m.Key() }); i >= 0 {
				metrics[i].Value += m.Value
				metrics[i].Samples = []float64{metrics[i].Value}
			} else {
				metrics = append(metrics, m)
			}
		}
	}
	return metrics
}

// instanceName returns what figures call the nth of some instances, which is nothing if there is only one.
func instanceName(n, of int) string {
	if of == 1 {
		return ""
	}
	return fmt.Sprint("micro-", n+1)
}

func headline(name string, unit record.Unit, better record.Direction, value float64) record.Metric {
	m := record.NewMetric(name, record.Subject{}, unit, better, value)
	m.Headline = true
	return m
}

// awaitWindow sleeps until the measured window opens, for a tool that has no warm-up of its own.
// Meters and counters are read in the window, so that is when the tool must work.
func awaitWindow(ctx context.Context, env workload.JobEnv) {
	select {
	case <-time.After(env.Job.Timing.Lead()):
	case <-ctx.Done():
	}
}
