package harness

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"tilemark/internal/agent"
	"tilemark/internal/driver"
	"tilemark/internal/node"
	"tilemark/internal/platform"
)

// member is a node or a driver of a deployment.
type member struct {
	spec  node.Spec
	node  platform.Node
	agent *agent.Client
	// A node has the index and the name of its instance in the present step, and the step that it was created in.
	instance int
	owner    string
	deployed int
	// clone is true for the node that a lane makes.
	clone bool
	// dismissed is true once a node is being removed on purpose, under load.
	dismissed atomic.Bool
	// silent is true once a node has stopped answering under load.
	silent atomic.Bool
	// hung is true once a call to it has been given up as hanging.
	hung atomic.Bool
	// A driver has its share of each instance that it drives, by index.
	shares map[int]driver.Share
}

func (m *member) String() string {
	if m.spec.Role == node.Driver {
		return string(m.spec.Name)
	}
	return "node " + string(m.spec.Name)
}

// inspectTimeout keeps a host that is cut off from holding up the run.
const inspectTimeout = 5 * time.Second

func (m *member) inspect(ctx context.Context) (platform.State, error) {
	ctx, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	return abandonable(ctx, func() (platform.State, error) { return m.node.Inspect(ctx) })
}

// obituary returns a sentence on the member's death, with its last log lines, or "" while it lives.
func (m *member) obituary(ctx context.Context) string {
	state, err := m.inspect(ctx)
	if err != nil || state.Running {
		return ""
	}
	return fmt.Sprintf("%v %s.%s", m, state.Exit, lastLines(state.Log))
}

// explain turns the error of a call to the member into one that a person can act on.
func (m *member) explain(ctx context.Context, doing string, err error) error {
	if err == nil || ctx.Err() != nil {
		return err
	}
	if death := m.obituary(ctx); death != "" {
		return fmt.Errorf("while %s, %s", doing, death)
	}
	if hang, ok := errors.AsType[*agent.HangError](err); ok {
		m.hung.Store(true)
		return fmt.Errorf("while %s, %v hung: %s.%s", doing, m, hang.Evidence, m.lastLines(ctx))
	}
	if _, answered := errors.AsType[*agent.Refusal](err); !answered {
		err = fmt.Errorf("it stopped answering (%w)", err)
	}
	return fmt.Errorf("while %s, %v failed: %w.%s", doing, m, err, m.lastLines(ctx))
}

func (m *member) lastLines(ctx context.Context) string {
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
