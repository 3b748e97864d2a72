package work

import (
	"context"
	"fmt"
	"path"
	"sync"
	"time"

	"tilemark/internal/agent"
	"tilemark/internal/deploy"
	"tilemark/internal/judge/qos"
	"tilemark/internal/live/progress"
	"tilemark/internal/step"
)

// load is users at work: it keeps their drivers' records until all have stopped.
type load struct {
	Users
	w       *step.Window
	drivers []*deploy.Member
	// indices gives each instance's place in the evidence.
	indices map[string]int
	pace    pace
	cut     bool
}

// driverBatch is what a driver has sent, or the error with which it was lost.
type driverBatch struct {
	driver  *deploy.Member
	records agent.Records
	err     error
}

func newLoad(w *step.Window, u Users) *load {
	l := &load{Users: u, w: w, drivers: w.Deployment.Drivers(), indices: map[string]int{}}
	for i, rules := range w.Plan().Rules {
		l.indices[rules.Instance] = i
	}
	return l
}

func (l *load) start(ctx context.Context) error {
	start, uptimes, err := deploy.SyncStart(ctx, l.drivers, l.w.Company().Agree)
	if err != nil {
		return err
	}
	l.w.Start = start
	startDriver := func(ctx context.Context, i int, m *deploy.Member) error {
		return m.Agent.Start(ctx, l.w.Plan().Number, uptimes[i])
	}
	return deploy.CallAll(ctx, l.drivers, "starting the load", startDriver)
}

// Run implements step.Task.
func (l *load) Run(ctx context.Context) error {
	var calls sync.WaitGroup
	defer calls.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	inbox := make(chan driverBatch)
	for _, driver := range l.drivers {
		calls.Go(func() { l.collect(ctx, driver, inbox) })
	}
	// Working out the status takes time in proportion to the instances.
	tick := time.NewTicker(max(500*time.Millisecond, time.Duration(len(l.indices))*5*time.Millisecond))
	defer tick.Stop()
	l.show()
	cut := l.w.IsCut()
	for running := len(l.drivers); running > 0; {
		select {
		case batch := <-inbox:
			if err := l.receive(ctx, batch); err != nil {
				return err
			}
			if batch.err != nil || batch.records.Done {
				running--
			}
		case <-cut:
			cut = nil
			l.cut = true
			for _, driver := range l.drivers {
				// A driver that does not hear this runs its whole window, or is lost, and collect sees both.
				calls.Go(func() { _ = driver.Agent.Cut(ctx, l.w.Plan().Number) })
			}
		case <-tick.C:
			l.show()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// Finish has the servers audit their data.
func (l *load) Finish(ctx context.Context) error {
	w := l.w
	w.Out.Show(progress.Status{Phase: progress.Auditing, Step: w.Plan()})
	w.Abort(w.Deployment.Audit(ctx, *w.Plan(), &w.Evidence.Account))
	return nil
}

// collect passes on a driver's records, up to the last or to an error. Among many drivers, each is asked less often.
func (l *load) collect(ctx context.Context, driver *deploy.Member, inbox chan<- driverBatch) {
	began := time.Now()
	longest := deploy.LongestLoad(*l.w.Plan())
	pause := min(time.Duration(len(l.drivers)-1)*25*time.Millisecond, 3*time.Second)
	for have := 0; ; {
		records, err := driver.Agent.Collect(ctx, l.w.Plan().Number, have)
		if err == nil && !records.Done && time.Since(began) > longest {
			evidence := fmt.Sprintf("its users have not stopped after %v; check its disk", longest)
			err = &agent.HangError{Evidence: evidence}
		}
		select {
		case inbox <- driverBatch{driver, records, driver.Explain(ctx, "making load", err)}:
		case <-ctx.Done():
			return
		}
		if err != nil || records.Done {
			return
		}
		have += len(records.Seconds)
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

func (l *load) receive(ctx context.Context, batch driverBatch) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if batch.err != nil {
		l.lose(batch)
		return nil //nolint:nilerr // the step is kept, with the loss as its fault
	}
	e, seconds := &l.w.Evidence, batch.records.Seconds
	e.Window = max(e.Window, batch.records.Window)
	for i := range seconds {
		for name, content := range seconds[i].Files {
			if err := l.w.Out.WriteImage(path.Dir(name), path.Base(name), content); err != nil {
				return err
			}
		}
		seconds[i].Files = nil
	}
	if err := l.w.Out.AppendSeconds(seconds); err != nil {
		return err
	}
	for _, second := range seconds {
		i := l.indices[second.Instance]
		e.Add(i, second)
		l.pace.add(second, e.Plan.Rules[i])
		if e.PassesDone() || l.CutWhenDoomed && l.doomed(i) {
			l.w.Cut()
		}
	}
	return nil
}

// doomed reports whether an instance has missed its limits so often that the step can no longer pass.
func (l *load) doomed(instance int) bool {
	e := &l.w.Evidence
	return qos.Doomed(e.Plan.Rules[instance], e.Instances[instance].Records, l.elapsed(), l.longest())
}

// lose ends the window, which without one driver's load means nothing.
func (l *load) lose(batch driverBatch) {
	e := &l.w.Evidence
	e.InvalidReasons = append(e.InvalidReasons, "A driver was lost, and its records with it: "+batch.err.Error())
	e.Window = max(e.Window, min(l.elapsed(), e.Plan.Timing.Measure))
	l.w.Deployment.RetireDriver(batch.driver)
	l.w.Cut()
}

func (l *load) elapsed() time.Duration { return max(0, l.w.Elapsed()) }

// longest returns how much time the window's operations may yet turn out to cover.
func (l *load) longest() time.Duration {
	timing := l.w.Plan().Timing
	select {
	case <-l.w.IsReleased():
		return timing.Covered(l.elapsed())
	default:
		return timing.Measure + timing.Overtime
	}
}

func (l *load) show() {
	e := &l.w.Evidence
	if turns := e.Plan.Turns; turns != nil && turns.Place > 0 {
		return // the display has room for one
	}
	status := progress.Status{Step: &e.Plan, Elapsed: max(0, e.Plan.Turns.StepAtWall(time.Since(l.w.Start)))}
	switch timing := e.Plan.Timing; {
	case status.Elapsed >= timing.Total()+timing.Overtime || l.cut:
		status.Phase = progress.Draining
	case status.Elapsed >= timing.Lead():
		status.Phase = progress.Measuring
	case status.Elapsed >= timing.Ramp:
		status.Phase = progress.WarmingUp
	default:
		status.Phase = progress.Ramping
	}
	sources := 0
	for _, driver := range l.w.Deployment.Drivers() {
		sources += len(driver.Shares)
	}
	status.Throughput = l.pace.latest(sources)
	status.Operations, status.Failed = e.Operations(), l.pace.failed
	l.w.Out.Show(status)
}
