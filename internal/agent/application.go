package agent

import (
	"context"
	"errors"
	"io"
	"net"
	"runtime"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	"tilemark/internal/workload"
)

// application is the workload's server in this node.
type application struct {
	// busy is held through each call, so that a repeated one waits for the first.
	busy   sync.Mutex
	server workload.Server
	ports  Ports

	mu     sync.Mutex
	faults Audit
}

// A thread that waits for the disk keeps its right to run for up to 10 ms. Without a spare, a tenth of a CPU goes unused.
var addSpareThread = sync.OnceFunc(func() { runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 1) })

var errNotServing = errors.New("this node serves no application")

func (a *agent) serve(_ context.Context, request Application) (Ports, error) {
	app := &a.application
	app.busy.Lock()
	defer app.busy.Unlock()
	if app.server != nil {
		return app.ports, nil
	}
	w, err := restore[workload.Workload](a.kinds, request.Instance)
	if err != nil {
		return nil, err
	}
	ports := Ports{}
	server, err := w.Serve(workload.Site{
		Role: request.Role, Seed: request.Seed, Profile: request.Profile,
		Dir: a.identity.Data, Certificate: a.certificate, Log: a.log, Fault: app.fault,
		Listen: func(service workload.Service) (net.Listener, error) {
			config := net.ListenConfig{KeepAlive: -1}
			listener, err := config.Listen(context.Background(), "tcp", a.address(1+len(ports)))
			if err == nil {
				ports[service] = listener.Addr().(*net.TCPAddr).Port
			}
			return listener, err
		},
	})
	if err != nil {
		return nil, err
	}
	addSpareThread()
	app.server, app.ports = server, ports
	a.log.Info("serving", "workload", request.Instance.Kind, "role", request.Role, "ports", ports)
	return ports, nil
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
	if forget {
		app.faults = Audit{}
	}
	return faults
}

func (a *agent) prepare(ctx context.Context, request Preparation) (none, error) {
	app := &a.application
	app.busy.Lock()
	defer app.busy.Unlock()
	if app.server == nil {
		return none{}, errNotServing
	}
	began := time.Now()
	if err := app.server.Prepare(ctx, request.Load, request.Step); err != nil {
		a.log.Error("preparing failed", "step", request.Step, "error", err)
		return none{}, err
	}
	debug.FreeOSMemory() // so that every step starts alike, whatever loading left
	app.takeFaults(true)
	a.log.Info("prepared", "step", request.Step, "load", request.Load, "took", time.Since(began).Round(time.Millisecond))
	return none{}, nil
}

func (a *agent) audit(ctx context.Context, writes io.Reader) (Audit, error) {
	app := &a.application
	app.busy.Lock()
	defer app.busy.Unlock()
	if app.server == nil {
		return Audit{}, errNotServing
	}
	findings, err := app.server.Audit(ctx, readWrites(writes))
	audit := app.takeFaults(false)
	audit.Findings = findings
	if audit.DiskFull != "" || audit.Shortage != "" {
		return audit, nil // either can stop an audit, and is then the better explanation
	}
	return audit, err
}
