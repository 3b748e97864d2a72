package deploy

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"tilemark/internal/agent"
	"tilemark/internal/driver"
	"tilemark/internal/node"
	"tilemark/internal/platform"
)

// Member is a node or a driver of a deployment.
type Member struct {
	Spec         node.Spec
	Node         platform.Node
	Capabilities platform.NodeCapabilities
	Agent        *agent.Client
	// Instance is the index of a node's instance in the present step, and CreatedIn the step that it was created in.
	Instance  int
	CreatedIn int
	// Shares holds a driver's share of each instance that it drives, by index.
	Shares map[int]driver.Share

	// owner is the name of a node's instance.
	owner string
	// clone is true for a node that is made only to be timed.
	clone bool
	// leaving is true once a node is being removed on purpose, under load.
	leaving atomic.Bool
	// silent is true once a node has stopped answering under load.
	silent atomic.Bool
	// hung is true once a call to it has been given up as hanging.
	hung atomic.Bool
}

func (m *Member) String() string {
	if m.IsDriver() {
		return string(m.Spec.Name)
	}
	return "node " + string(m.Spec.Name)
}

// IsDriver reports whether it makes load, and is not under test.
func (m *Member) IsDriver() bool { return m.Spec.Role == node.Driver }

// IsGuest reports whether its kernel is not its host's.
func (m *Member) IsGuest() bool { return m.Capabilities.Guest != nil }

// Host returns the name of the host on which it runs now.
func (m *Member) Host() string { return m.Node.Describe().Host }

// ExpectLoss says that a node is about to go on purpose, so that its end is no fault.
func (m *Member) ExpectLoss() { m.leaving.Store(true) }

// Gone reports whether it is leaving, or has stopped answering.
func (m *Member) Gone() bool { return m.leaving.Load() || m.silent.Load() }

// WaitUntilLost returns true when a node has stopped answering unexpectedly, or false when ctx ends or it leaves.
func (m *Member) WaitUntilLost(ctx context.Context) bool {
	lost := m.Agent.WaitUntilLost(ctx) && !m.leaving.Load()
	if lost {
		m.silent.Store(true)
	}
	return lost
}

// parallel bounds the calls that are made to a platform or to agents at once.
const parallel = 32

// InParallel calls do for every member, with its index, and returns the first error.
func InParallel(ctx context.Context, members []*Member, do func(context.Context, int, *Member) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallel)
	for i, m := range members {
		group.Go(func() error { return do(ctx, i, m) })
	}
	return group.Wait()
}

// CallAll is InParallel for calls to agents. It explains the error, with what the agents were doing.
func CallAll(ctx context.Context, members []*Member, doing string, do func(context.Context, int, *Member) error) error {
	return InParallel(ctx, members, func(ctx context.Context, i int, m *Member) error {
		return m.Explain(ctx, doing, do(ctx, i, m))
	})
}

// inspectTimeout keeps a host that is cut off from holding up the run.
const inspectTimeout = 5 * time.Second

func (m *Member) inspect(ctx context.Context) (platform.State, error) {
	ctx, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	return abandonable(ctx, func() (platform.State, error) { return m.Node.Inspect(ctx) })
}

// exitReason returns a sentence on how the member ended, with its last log lines, or "" while it runs.
func (m *Member) exitReason(ctx context.Context) string {
	state, err := m.inspect(ctx)
	if err != nil || state.Running {
		return ""
	}
	return fmt.Sprintf("%v %s.%s%s", m, state.Exit, m.ceilingHint(state), lastLines(state.Log))
}

// ceilingHint names the memory ceiling of a member that ran out of memory, if it has one.
func (m *Member) ceilingHint(state platform.State) string {
	if !state.RanOutOfMemory() || m.Spec.Memory == 0 {
		return ""
	}
	return fmt.Sprintf(" Its ceiling is %v, which nodes.%s.memory sets.", m.Spec.Memory, m.Spec.Role)
}

// interrupted reports whether something other than its load or its run ended it. It is false if that cannot be learnt.
func (m *Member) interrupted(ctx context.Context) bool {
	state, _ := m.inspect(ctx)
	return state.Interrupted
}

// Explain turns the error of a call to the member into one that a person can act on.
func (m *Member) Explain(ctx context.Context, doing string, err error) error {
	if err == nil || ctx.Err() != nil {
		return err
	}
	if reason := m.exitReason(ctx); reason != "" {
		return fmt.Errorf("while %s, %s", doing, reason)
	}
	if hang, ok := errors.AsType[*agent.HangError](err); ok {
		m.hung.Store(true)
		return fmt.Errorf("while %s, %v hung: %s.%s", doing, m, hang.Evidence, m.lastLines(ctx))
	}
	if _, answered := errors.AsType[*agent.Refusal](err); !answered {
		err = fmt.Errorf("it stopped answering (%w)", err)
	}
	if strings.Contains(err.Error(), "\n") { // it quotes a program's own output, which says more than the agent's
		return fmt.Errorf("while %s, %v failed: %w", doing, m, err)
	}
	return fmt.Errorf("while %s, %v failed: %w.%s", doing, m, err, m.lastLines(ctx))
}

func (m *Member) lastLines(ctx context.Context) string {
	state, _ := m.inspect(ctx) // without a log there are no lines to add
	return lastLines(state.Log)
}

var crash = regexp.MustCompile(`^(panic|fatal error|SIG[A-Z]+): `)

// lastLines quotes the end of a log. A crash is quoted from its cause, since the stacks that follow say less.
func lastLines(log []byte) string {
	const shown = 8
	text := strings.TrimSpace(string(log))
	if text == "" {
		return ""
	}
	lines := strings.Split(text, "\n")
	first := max(0, len(lines)-shown)
	for i, line := range lines {
		if crash.MatchString(line) {
			first = max(0, i-2)
			break
		}
	}
	return " Its last log lines:\n" + strings.Join(lines[first:min(first+shown, len(lines))], "\n")
}
