package work

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"
	"sync"
	"time"

	"tilemark/internal/agent"
	"tilemark/internal/deploy"
	"tilemark/internal/platform"
	"tilemark/internal/step"
	"tilemark/internal/workload"
)

// crew is the nodes of a job, which are ready to start together. There may be any number of each kind.
type crew struct {
	w   *step.Window
	job workload.Job
	// round is that of the warm-up or the short turn, or else 0.
	round int
	// folder holds the output of a short turn, in that of each node.
	folder           string
	servers, workers []*deploy.Member
	// ports holds the port on which each member listens, if it does.
	ports map[*deploy.Member]int
	start time.Time
	// uptimes gives the start by each worker's own clock.
	uptimes []time.Duration
}

// assemble has the servers get ready, then the workers, and agrees on their start.
func assemble(ctx context.Context, w *step.Window, job workload.Job, round int) (crew, error) {
	c := crew{
		w: w, job: job, round: round, ports: map[*deploy.Member]int{},
		servers: w.Deployment.NodesOf(job.Server), workers: w.Deployment.NodesOf(job.Worker),
	}
	c.workers = c.workers[:cmp.Or(job.Point.Workers, len(c.workers))]
	if err := c.getReady(ctx, c.servers, nil); err != nil {
		return c, err
	}
	if err := c.getReady(ctx, c.workers, c.servers); err != nil {
		return c, err
	}
	var err error
	c.start, c.uptimes, err = deploy.SyncStart(ctx, c.workers, func(notice time.Duration) time.Time {
		return time.Now().Add(notice)
	})
	return c, err
}

// getReady notes the members' ports. Each is given a server of its own instance, if there are any.
func (c crew) getReady(ctx context.Context, members, servers []*deploy.Member) error {
	ports := make([]int, len(members))
	err := deploy.InParallel(ctx, members, func(ctx context.Context, rank int, m *deploy.Member) (err error) {
		in := c.w.Deployment.Instances()[m.Instance]
		order := workload.JobSpec{
			Job: c.job, Spec: m.Spec, Seed: in.Seed, Profile: c.w.Plan().Profile, Round: c.round, Rank: rank,
			Secret: c.w.Deployment.Secret,
		}
		if own := ofInstance(servers, m.Instance); len(own) > 0 {
			server := own[rank%len(own)]
			order.Peer = platform.AddressFor(m.Node, server.Node, c.ports[server])
			order.Translated = !strings.HasSuffix(order.Peer, ":"+strconv.Itoa(c.ports[server]))
		}
		request := agent.JobRequest{Step: c.w.Plan().Number, Instance: in.Agent, Spec: order}
		ports[rank], err = m.Agent.Ready(ctx, request)
		if _, answered := errors.AsType[*agent.Refusal](err); answered {
			return fmt.Errorf("in %v, %w", m, err)
		}
		return m.Explain(ctx, "getting ready", err)
	})
	for i, m := range members {
		c.ports[m] = ports[i]
	}
	return err
}

func ofInstance(members []*deploy.Member, instance int) []*deploy.Member {
	var own []*deploy.Member
	for _, m := range members {
		if m.Instance == instance {
			own = append(own, m)
		}
	}
	return own
}

func (c crew) runWorkers(ctx context.Context) ([]workload.Output, error) {
	return c.work(ctx, c.workers, func(rank int) agent.JobStart {
		order := agent.JobStart{At: c.uptimes[rank]}
		if c.job.Mesh {
			for _, other := range c.workers {
				address := platform.AddressFor(c.workers[rank].Node, other.Node, c.ports[other])
				order.Workers = append(order.Workers, address)
			}
		}
		return order
	})
}

func (c crew) endServers(ctx context.Context) ([]workload.Output, error) {
	return c.work(ctx, c.servers, func(int) agent.JobStart { return agent.JobStart{} })
}

// work calls all members at once, however many, and waits for all of them.
// It returns the error of the first in the list that failed.
func (c crew) work(
	ctx context.Context, members []*deploy.Member, orderOf func(int) agent.JobStart,
) ([]workload.Output, error) {
	outputs := make([]workload.Output, len(members))
	failures := make([]error, len(members))
	var working sync.WaitGroup
	for i, m := range members {
		working.Go(func() {
			order := orderOf(i)
			order.Step = c.w.Plan().Number
			report, err := m.Agent.Work(ctx, order, c.job.Deadline)
			err = m.Explain(ctx, "working", err)
			if report.Failure != "" {
				err = fmt.Errorf("in %v, %s", m, report.Failure)
			}
			outputs[i] = report.Output
			if c.round == 0 || c.folder != "" || err != nil {
				failures[i] = errors.Join(err, c.keepOutput(m, report.Output))
			}
		})
	}
	working.Wait()
	return outputs, cmp.Or(failures...)
}

func (c crew) keepOutput(m *deploy.Member, output workload.Output) error {
	var err error
	for name, content := range output.Files {
		err = errors.Join(err, c.w.Out.WriteFile(string(m.Spec.Name), path.Join(c.folder, name), content))
	}
	c.w.Out.NoteTools(output.Tools, output.Settings)
	for _, note := range output.Notes {
		c.w.Out.Note(note)
	}
	return err
}
