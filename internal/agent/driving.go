package agent

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"tilemark/internal/driver"
	"tilemark/internal/workload"
)

// driving is this agent's users, and the step that they are in.
type driving struct {
	// mu is held while users connect, so that a repeated call waits for the first.
	mu          sync.Mutex
	populations map[string]population
	current     *drive
	collector   collector
	tried       map[string][]workload.Tried
}

// population is an instance's users, and the step in which their nodes were created.
type population struct {
	driver.Population
	deployed int
}

// drive is a driver's part in one step.
type drive struct {
	number  int
	window  *driver.Window
	ledgers map[string]*ledger
	outbox  *outbox
	started sync.Once
}

func (a *agent) connect(ctx context.Context, assignment Assignment) (none, error) {
	d := &a.driving
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.current != nil && d.current.number == assignment.Step {
		return none{}, nil
	}
	d.current.close()
	d.current = nil
	d.closeStale(assignment.Loads)
	next := &drive{
		number:  assignment.Step,
		window:  driver.NewWindow(assignment.Timing, assignment.Turns),
		ledgers: map[string]*ledger{},
		outbox:  newOutbox(a.identity.Node),
	}
	if err := a.connectUsers(ctx, next, assignment); err != nil {
		next.close()
		return none{}, err
	}
	d.collector.beforeStep(assignment.Memory)
	d.current = next
	return none{}, nil
}

// settleTimeout is how long a target may take to recover from a step.
const settleTimeout = 2 * time.Minute

func (a *agent) settle(ctx context.Context, _ none) (settled bool, _ error) {
	d := &a.driving
	d.mu.Lock()
	defer d.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, settleTimeout)
	defer cancel()
	for _, p := range d.populations {
		if settler, ok := p.Population.(driver.Settler); ok && !settler.Settle(ctx) {
			return false, nil
		}
	}
	return true, nil
}

// closeStale closes the populations that have no part in a step, or whose nodes have been replaced.
func (d *driving) closeStale(loads []Load) {
	wanted := map[string]int{}
	for _, load := range loads {
		wanted[load.Instance.Name] = load.Deployed
	}
	for name, p := range d.populations {
		if deployed, stays := wanted[name]; !stays || deployed != p.deployed {
			p.Close()
			delete(d.populations, name)
		}
	}
}

// parallelInstances is how many instances' users connect at once.
const parallelInstances = 8

// connectUsers adds every instance's users to a drive, and connects them.
func (a *agent) connectUsers(ctx context.Context, d *drive, assignment Assignment) error {
	var steps []*driver.Step
	for _, load := range assignment.Loads {
		population, err := a.population(load, assignment.Driver)
		if err != nil {
			return err
		}
		writes, err := newLedger(a.identity.Data)
		if err != nil {
			return err
		}
		d.ledgers[load.Instance.Name] = writes
		steps = append(steps, d.window.Add(load.Plan, population, sink{d.outbox, writes}))
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelInstances)
	for _, step := range steps {
		group.Go(func() error {
			plan := step.Plan()
			if err := step.Connect(ctx); err != nil {
				return fmt.Errorf("cannot reach the target of %s: %w", plan.Rules.Instance, err)
			}
			a.log.Info("users arrived", "step", d.number, "instance", plan.Rules.Instance, "load", plan.Load)
			return nil
		})
	}
	return group.Wait()
}

func (a *agent) population(load Load, nthDriver int) (driver.Population, error) {
	d := &a.driving
	if p, ok := d.populations[load.Instance.Name]; ok {
		return p.Population, nil
	}
	w, err := restore[workload.Workload](a.kinds, load.Instance)
	if err != nil {
		return nil, err
	}
	users, err := w.Populate(a.targetOf(load, nthDriver))
	if err != nil {
		return nil, err
	}
	if d.populations == nil {
		d.populations = map[string]population{}
		go d.collector.watch() // this agent is now a driver
	}
	d.populations[load.Instance.Name] = population{users, load.Deployed}
	return users, nil
}

func (a *agent) targetOf(load Load, nthDriver int) workload.Target {
	return workload.Target{
		Endpoints: load.Endpoints, Trusted: a.trusted, Certificate: a.certificate, Secret: load.Secret,
		Dial: driver.Dialer(nthDriver), Lookup: driver.SystemLookup,
	}
}

// try takes one user through once. A call that is repeated gets the first one's answer, so no request is sent twice.
func (a *agent) try(ctx context.Context, load Load) ([]workload.Tried, error) {
	d := &a.driving
	d.mu.Lock()
	defer d.mu.Unlock()
	if tried, done := d.tried[load.Instance.Name]; done {
		return tried, nil
	}
	w, err := restore[workload.Workload](a.kinds, load.Instance)
	tryer, able := w.(workload.Tryer)
	if !able {
		return nil, err
	}
	tried, err := tryer.Try(context.WithoutCancel(ctx), a.targetOf(load, 0))
	if err != nil {
		return nil, err
	}
	if d.tried == nil {
		d.tried = map[string][]workload.Tried{}
	}
	d.tried[load.Instance.Name] = tried
	return tried, nil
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
		d.started.Do(func() { go d.run(context.WithoutCancel(ctx), a.startedAt.Add(request.At)) })
	}
	return none{}, err
}

func (d *drive) run(ctx context.Context, start time.Time) { d.outbox.close(d.window.Run(ctx, start)) }

func (a *agent) cut(_ context.Context, step int) (none, error) {
	d, err := a.drive(step)
	if err != nil {
		return none{}, err
	}
	d.window.Cut()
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
		Respond(w, none{}, err)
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
