package child

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Command is a program to run.
type Command struct {
	// Words are the program and its arguments.
	Words []string
	Dir   string
	// Env is added to our own environment, from which the names in Unset are first removed.
	Env, Unset []string
	// Apart gives it a process group of its own, which a terminal's Ctrl-C does not reach, and lets what it
	// starts outlive it. Otherwise it stays in ours, and dies with us, so that destroying a node ends it.
	Apart bool
	As    User
	// account, if it is set, takes the place of the user nobody.
	account *account
	// Scratch is the folder for its output, if Dir may not be written to.
	Scratch string
	// Log, if set, is a file for its output that keeps its name, for a program that opens its log itself.
	Log string
	// Stop is the signal that asks it to end. The default is SIGTERM.
	Stop syscall.Signal
	// Grace is how long it then has. The default is 3 s.
	Grace time.Duration
}

// User is whom root runs a command as.
type User int

// The users.
const (
	Ourselves User = iota
	// Nobody has no rights.
	Nobody
	// Masked sees itself as the user nobody and has no capabilities, but owns our files.
	// It is for folders that the user nobody cannot reach.
	Masked
)

// NobodyID is the id of the user nobody, and of its group.
const NobodyID = 65534

// Process is a command that was started.
type Process struct {
	name       string
	command    *exec.Cmd
	apart      bool
	stopSignal syscall.Signal
	grace      time.Duration
	// output usually has no name, so that nothing is left of it. A pipe would break for a daemon that outlives us.
	output *os.File
	ended  chan struct{}
	exit   error
}

// Go gives its children the soft limit that it was started with, unless it has set one itself.
var passOnDescriptorLimit = sync.OnceFunc(func() {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) == nil {
		_ = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit) // a program that runs short says so
	}
})

// Start starts a command. The caller must Close the process.
func Start(c Command) (*Process, error) {
	passOnDescriptorLimit()
	started.Store(true)
	output, err := c.openOutput()
	if err != nil {
		return nil, err
	}
	p := &Process{
		name:       filepath.Base(c.Words[0]),
		command:    exec.Command(c.Words[0], c.Words[1:]...),
		apart:      c.Apart,
		stopSignal: cmp.Or(c.Stop, syscall.SIGTERM),
		grace:      cmp.Or(c.Grace, usualGrace),
		output:     output,
		ended:      make(chan struct{}),
	}
	p.command.Dir = c.Dir
	p.command.Stdout, p.command.Stderr = output, output
	p.command.SysProcAttr = attributes(c)
	p.command.Env = append(slices.DeleteFunc(p.command.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(c.Unset, name)
	}), c.Env...)
	outcome := make(chan error)
	go func() {
		// The kernel takes the death of the thread that started a child for that of its parent.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := p.startOwn()
		outcome <- err
		if err == nil {
			p.exit = p.awaitOwn()
			close(p.ended)
		}
	}()
	if err := <-outcome; err != nil {
		return nil, errors.Join(fmt.Errorf("%s cannot be started: %w", p.name, err), output.Close())
	}
	return p, nil
}

