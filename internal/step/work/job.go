package work

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"tilemark/internal/judge/qos"
	"tilemark/internal/live/progress"
	"tilemark/internal/node"
	"tilemark/internal/record"
	"tilemark/internal/step"
	"tilemark/internal/workload"
)

// Job is one job of a workload without users. A tool that fails ends the run, and leaves its output but no figure.
type Job struct {
	workload.Job
	// Batch is the workload, which draws the job's figures.
	Batch workload.Batch
}

// Prepare warms the job up, and has its nodes get ready to start together.
func (j Job) Prepare(ctx context.Context, w *step.Window) (step.Task, error) {
	if err := w.Out.BeginStep(*w.Plan()); err != nil {
		return nil, err
	}
	w.Out.Show(progress.Status{Phase: progress.Working, Step: w.Plan()})
	if err := j.warmUp(ctx, w); err != nil {
		return nil, fmt.Errorf("the job %s, in its warm-up: %w", w.Plan().Name(), err)
	}
	if w.Plan().Turns != nil {
		return j.prepareTurns(ctx, w)
	}
	c, err := assemble(ctx, w, j.Job, 0)
	if err != nil {
		return nil, fmt.Errorf("the job %s: %w", w.Plan().Name(), err)
	}
	w.Start, w.Workers = c.start, slices.Concat(c.servers, c.workers)
	return &jobTask{crew: c, batch: j.Batch}, nil
}

// warmUp runs the job in short rounds, on all its workers together, until their throughput is steady.
func (j Job) warmUp(ctx context.Context, w *step.Window) error {
	rates := &w.Evidence.WarmupRates
	for j.Warmup != nil && len(*rates) < j.Warmup.Most && !qos.Steady(*rates, j.Warmup.Needed) {
		figures, err := j.rehearse(ctx, w, record.Timing{Measure: j.Warmup.Round}, len(*rates)+1)
		if err != nil {
			return err
		}
		throughput, _ := record.Step{Metrics: figures.Metrics}.Metric(record.Throughput)
		*rates = append(*rates, record.Round(throughput.Value))
	}
	return nil
}

// rehearse runs the job once with another timing, and keeps nothing of that unless it fails.
func (j Job) rehearse(ctx context.Context, w *step.Window, timing record.Timing, round int) (workload.Figures, error) {
	short := j.Job
	short.Timing = timing
	c, err := assemble(ctx, w, short, round)
	if err != nil {
		return workload.Figures{}, err
	}
	evidence := c.evidence()
	evidence.Workers, err = c.runWorkers(ctx)
	_, ended := c.endServers(ctx)
	if err := cmp.Or(ctx.Err(), errors.Join(err, ended)); err != nil {
		return workload.Figures{}, err
	}
	return j.Batch.Conclude(evidence)
}

// jobTask is a job under way.
type jobTask struct {
	crew
	batch   workload.Batch
	outputs []workload.Output
}

// Run implements step.Task.
func (t *jobTask) Run(ctx context.Context) error {
	var err error
	t.outputs, err = t.runWorkers(ctx)
	t.w.Evidence.Window = cmp.Or(t.job.Timing.Measure, time.Since(t.start).Round(time.Millisecond))
	if err != nil {
		_, ended := t.endServers(ctx) // their output may say why
		return t.failure(ctx, errors.Join(err, ended))
	}
	return nil
}

// Finish ends the servers, and draws the figures.
func (t *jobTask) Finish(ctx context.Context) error {
	w, evidence := t.w, t.evidence()
	servers, err := t.endServers(ctx)
	if err != nil || ctx.Err() != nil {
		return t.failure(ctx, err)
	}
	evidence.Workers, evidence.Servers, evidence.HostCPUs = t.outputs, servers, w.HostCPUs
	figures, err := t.batch.Conclude(evidence)
	if err != nil {
		return fmt.Errorf("the job %s has no result: %w", w.Plan().Name(), err)
	}
	keepFigures(w, figures)
	return nil
}

// keepFigures puts a job's figures in its step's account.
func keepFigures(w *step.Window, figures workload.Figures) {
	for i := range figures.Metrics {
		figures.Metrics[i].Of.Scale = w.Plan().Scale
		figures.Metrics[i].Of.Point = w.Plan().Point
	}
	for _, note := range figures.Notes {
		w.Out.Note(note)
	}
	w.Evidence.Figures = append(figures.Metrics, w.Evidence.Figures...) // an action may have added some
	w.Evidence.Labels = figures.Labels
}

func (t *jobTask) failure(ctx context.Context, err error) error {
	return fmt.Errorf("the job %s: %w", t.w.Plan().Name(), cmp.Or(ctx.Err(), err))
}

// evidence returns what is known of the job before it runs.
func (c crew) evidence() workload.Evidence {
	e := workload.Evidence{Job: c.job, Profile: c.w.Plan().Profile}
	if len(c.workers) > 0 {
		e.WorkerCPUs = c.workers[0].Spec.CPUs
	}
	for _, host := range c.w.Hosts {
		e.HostMemory = max(e.HostMemory, node.Bytes(host.Memory))
	}
	return e
}
