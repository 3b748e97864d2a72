package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"tilemark/internal/agent"
	"tilemark/internal/conclude"
	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/progress"
	"tilemark/internal/qos"
	"tilemark/internal/record"
	"tilemark/internal/result"
	"tilemark/internal/workload"
)

// planJobs refuses the keys that only users have a use for.
func (p *Plan) planJobs(kind string) {
	if load := p.Study.Load.At; load.Exists() {
		load.Faultf("the %s workload has jobs in place of users, and takes no load; remove this", kind)
	}
	if drivers := p.Study.Drivers; drivers.Changed {
		drivers.At.Faultf("the %s workload's nodes do the work themselves, so it takes no drivers", kind)
	}
}

// Jobs returns those of the workload, if it has any.
func (p *Plan) Jobs() (jobs []workload.Job) {
	if batch := p.batch(); batch != nil {
		timing := p.Study.Timing
		jobs = batch.Jobs(record.Timing{Warmup: timing.Lead(), Measure: timing.Measure}, p.Study.Profile)
	}
	relaxed := func(d time.Duration) time.Duration { return time.Duration(float64(d) * max(1, p.Study.Relax)) }
	for i := range jobs {
		jobs[i].Deadline, jobs[i].Limits = relaxed(jobs[i].Deadline), slices.Clone(jobs[i].Limits)
		for n, limit := range jobs[i].Limits {
			jobs[i].Limits[n].Within = relaxed(limit.Within)
		}
	}
	return jobs
}

// job runs one as a step. A tool that fails ends the run, and leaves its output but no figure.
func (r *repeat) job(ctx context.Context, purpose record.Purpose, s stage) (err error) {
	plan, err := r.deploy(ctx, purpose, s)
	if err != nil {
		return err
	}
	writer, err := r.Folder.BeginStep(plan)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, writer.Close()) }()
	r.show(progress.Status{Phase: progress.Working, Step: &plan})
	j := &jobStep{repeat: r, job: s.job, number: plan.Number, writer: writer}
	if err := j.warm(ctx); err != nil {
		return fmt.Errorf("the job %s, in its warm-up: %w", plan.Name(), err)
	}
	evidence, start, err := j.perform(ctx)
	if err != nil {
		return fmt.Errorf("the job %s: %w", plan.Name(), err)
	}
	figures, err := r.plan.batch().Conclude(evidence)
	if err != nil {
		return fmt.Errorf("the job %s has no result: %w", plan.Name(), err)
	}
	for i := range figures.Metrics {
		figures.Metrics[i].Of.Scale, figures.Metrics[i].Of.Point = plan.Scale, plan.Point
	}
	for _, note := range figures.Notes {
		r.note(note)
	}
	j.account.Started, j.account.Figures = start.UTC(), figures.Metrics
	j.account.Labels = figures.Labels
	return r.finish(qos.Evidence{Plan: plan, Account: j.account})
}

// jobStep is a job under way.
type jobStep struct {
	*repeat
	job    workload.Job
	number int
	// round is that of the warm-up, or 0 after it.
	round   int
	writer  *result.StepWriter
	account record.Account
	// mu guards the summary, while nodes report.
	mu sync.Mutex
}

// playing returns the nodes of a role, in the order of their instances and their seats.
func (j *jobStep) playing(role node.Role) []*member {
	members := slices.DeleteFunc(slices.Clone(j.deployment.nodes), func(m *member) bool { return m.spec.Role != role })
	slices.SortStableFunc(members, func(a, b *member) int { return a.instance - b.instance })
	return members
}

// cast is the nodes of a job, which are ready to start together.
type cast struct {
	servers, workers []*member
	start            time.Time
	uptimes          []time.Duration
}

func (j *jobStep) assemble(ctx context.Context) (c cast, err error) {
	c.servers, c.workers = j.playing(j.job.Server), j.playing(j.job.Worker)
	c.workers = c.workers[:cmp.Or(j.job.Point.Workers, len(c.workers))]
	ports, err := j.ready(ctx, c.servers, nil, nil)
	if err != nil {
		return c, err
	}
	if _, err := j.ready(ctx, c.workers, c.servers, ports); err != nil {
		return c, err
	}
	c.start, c.uptimes, err = agree(ctx, c.workers)
	return c, err
}

func (j *jobStep) evidence() workload.Evidence {
	e := workload.Evidence{Job: j.job, Profile: j.plan.Study.Profile}
	if workers := j.playing(j.job.Worker); len(workers) > 0 {
		e.WorkerCPUs = workers[0].spec.CPUs
	}
	for _, host := range j.hosts {
		e.HostMemory = max(e.HostMemory, node.Bytes(host.Memory))
	}
	return e
}

