package agent

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/workload"
)

// driving is this agent's users, and the step that they are in.
type driving struct {
	// mu is held through arrival, so that a repeated call waits for the first.
	mu          sync.Mutex
	populations map[string]driver.Population
	current     *drive
}

// drive is a driver's part in one step.
type drive struct {
	number  int
	steps   []*driver.Step
	ledgers map[string]*ledger
	outbox  *outbox
	started sync.Once
}

func (a *agent) arrive(ctx context.Context, assignment Assignment) (none, error) {
	d := &a.driving
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.current != nil && d.current.number == assignment.Step {
		return none{}, nil
	}
	d.current.close()
	d.current = nil
	next := &drive{number: assignment.Step, ledgers: map[string]*ledger{}, outbox: newOutbox(a.identity.Node)}
	for _, load := range assignment.Loads {
		if err := a.seat(ctx, next, load); err != nil {
			next.close()
			return none{}, err
		}
	}
	collectNow()
	d.current = next
	return none{}, nil
}

// seat adds one instance's users to a drive.
func (a *agent) seat(ctx context.Context, d *drive, load Load) error {
	population, err := a.population(load)
	if err != nil {
		return err
	}
	writes, err := newLedger(a.identity.Data)
	if err != nil {
		return err
	}
	d.ledgers[load.Instance.Name] = writes
	step := driver.NewStep(load.Plan, population, sink{d.outbox, writes})
	d.steps = append(d.steps, step)
	if err := step.Arrive(ctx); err != nil {
		return fmt.Errorf("cannot reach the target: %w", err)
	}
	a.log.Info("users arrived", "step", d.number, "instance", load.Instance.Name, "load", load.Plan.Load)
	return nil
}

func (a *agent) population(load Load) (driver.Population, error) {
	d := &a.driving
	if population := d.populations[load.Instance.Name]; population != nil {
		return population, nil
	}
	w, err := a.restore(load.Instance)
	if err != nil {
		return nil, err
	}
	population, err := w.Populate(workload.Target{Endpoints: load.Endpoints, Trusted: a.trusted, Dial: driver.Dialer(load.Plan.Share.Index)})
	if err != nil {
		return nil, err
	}
	if d.populations == nil {
		d.populations = map[string]driver.Population{}
		go collectSeldom() // this agent is now a driver
	}
	d.populations[load.Instance.Name] = population
	return population, nil
}

func (d *drive) close() {
	if d != nil {
		for _, l := range d.ledgers {
			l.close()
		}
	}
}

func (a *agent) drive(step int) (*drive, error) {
	a.driving.mu.Lock()
	defer a.driving.mu.Unlock()
	if d := a.driving.current; d != nil && d.number == step {
		return d, nil
	}
	return nil, fmt.Errorf("this driver is not in step %d", step)
}

func (a *agent) start(ctx context.Context, request start) (none, error) {
	d, err := a.drive(request.Step)
	if err == nil {
		d.started.Do(func() { go d.run(context.WithoutCancel(ctx), a.born.Add(request.At)) })
	}
	return none{}, err
}

func (d *drive) run(ctx context.Context, start time.Time) {
	var running sync.WaitGroup
	windows := make([]time.Duration, len(d.steps))
	for i, step := range d.steps {
		running.Go(func() { windows[i] = step.Run(ctx, start) })
	}
	running.Wait()
	var longest time.Duration
	for _, window := range windows {
		longest = max(longest, window)
	}
	d.outbox.close(longest)
}

func (a *agent) cut(_ context.Context, step int) (none, error) {
	d, err := a.drive(step)
	if err != nil {
		return none{}, err
	}
	for _, s := range d.steps {
		s.Cut()
	}
	return none{}, nil
}

func (a *agent) collect(ctx context.Context, request collection) (Records, error) {
	d, err := a.drive(request.Step)
	if err != nil {
		return Records{}, err
	}
	return d.outbox.after(ctx, request.After)
}

func (a *agent) sendWrites(w http.ResponseWriter, r *http.Request) {
	contents, err := a.writes(r.URL.Query().Get("step"), r.URL.Query().Get("instance"))
	if err != nil {
		respond(w, none{}, err)
		return
	}
	// With the length declared, a list that is cut short cannot pass for the whole.
	w.Header().Set("Content-Length", strconv.FormatInt(contents.Size(), 10))
	_, _ = io.Copy(w, contents)
}

func (a *agent) writes(step, instance string) (*io.SectionReader, error) {
	number, err := strconv.Atoi(step)
	if err != nil {
		return nil, err
	}
	d, err := a.drive(number)
	if err != nil {
		return nil, err
	}
	if d.ledgers[instance] == nil {
		return nil, fmt.Errorf("this driver has no instance %q", instance)
	}
	return d.ledgers[instance].contents()
}
