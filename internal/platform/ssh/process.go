package ssh

import (
	"context"
	"io"
	"net"
	"strconv"

	"tilemark/internal/platform"
	"tilemark/internal/record"
)

// process is a node on a machine.
type process struct {
	machine *machine
	handle  handle
}

func (p process) Dial(ctx context.Context) (net.Conn, error) {
	// The connection outlasts the context of its dialling.
	lasting, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, hangUp)()
	sent, send := io.Pipe()
	received, err := p.machine.post(lasting, dialPath+strconv.Itoa(int(p.handle)), sent)
	if err != nil {
		hangUp()
		return nil, err
	}
	return stream(received, send, func() { send.Close(); received.Close(); hangUp() }), nil
}

func (p process) Address(port int) string { return p.machine.addressOf(port) }

func (p process) Describe() record.Node {
	p.machine.mu.Lock()
	defer p.machine.mu.Unlock()
	return p.machine.nodes[p.handle]
}

func (p process) Inspect(ctx context.Context) (platform.State, error) {
	return call(ctx, p.machine, inspectRoute, p.handle)
}

func (p process) Remove(ctx context.Context) error {
	_, err := call(ctx, p.machine, removeRoute, p.handle)
	return err
}

func (process) Capabilities() platform.NodeCapabilities { return platform.NodeCapabilities{} }