// warm runs the job in short rounds, on all its workers together, until their throughput is steady.
func (j *jobStep) warm(ctx context.Context) error {
	warmup, timing, rates := j.job.Warmup, j.job.Timing, &j.account.WarmupRates
	defer func() { j.round, j.job.Timing = 0, timing }()
	for warmup != nil && len(*rates) < warmup.Most && !qos.Steady(*rates, warmup.Needed) {
		j.round, j.job.Timing = len(*rates)+1, record.Timing{Measure: warmup.Round}
		c, err := j.assemble(ctx)
		if err != nil {
			return err
		}
		e := j.evidence()
		e.Workers, err = j.work(ctx, c.workers, c.uptimes)
		_, ended := j.work(ctx, c.servers, make([]time.Duration, len(c.servers)))
		if err := cmp.Or(ctx.Err(), errors.Join(err, ended)); err != nil {
			return err
		}
		figures, err := j.plan.batch().Conclude(e)
		if err != nil {
			return err
		}
		throughput, _ := record.Step{Metrics: figures.Metrics}.Metric(record.Throughput)
		*rates = append(*rates, record.Round(throughput.Value))
	}
	return nil
}

func (j *jobStep) perform(ctx context.Context) (e workload.Evidence, start time.Time, err error) {
	c, err := j.assemble(ctx)
	if err != nil {
		return e, start, err
	}
	servers, workers, start := c.servers, c.workers, c.start
	sampling, stop := context.WithCancel(ctx)
	defer stop()
	busy := make(chan *float64, 1)
	go func() { busy <- hostCPUs(sampling, slices.Concat(servers, workers), start, j.job.Timing) }()

	counters, metered := j.startCounters(ctx, j.number, start, j.writer), j.meters.record(ctx, start)

	e = j.evidence()
	if e.Workers, err = j.work(ctx, workers, c.uptimes); err != nil {
		stop()
	}
	j.account.Window = cmp.Or(j.job.Timing.Measure, time.Since(start).Round(time.Millisecond))
	e.HostCPUs, j.account.Power = <-busy, metered(conclude.JobLead(j.job.Timing), j.account.Window)
	err = errors.Join(err, counters.stop())
	j.account.Moves = counters.moves
	var ended error
	e.Servers, ended = j.work(ctx, servers, make([]time.Duration, len(servers)))
	return e, start, cmp.Or(ctx.Err(), errors.Join(err, ended))
}

// ready returns the members' ports. Workers are given the servers and theirs.
func (j *jobStep) ready(ctx context.Context, members, servers []*member, ports []int) ([]int, error) {
	own := make([]int, len(members))
	return own, together(ctx, members, func(ctx context.Context, i int, m *member) (err error) {
		in := j.deployment.instances[m.instance]
		order := workload.Order{Job: j.job, Spec: m.spec, Seed: in.seed, Profile: j.plan.Study.Profile, Round: j.round, Secret: j.deployment.secret}
		if len(servers) > 0 {
			order.Peer = platform.AddressFor(m.node, servers[m.instance].node, ports[m.instance])
			order.Translated = !strings.HasSuffix(order.Peer, ":"+strconv.Itoa(ports[m.instance]))
		}
		own[i], err = m.agent.Ready(ctx, agent.Briefing{Step: j.number, Instance: in.forAgent(), Order: order})
		if _, answered := errors.AsType[*agent.Refusal](err); answered {
			return fmt.Errorf("in %v, %w", m, err)
		}
		return m.explain(ctx, "getting ready", err)
	})
}

// work calls all members at once, however many, and hears each to its end.
func (j *jobStep) work(ctx context.Context, members []*member, uptimes []time.Duration) ([]workload.Output, error) {
	outputs, failures := make([]workload.Output, len(members)), make([]error, len(members))
	var working sync.WaitGroup
	for i, m := range members {
		working.Go(func() {
			report, err := m.agent.Work(ctx, j.number, uptimes[i], j.job.Deadline)
			if err = m.explain(ctx, "working", err); report.Failure != "" {
				err = fmt.Errorf("in %v, %s", m, report.Failure)
			}
			if outputs[i] = report.Output; j.round == 0 || err != nil {
				failures[i] = errors.Join(err, j.keepOutput(m, report.Output))
			}
		})
	}
	working.Wait()
	return outputs, cmp.Or(append(failures, nil)...)
}

func (j *jobStep) keepOutput(m *member, output workload.Output) (err error) {
	for name, content := range output.Files {
		err = errors.Join(err, j.writer.WriteFile(string(m.spec.Name), name, []byte(j.plan.Redact(string(content)))))
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	setup := &j.summary.Setup
	setup.Tools, setup.ToolSettings = merged(setup.Tools, output.Tools), merged(setup.ToolSettings, output.Settings)
	for _, note := range output.Notes {
		j.note(note)
	}
	return err
}

func merged(a, b map[string]string) map[string]string {
	both := map[string]string{}
	maps.Copy(both, a)
	maps.Copy(both, b)
	return both
}