func (c Command) openOutput() (*os.File, error) {
	if c.Log != "" {
		return os.OpenFile(c.Log, os.O_RDWR|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	}
	scratch := cmp.Or(c.Scratch, c.Dir)
	if c.Apart {
		scratch = "" // its folder is the user's
	}
	output, err := os.CreateTemp(scratch, ".tilemark-output-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(output.Name()); err != nil {
		return nil, errors.Join(err, output.Close())
	}
	return output, nil
}

// PID returns the process's id.
func (p *Process) PID() int { return p.command.Process.Pid }

// Signal sends a signal to the process.
func (p *Process) Signal(signal syscall.Signal) error { return p.command.Process.Signal(signal) }

// Death returns nil while a server runs, and otherwise says how it ended.
func (p *Process) Death() error {
	select {
	case <-p.ended:
		return p.Failure(fmt.Errorf("has ended (%v)", p.command.ProcessState))
	default:
		return nil
	}
}

// Succeeded reports whether the process has exited with 0.
func (p *Process) Succeeded() bool { return p.Death() != nil && p.exit == nil }

// Ended is closed once the process has exited.
func (p *Process) Ended() <-chan struct{} { return p.ended }

// Wait returns nil if the process exits with 0. When ctx ends first, it stops the process.
// An error quotes the end of its output.
func (p *Process) Wait(ctx context.Context) error {
	select {
	case <-p.ended:
		if p.exit == nil {
			return nil
		}
		return p.Failure(fmt.Errorf("failed (%w)", p.exit))
	case <-ctx.Done():
		p.stop()
		return p.Failure(fmt.Errorf("was stopped: %w", context.Cause(ctx)))
	}
}

// Await polls until a server is ready.
func (p *Process) Await(ctx context.Context, ready func() bool) error {
	for pause := 5 * time.Millisecond; !ready(); pause = min(2*pause, 200*time.Millisecond) {
		select {
		case <-time.After(pause):
		case <-p.ended:
			return p.Failure(fmt.Errorf("ended before it was ready (%v)", p.command.ProcessState))
		case <-ctx.Done():
			return p.Failure(fmt.Errorf("did not become ready: %w", context.Cause(ctx)))
		}
	}
	return nil
}

// Failure puts the program's name before what it did, and the end of its output after.
func (p *Process) Failure(what error) error {
	const lines, width = 8, 300
	all := strings.FieldsFunc(string(p.tail(lines*width)), func(r rune) bool { return r == '\n' || r == '\r' })
	if len(all) == 0 {
		return fmt.Errorf("%s %w, and printed nothing", p.name, what)
	}
	return fmt.Errorf("%s %w; its output ends:\n%s", p.name, what, strings.Join(all[max(0, len(all)-lines):], "\n"))
}

// Output returns what the process has printed so far, or the last 16 MiB of that.
func (p *Process) Output() []byte { return p.tail(16 << 20) }

// TrimLog cuts the file of a command's Log to its last bytes, once it has many more. What is printed meanwhile is lost.
func (p *Process) TrimLog(keep int64) error {
	const slack = 64
	if info, err := p.output.Stat(); err != nil || info.Size() < slack*keep {
		return err
	}
	end := p.tail(keep)
	if err := p.output.Truncate(0); err != nil {
		return err
	}
	_, err := p.output.Write(end)
	return err
}

// Printed reports whether its output holds a text.
func (p *Process) Printed(text string) bool { return bytes.Contains(p.Output(), []byte(text)) }

func (p *Process) tail(size int64) []byte {
	info, err := p.output.Stat()
	if err != nil {
		return nil
	}
	// After an error, what could be read is all there is to show.
	text, _ := io.ReadAll(io.NewSectionReader(p.output, max(0, info.Size()-size), size))
	return text
}

// usualGrace is how long a process has to end by itself, and then to die.
const usualGrace = 3 * time.Second

func (p *Process) stop() {
	if p.Death() != nil {
		return
	}
	for _, signal := range []syscall.Signal{p.stopSignal, syscall.SIGKILL} {
		// Either fails only for a process that has just ended.
		if p.apart {
			_ = syscall.Kill(-p.PID(), signal)
		} else {
			_ = p.command.Process.Signal(signal)
		}
		if p.exitsBefore(time.After(p.grace)) {
			return
		}
	}
}

// exitsBefore reports whether the process, and all of a group of its own, end before a deadline.
func (p *Process) exitsBefore(deadline <-chan time.Time) bool {
	select {
	case <-p.ended:
	case <-deadline:
		return false
	}
	for p.apart && syscall.Kill(-p.PID(), 0) == nil {
		select {
		case <-time.After(10 * time.Millisecond):
		case <-deadline:
			return false
		}
	}
	return true
}

// Close stops the process if it still runs, and returns all its output.
func (p *Process) Close() []byte {
	p.stop()
	defer p.output.Close()
	return p.Output()
}

// Run runs a command to its end, and returns its output even beside an error.
func Run(ctx context.Context, c Command) ([]byte, error) {
	p, err := Start(c)
	if err != nil {
		return nil, err
	}
	err = p.Wait(ctx)
	return p.Close(), err
}

// Within returns a context that ends, with a cause that says so, when a program has had its time.
func Within(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("it took more than its %v", limit))
}
