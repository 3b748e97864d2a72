package deploy

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"net"
	"net/http"
	"sync"
	"testing"
	"time"

	"tilemark/internal/agent"
	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/record"
	"tilemark/internal/topology"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fakeNode is a running node whose agent is reached through pipes, so that it works in simulated time.
type fakeNode struct {
	platform.Node
	conns  chan net.Conn
	closed chan struct{}
	close  sync.Once
	// inspecting is how long Inspect takes, and remove is what Remove does.
	inspecting time.Duration
	remove     func()
}

func (n *fakeNode) Accept() (net.Conn, error) {
	select {
	case conn := <-n.conns:
		return conn, nil
	case <-n.closed:
		return nil, net.ErrClosed
	}
}

func (n *fakeNode) Close() error {
	n.close.Do(func() { close(n.closed) })
	return nil
}

func (n *fakeNode) Addr() net.Addr { return &net.UnixAddr{} }

func (n *fakeNode) Dial(context.Context) (net.Conn, error) {
	ours, theirs := net.Pipe()
	n.conns <- theirs
	return ours, nil
}

func (n *fakeNode) Inspect(context.Context) (platform.State, error) {
	time.Sleep(n.inspecting)
	return platform.State{Running: true, Log: []byte("its log")}, nil
}

func (n *fakeNode) Remove(context.Context) error {
	n.remove()
	return nil
}

// fakeAgent gives the reply to each path that it knows, and never answers any other.
type fakeAgent map[string]func() any

func (a fakeAgent) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	reply, known := a[r.URL.Path]
	if !known {
		<-r.Context().Done()
		return
	}
	_ = json.NewEncoder(w).Encode(reply())
}

// working returns the reply of an agent that, each second, uses so much CPU time and moves so many bytes.
func working(cpu time.Duration, moved node.Bytes) func() any {
	began := time.Now()
	return func() any {
		seconds := int(time.Since(began).Seconds())
		return agent.Activity{CPU: cpu * time.Duration(seconds), Moved: moved * node.Bytes(seconds)}
	}
}

func fakeMember(t *testing.T, name node.Name, a fakeAgent) (*Member, *fakeNode) {
	t.Helper()
	authority, err := agent.NewAuthority("run")
	must(t, err)
	identity, err := authority.Identity(name)
	must(t, err)
	keys, err := tls.X509KeyPair(identity.Certificate, identity.Key)
	must(t, err)
	n := &fakeNode{conns: make(chan net.Conn), closed: make(chan struct{}), remove: func() {}}
	config := &tls.Config{Certificates: []tls.Certificate{keys}, SessionTicketsDisabled: true}
	server := &http.Server{Handler: a, TLSConfig: config}
	go func() { _ = server.ServeTLS(n, "", "") }()
	m := &Member{Spec: node.Spec{Name: name}, Node: n, Agent: authority.Connect(name, n.Dial)}
	t.Cleanup(func() {
		m.Agent.Close()
		_ = server.Close()
	})
	return m, n
}

// fakeDeployment has one instance, whose server is in the first of the nodes.
func fakeDeployment(nodes ...*Member) *Deployment {
	d := New(NewID(), nil, platform.Capabilities{})
	d.topology.Instances, d.nodes, d.servers = []topology.Instance{{}}, nodes, []*server{{Member: nodes[0]}}
	d.reindex()
	return d
}

var fakeStep = record.StepPlan{Number: 1, Rules: []record.Rules{{}}}

// hungPlatform has one resource, whose removal heeds no context.
type hungPlatform struct {
	platform.Platform
	run   node.RunID
	until <-chan struct{}
}

func (p hungPlatform) List(context.Context) ([]platform.Resource, error) {
	return []platform.Resource{{Run: p.run}}, nil
}

func (p hungPlatform) Destroy(context.Context, platform.Resource) error {
	<-p.until
	return nil
}
