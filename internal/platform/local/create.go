//go:build linux

package local

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"tilemark/internal/node"
	"tilemark/internal/platform"
)

const (
	// startTimeout is how long an agent may take to listen.
	startTimeout = time.Minute
	// lastLines is how much of its log goes into the error of a node that fails to start.
	lastLines = 20
)

var errEnding = errors.New("the run is being destroyed")

// Create starts an agent as a child process, and returns once it listens.
func (p *Platform) Create(ctx context.Context, spec node.Spec, identity node.Identity) (platform.Node, error) {
	started, err := p.create(ctx, spec, identity)
	if err != nil {
		return nil, fmt.Errorf("create node %s: %w", spec.Name, err)
	}
	return started, nil
}

func (p *Platform) create(ctx context.Context, spec node.Spec, identity node.Identity) (*process, error) {
	l := p.leaseOf(identity.Run)
	switch {
	case l == nil:
		return nil, fmt.Errorf("run %q has no lease", identity.Run)
	case !namePattern.MatchString(string(spec.Name)):
		return nil, errors.New("its name is not a DNS label")
	case spec.Host != "":
		return nil, fmt.Errorf("the local platform has no host %q", spec.Host)
	}
	datastore, err := p.datastores.find(spec.Datastore)
	if err != nil {
		return nil, err
	}
	if !l.admit() {
		return nil, errEnding
	}
	defer l.creating.Done()

	started, log, err := l.launch(ctx, spec, datastore)
	if started == nil {
		return nil, err
	}
	if err == nil {
		started.bind = p.bind
		identity.Bind, identity.Data = p.bind, filepath.Join(started.folder, dataFolder)
		if spec.Shares {
			identity.Shared = filepath.Join(filepath.Dir(started.folder), sharedFolder)
		}
		err = l.handshake(ctx, started, log, identity)
	} else {
		started.stdout.Close()
		log.Close()
	}
	if err != nil {
		return nil, errors.Join(err, started.stop(context.WithoutCancel(ctx)))
	}
	return started, nil
}

// admit registers a call of Create that is under way. It returns false if the run is ending.
func (l *lease) admit() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ending.Err() != nil {
		return false
	}
	l.creating.Add(1)
	return true
}

// launch starts an agent under all its limits. If it got as far as a process,
// it returns that and its open log, even beside an error.
func (l *lease) launch(ctx context.Context, spec node.Spec, datastore string) (*process, *os.File, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return nil, nil, err
	}
	if earlier := l.nodes[spec.Name]; earlier != nil && earlier.running() {
		return nil, nil, errors.New("a node of that name is running")
	}
	if !l.layout.Has(spec) {
		if err := l.place([]node.Spec{spec}); err != nil {
			return nil, nil, err
		}
	}
	p := &process{spec: spec, cgroups: l.tree.plan(spec), share: l.layout.shareOf(spec), ended: make(chan struct{})}
	log, err := l.prepare(ctx, p, datastore)
	if err == nil {
		p.spawned, err = spawn(l.system, p.folder, log, spec.CPUs, p.share)
		if err != nil {
			log.Close()
		}
	}
	if err != nil {
		l.layout.Drop(spec.Name)
		return nil, nil, err
	}
	l.nodes[spec.Name] = p
	err = l.enclose(p)
	go l.watch(p)
	return p, log, err
}

// prepare makes room for a node, and makes its folder, cgroups and log in place of those of an earlier one of its name.
func (l *lease) prepare(ctx context.Context, p *process, datastore string) (*os.File, error) {
	delete(l.nodes, p.spec.Name)
	if err := l.rearrange(); err != nil {
		return nil, err
	}
	runFolder, err := l.folderOn(datastore)
	if err != nil {
		return nil, err
	}
	p.folder = filepath.Join(runFolder, string(p.spec.Name))
	if err := p.cleanUp(ctx); err != nil {
		return nil, err
	}
	if err := l.journal.add(entry{Node: p.folder}); err != nil {
		return nil, err
	}
	for _, path := range []string{p.folder, filepath.Join(p.folder, dataFolder)} {
		if err := l.system.mkdir(path, 0o700); err != nil {
			return nil, err
		}
	}
	if err := l.shareFolders(p.spec, runFolder, p.folder); err != nil {
		return nil, err
	}
	if err := l.tree.create(p.cgroups); err != nil {
		return nil, err
	}
	if err := l.tree.limit(p.cgroups, p.spec.Role, p.share); err != nil {
		return nil, err
	}
	if p.cgroups.memory.exists() {
		if err := p.cgroups.memory.setMemory(p.spec.Memory); err != nil {
			return nil, err
		}
	}
	return l.system.create(filepath.Join(p.folder, logFile))
}

