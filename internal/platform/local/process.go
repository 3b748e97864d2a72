//go:build linux

package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"k8s.io/utils/cpuset"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/record"
)

// process is a node: an agent that is our child.
type process struct {
	spawned
	spec    node.Spec
	folder  string
	cgroups nodeCgroups
	bind    string
	port    int

	// ended is closed once the agent has been reaped, and exit says how it ended.
	ended   chan struct{}
	exit    string
	removed atomic.Bool

	// mu keeps the agent from being reaped, and so its id from being reused, while we act on that id.
	mu     sync.Mutex
	reaped bool
	share  share
	// restricted holds the CPUs to which the governor last moved it.
	restricted cpuset.CPUSet
}

func (p *process) group() processGroup { return processGroup(p.command.Process.Pid) }

func (p *process) running() bool {
	select {
	case <-p.ended:
		return false
	default:
		return true
	}
}

// reap waits for the agent to end, and takes the rest of its group with it.
func (p *process) reap() {
	var info unix.Siginfo
	for errors.Is(unix.Waitid(unix.P_PID, int(p.group()), &info, unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
		continue
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	_ = p.group().kill() // stop reports any that survive
	err := p.command.Wait()
	p.reaped = true
	p.stdin.Close()

	if state := p.command.ProcessState; state == nil {
		p.exit = fmt.Sprintf("was lost (%v)", err)
	} else if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		p.exit = "was killed by " + unix.SignalName(status.Signal())
	} else {
		p.exit = "exited with status " + strconv.Itoa(state.ExitCode())
	}
	if p.cgroups.memory.ranOutOfMemory() {
		p.exit += " (" + platform.OutOfMemory + ")"
	}
}

// stop kills the node and waits until it is gone.
func (p *process) stop(ctx context.Context) error {
	var err error
	p.mu.Lock()
	if !p.reaped {
		err = p.group().kill()
	}
	p.mu.Unlock()
	if err != nil {
		return err
	}
	select {
	case <-p.ended:
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(killTimeout):
		return fmt.Errorf("process %d is still there %v after SIGKILL", p.group(), killTimeout)
	}
	if !p.group().belongsTo(p.folder) {
		return nil
	}
	return p.group().awaitEnd(ctx)
}

// Remove kills the node, and removes its cgroups and its folder.
func (p *process) Remove(ctx context.Context) error {
	if p.removed.Load() {
		return nil // the folder may by now be a later node's
	}
	err := p.stop(ctx)
	if err == nil {
		err = p.cleanUp(ctx)
	}
	if err != nil {
		return fmt.Errorf("remove node %s: %w", p.spec.Name, err)
	}
	p.removed.Store(true)
	return nil
}

// cleanUp removes the node's folder and cgroups.
func (p *process) cleanUp(ctx context.Context) error {
	return errors.Join(emptyFolder(ctx, p.folder), unlessGone(os.Remove(p.folder)), p.cgroups.remove(ctx))
}

// move gives a running node another share.
func (p *process) move(tree *cgroupTree, s share, table func() processTable) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.reaped {
		return nil
	}
	if p.share.equal(s) {
		p.share = s // its siblings may have found other users
		return nil
	}
	if err := tree.limit(p.cgroups, p.spec.Role, s); err != nil {
		return err
	}
	if err := confine(table().family(p.group()), s); err != nil {
		return err
	}
	p.share = s
	return nil
}

// restoreAffinity confines the node again if its agent may run outside its CPUs.
func (p *process) restoreAffinity(table func() processTable) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.reaped {
		return nil
	}
	s := p.share
	if s.governed && !p.restricted.IsEmpty() {
		s.CPUs = p.restricted
	}
	allowed, _ := affinity(p.command.Process.Pid) // an agent that has just ended has none
	if allowed.IsSubsetOf(s.CPUs) {
		return nil
	}
	return confine(table().family(p.group()), s)
}

// Dial connects to the agent.
func (p *process) Dial(ctx context.Context) (net.Conn, error) {
	// The port of a node that has ended may by now be another program's.
	if !p.running() {
		return nil, fmt.Errorf("node %s %s", p.spec.Name, p.exit)
	}
	var dialer net.Dialer
	return dialer.DialContext(ctx, "tcp", p.Address(p.port))
}

// Address is on loopback, unless the platform was bound elsewhere.
func (p *process) Address(port int) string { return net.JoinHostPort(p.bind, strconv.Itoa(port)) }

// Describe says how the node is held now. That can change when other nodes are added.
func (p *process) Describe() record.Node {
	p.mu.Lock()
	s := p.share
	p.mu.Unlock()
	described := record.Node{
		Name: string(p.spec.Name), Role: string(p.spec.Role), Host: hostname(), CPUs: float64(p.spec.CPUs),
		Pinned: s.Pinned, Placement: s.Placement, Yields: s.yields,
	}
	if p.spec.Role == node.Driver {
		described.CPUs = float64(s.usable)
	}

	var held []string
	switch {
	case s.quota > 0:
		held = append(held, fmt.Sprintf("cgroup v%d quota", p.cgroups.cpu.version), "on "+s.String())
	case s.governed:
		held = append(held, "on "+s.String(), "pinned while it reaches its ceiling")
	case p.spec.CPUs > 0:
		held = append(held, "pinned to "+s.String())
	default:
		held = append(held, "on "+s.String())
	}
	if s.yields {
		held = append(held, "shared, at a lower priority than the drivers")
	}
	if p.cgroups.memory.exists() {
		described.Memory = int64(p.spec.Memory)
	} else if p.spec.Memory > 0 {
		held = append(held, "memory not enforced")
	}
	described.Held = strings.Join(held, ", ")
	return described
}

// Inspect returns the node's state, and its log until the run's folder is destroyed.
func (p *process) Inspect(context.Context) (platform.State, error) {
	state := platform.State{Running: p.running()}
	if !state.Running {
		state.Exit = p.exit
	}
	var err error
	state.Log, err = p.logEnd(node.MiB)
	return state, unlessGone(err)
}

func (p *process) logEnd(most node.Bytes) ([]byte, error) {
	file, err := os.Open(filepath.Join(p.folder, logFile))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.NewSectionReader(file, max(0, info.Size()-int64(most)), int64(most)))
}

// memoryHeld is the agent's resident memory apart from mapped files, which count as available anyway.
func (p *process) memoryHeld() node.Bytes {
	if !p.running() {
		return 0
	}
	status := readText("/proc/" + strconv.Itoa(int(p.group())) + "/status")
	return node.Bytes(field(status, "RssAnon:") + field(status, "RssShmem:"))
}

func (*process) Capabilities() platform.NodeCapabilities { return platform.NodeCapabilities{} }
