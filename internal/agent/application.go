package agent

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"syscall"
	"time"

	"tilemark/internal/node"
	"tilemark/internal/support/port"
	"tilemark/internal/workload"
)

// applications is the servers in this node.
type applications struct {
	mu  sync.Mutex
	all map[node.Name]*application
	// listeners counts the ports that they have taken.
	listeners int
}

// application is one server.
type application struct {
	// busy is held through each call, so that a repeated one waits for the first.
	busy    sync.Mutex
	server  workload.Server
	serving Serving
	// tiered is true if the server is one of a full stack, which may have made things outside the node.
	tiered  bool
	stopped *Report

	mu     sync.Mutex
	faults Audit
}

// lock returns a server's entry, which is new if there was none, with busy held.
func (s *applications) lock(name node.Name) *application {
	s.mu.Lock()
	if s.all == nil {
		s.all = map[node.Name]*application{}
	}
	app := cmp.Or(s.all[name], &application{})
	s.all[name] = app
	s.mu.Unlock()
	app.busy.Lock()
	return app
}

func (s *applications) nextListener() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listeners++
	return s.listeners
}

// abandon gives the servers of a full stack a moment to remove what they made.
// No other server needs an orderly shutdown.
func (s *applications) abandon() {
	s.mu.Lock()
	names := slices.Collect(maps.Keys(s.all))
	s.mu.Unlock()
	var closing sync.WaitGroup
	for _, name := range names {
		closing.Go(func() {
			if app := s.lock(name); app.server != nil && app.tiered {
				_ = app.server.Close() // nobody is left to tell
			}
		})
	}
	closed := make(chan struct{})
	go func() {
		closing.Wait()
		close(closed)
	}()
	select {
	case <-closed:
	case <-time.After(10 * time.Second):
	}
}

// addSpareThread raises GOMAXPROCS by one. A thread that waits for the disk keeps its right to run for up to 10 ms,
// so without a spare, a tenth of a CPU goes unused.
var addSpareThread = sync.OnceFunc(func() { runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 1) })

var errNotServing = errors.New("this node serves no application")

func (a *agent) serve(ctx context.Context, request Application) (Serving, error) {
	app := a.applications.lock(request.Place.Name)
	defer app.busy.Unlock()
	if app.server != nil {
		return app.serving, nil
	}
	w, err := restore[workload.Workload](a.kinds, request.Instance)
	if err != nil {
		return Serving{}, err
	}
	serving := Serving{Ports: Ports{}}
	server, err := w.Serve(workload.Site{
		Starting: ctx, Role: request.Role, Place: request.Place, Seed: request.Seed, Profile: request.Profile,
		Dir: a.identity.Data, Shared: a.identity.Shared, Certificate: a.certificate, Trusted: a.trusted,
		Log: a.log, Fault: app.fault, Lost: app.countLost, Queued: app.queued,
		Image: a.identity.Image, Files: request.Files,
		ClaimPort: func(service workload.Service, wanted int) (host string, _ int, err error) {
			if wanted == 0 && a.identity.FirstPort != 0 {
				wanted = a.identity.FirstPort + a.applications.nextListener()
			}
			serving.Ports[service], err = port.Claim(a.identity.Bind, wanted)
			return a.identity.Bind, serving.Ports[service], err
		},
		Listen: func(service workload.Service) (net.Listener, error) {
			config := net.ListenConfig{KeepAlive: -1}
			listener, err := config.Listen(context.Background(), "tcp", a.address(a.applications.nextListener()))
			if err == nil {
				serving.Ports[service] = listener.Addr().(*net.TCPAddr).Port
			}
			return listener, err
		},
	})
	if err != nil {
		return Serving{}, err
	}
	if supervisor, ok := server.(workload.Supervisor); ok {
		serving.Versions = supervisor.Versions()
	}
	addSpareThread()
	app.server, app.serving = server, serving
	app.tiered = len(w.Describe().Tiers) > 0
	a.log.Info("serving", "workload", request.Instance.Kind, "role", request.Role, "ports", serving.Ports)
	return serving, nil
}

func (app *application) countLost() {
	app.mu.Lock()
	defer app.mu.Unlock()
	app.faults.Lost++
}

func (app *application) queued(wait time.Duration) {
	app.mu.Lock()
	defer app.mu.Unlock()
	app.faults.Queued = wait
}

// fault keeps the errors that say more about the node than about the platform's speed.
func (app *application) fault(err error) {
	app.mu.Lock()
	defer app.mu.Unlock()
	switch {
	case app.faults.Shortage == "" && (errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)):
		app.faults.Shortage = err.Error()
	case app.faults.DiskFull == "" && (errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)):
		app.faults.DiskFull = err.Error()
	}
}

// takeFaults returns the faults since they were last forgotten.
func (app *application) takeFaults(forget bool) Audit {
	app.mu.Lock()
	defer app.mu.Unlock()
	faults := app.faults
	app.faults.Lost = 0
	if forget {
		app.faults = Audit{}
	}
	return faults
}

func (a *agent) prepare(ctx context.Context, request Preparation) (none, error) {
	app := a.applications.lock(request.Server)
	defer app.busy.Unlock()
	if app.server == nil {
		return none{}, errNotServing
	}
	began, prepare := time.Now(), app.server.Prepare
	switch replica, ok := app.server.(workload.Replica); {
	case ok && request.Duty == Quiesce:
		return none{}, replica.Quiesce(ctx)
	case ok && request.Duty == Attach:
		prepare = replica.Attach
	case request.Duty != "":
		return none{}, errors.New("this server cannot be one of several")
	}
	if err := prepare(ctx, request.Load, request.Step); err != nil {
		a.log.Error("preparing failed", "step", request.Step, "error", err)
		return none{}, err
	}
	debug.FreeOSMemory() // so that every step starts alike, whatever loading left
	app.takeFaults(true)
	took := time.Since(began).Round(time.Millisecond)
	a.log.Info("prepared", "step", request.Step, "load", request.Load, "took", took)
	return none{}, nil
}

func (a *agent) audit(ctx context.Context, name node.Name, writes io.Reader) (Audit, error) {
	app := a.applications.lock(name)
	defer app.busy.Unlock()
	if app.server == nil {
		return Audit{}, errNotServing
	}
	if supervisor, ok := app.server.(workload.Supervisor); ok && supervisor.Death() != nil {
		return Audit{Death: supervisor.Death().Error()}, nil
	}
	findings, err := app.server.Audit(ctx, readWrites(writes))
	audit := app.takeFaults(false)
	audit.Findings = findings
	if audit.DiskFull != "" || audit.Shortage != "" {
		return audit, nil // either can stop an audit, and is then the better explanation
	}
	return audit, err
}

func (a *agent) rewire(ctx context.Context, request Rewiring) (none, error) {
	app := a.applications.lock(request.Server)
	defer app.busy.Unlock()
	if proxy, ok := app.server.(workload.Proxy); ok {
		return none{}, proxy.Rewire(ctx, request.Peers)
	}
	return none{}, nil
}

func (a *agent) stop(ctx context.Context, name node.Name) (Report, error) {
	app := a.applications.lock(name)
	defer app.busy.Unlock()
	if app.server == nil {
		return *cmp.Or(app.stopped, &Report{}), nil
	}
	app.stopped = &Report{}
	if supervisor, ok := app.server.(workload.Supervisor); ok {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		app.stopped.Output.Files = supervisor.Files(ctx)
	}
	if err := app.server.Close(); err != nil {
		app.stopped.Failure = err.Error()
	}
	app.server = nil
	return *app.stopped, nil
}
