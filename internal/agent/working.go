package agent

import (
	"context"
	"fmt"
	"net"
	"sync"
	"time"

	"tilemark/internal/support/child"
	"tilemark/internal/workload"
)

// working is this node's part in the present job. Neither getting ready nor working ends with the call that asked
// for it, so a repeated call gets the same answer.
type working struct {
	mu          sync.Mutex
	step, round int
	job         workload.Job

	cache    workload.JobCache
	task     workload.Task
	port     int
	workers  []string
	readyErr error
	report   *Report
}

// ready prepares the node for a job. For a server it returns the port.
func (a *agent) ready(ctx context.Context, b JobRequest) (int, error) {
	w := &a.working
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.step == b.Step && w.round == b.Spec.Round {
		return w.port, w.readyErr
	}
	batch, err := restore[workload.Batch](a.kinds, b.Instance)
	if err != nil {
		return 0, err
	}
	w.step, w.round, w.job = b.Step, b.Spec.Round, b.Spec.Job
	w.report = nil
	ctx, cancel := child.Within(context.WithoutCancel(ctx), w.job.Deadline)
	defer cancel()
	listen := func() (net.Listener, error) {
		listener, err := net.Listen("tcp", a.address(1))
		if err == nil {
			w.port = listener.Addr().(*net.TCPAddr).Port
		}
		return listener, err
	}
	w.task, w.readyErr = batch.Ready(ctx, workload.JobEnv{
		JobSpec: b.Spec, Dir: a.identity.Data, Cache: &w.cache, Listen: listen,
		Workers: func() []string { return w.workers },
	})
	return w.port, w.readyErr
}

func (a *agent) work(ctx context.Context, request JobStart) (Report, error) {
	w := &a.working
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.step != request.Step || w.readyErr != nil {
		return Report{}, fmt.Errorf("this node is not ready for step %d", request.Step)
	}
	if w.report == nil {
		w.workers = request.Workers
		time.Sleep(time.Until(a.startedAt.Add(request.At)))
		ctx, cancel := child.Within(context.WithoutCancel(ctx), w.job.Deadline)
		defer cancel()
		output, err := w.task.Do(ctx)
		w.report = &Report{Output: output}
		if err != nil {
			w.report.Failure = err.Error()
		}
		a.log.Info("worked", "step", w.step, "job", w.job.Name, "failed", err != nil)
	}
	return *w.report, nil
}
