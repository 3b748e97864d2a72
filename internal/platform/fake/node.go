package fake

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/record"
)

// Node is a fake node, or a driver.
type Node struct {
	platform *Platform
	run      node.RunID
	spec     node.Spec
	born     time.Time
	server   *http.Server
	listener pipeListener

	mu sync.Mutex
	// exit is empty while it runs.
	exit      string
	host      int
	datastore int
	// instance is the one that it serves, and drive its part as a driver in the present step.
	instance string
	drive    *drive
	job      job
	// counted is when its counters were last collected, and ramp when their step began.
	counted, ramp time.Time
	counting      []countedAs
}

func newNode(p *Platform, spec node.Spec, identity node.Identity) (*Node, error) {
	keys, err := tls.X509KeyPair(identity.Certificate, identity.Key)
	if err != nil {
		return nil, err
	}
	n := &Node{
		platform: p, run: identity.Run, spec: spec,
		born: time.Now(), host: hostOf(spec.Name), listener: newPipeListener(),
	}
	n.server = &http.Server{
		Handler:           n.routes(),
		TLSConfig:         &tls.Config{Certificates: []tls.Certificate{keys}, SessionTicketsDisabled: true},
		ReadHeaderTimeout: time.Minute,
		ErrorLog:          log.New(io.Discard, "", 0),
	}
	go func() { _ = n.server.ServeTLS(n.listener, "", "") }() // it ends when the node stops
	return n, nil
}

func (n *Node) stop(exit string) {
	n.mu.Lock()
	running, instance := n.exit == "", n.instance
	if running {
		n.exit = exit
	}
	n.mu.Unlock()
	if !running {
		return
	}
	if !strings.HasSuffix(string(n.spec.Name), "-clone") { // no user depends on a clone
		n.platform.Stall(instance)
	}
	_ = n.listener.Close()
	_ = n.server.Close()
}

// Dial implements platform.Node.
func (n *Node) Dial(ctx context.Context) (net.Conn, error) { return n.listener.dial(ctx) }

// Address implements platform.Node.
func (n *Node) Address(port int) string { return fmt.Sprintf("%s:%d", n.spec.Name, port) }

// Describe implements platform.Node.
func (n *Node) Describe() record.Node {
	n.mu.Lock()
	defer n.mu.Unlock()
	return record.Node{
		Name: string(n.spec.Name), Role: string(n.spec.Role), Host: hostNames[n.host] + n.platform.Secret,
		CPUs: float64(n.spec.CPUs), Memory: int64(n.spec.Memory), Held: "faked",
	}
}

// Inspect implements platform.Node.
func (n *Node) Inspect(ctx context.Context) (platform.State, error) {
	if err := n.platform.call(ctx, "inspect %s", n.spec.Name); err != nil {
		return platform.State{}, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	output := fmt.Appendf(nil, "the log of %s%s\n", n.spec.Name, n.platform.Secret)
	return platform.State{Running: n.exit == "", Exit: n.exit, Log: output}, nil
}

// Remove implements platform.Node.
func (n *Node) Remove(ctx context.Context) error {
	if err := n.platform.call(ctx, "remove %s", n.spec.Name); err != nil {
		return err
	}
	n.platform.forget(platform.Resource{Run: n.run, ID: string(n.spec.Name)})
	return nil
}

// Capabilities implements platform.Node.
func (n *Node) Capabilities() platform.NodeCapabilities { return platform.NodeCapabilities{Network: n} }

// SpareAddress implements platform.Networked.
func (*Node) SpareAddress(number int) string { return fmt.Sprint("192.0.2.", number+1) }

// pipeListener hands out one end of a pipe for each dial.
type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
	close  func()
}

func newPipeListener() pipeListener {
	closed := make(chan struct{})
	return pipeListener{conns: make(chan net.Conn), closed: closed, close: sync.OnceFunc(func() { close(closed) })}
}

func (l pipeListener) dial(ctx context.Context) (net.Conn, error) {
	ours, theirs := net.Pipe()
	select {
	case l.conns <- theirs:
		return ours, nil
	case <-l.closed:
		return nil, net.ErrClosed
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (l pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l pipeListener) Close() error {
	l.close()
	return nil
}

func (pipeListener) Addr() net.Addr { return &net.UnixAddr{} }