// sharedFolder is in a run's folder, and is no node's name.
const sharedFolder = "_shared"

// shareFolders makes the shared folder, and lets a service that runs as nobody pass through to its own.
func (l *lease) shareFolders(spec node.Spec, runFolder, nodeFolder string) error {
	if spec.Shares {
		err := l.system.mkdir(filepath.Join(runFolder, sharedFolder), 0o700)
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	if !spec.Privileges.Has(node.SwitchUser) || os.Geteuid() != 0 {
		return nil
	}
	data := filepath.Join(nodeFolder, dataFolder)
	return errors.Join(os.Chmod(runFolder, 0o711), os.Chmod(nodeFolder, 0o711), os.Chmod(data, 0o711))
}

// enclose records a new agent, which is waiting for its identity, and moves it into its cgroups.
func (l *lease) enclose(p *process) error {
	pid := int(p.group())
	if err := l.journal.add(entry{Node: p.folder, Group: pid}); err != nil {
		return err
	}
	for _, group := range p.cgroups.distinct() {
		// An agent that has already died is reported with its log.
		if err := group.admit(pid); err != nil && len(p.group().members()) > 0 {
			return err
		}
	}
	// Older kernels reset the affinity of a process that changes its cpuset.
	return confine([]int{pid}, p.share)
}

// watch frees a node's CPUs when it ends.
func (l *lease) watch(p *process) {
	p.reap()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.layout.Drop(p.spec.Name)
	close(p.ended)
}

// handshake gives an agent its identity and waits for its hello.
// Whatever else the agent prints goes to its log, which is then closed.
func (l *lease) handshake(ctx context.Context, p *process, log *os.File, identity node.Identity) error {
	firstLine := make(chan []byte, 1)
	go func() {
		defer log.Close()
		defer p.stdout.Close()
		_, _ = p.stdin.Write(identity.Line()) // an agent that does not read it gives no hello
		output := bufio.NewReader(p.stdout)
		line, _ := output.ReadSlice('\n')
		if len(line) > 0 {
			firstLine <- bytes.Clone(line)
		}
		_, _ = io.Copy(log, output)
		_, _ = io.Copy(io.Discard, output) // a full disk must not break the agent's pipe
	}()

	select {
	case line := <-firstLine:
		var hello node.Hello
		if json.Unmarshal(line, &hello) != nil || hello.Port < 1 || hello.Port > 65535 {
			return p.failure(fmt.Sprintf("printed %.80q in place of its port", bytes.TrimSpace(line)))
		}
		p.port = hello.Port
		return nil
	case <-p.ended:
		return p.failure(p.exit + " before it listened")
	case <-time.After(startTimeout):
		return p.failure(fmt.Sprintf("did not listen within %v", startTimeout))
	case <-l.ending.Done():
		return errEnding
	case <-ctx.Done():
		return ctx.Err()
	}
}

// failure says what an agent did, with the end of its log.
func (p *process) failure(what string) error {
	log, _ := p.logEnd(8 * node.KiB)
	log = bytes.TrimSpace(log)
	if len(log) == 0 {
		return fmt.Errorf("its agent %s, and logged nothing", what)
	}
	lines := strings.Split(string(log), "\n")
	last := lines[max(0, len(lines)-lastLines):]
	return fmt.Errorf("its agent %s; its log ends:\n  %s", what, strings.Join(last, "\n  "))
}
