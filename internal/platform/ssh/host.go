package ssh

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"reflect"
	"strconv"
	"sync"

	system "tilemark/internal/host/machine"
	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/record"
)

// host is the far side of a connection.
type host struct {
	open func(Setup) platform.Platform
	// Platform and ports are set by the first call, which the controller makes alone.
	platform.Platform
	ports  *hostPorts
	system system.Local

	mu    sync.Mutex
	runs  map[node.RunID]bool
	nodes []*hostNode
}

// hostNode is a node with its latest description.
type hostNode struct {
	platform.Node
	described record.Node
	// changedAt is how many nodes the host had when the description last changed.
	changedAt int
}

// Serve offers this machine's platform to a controller. When the controller has gone, or been
// silent for a lease's term, or ctx ends, it destroys what the controller's runs have left.
func Serve(ctx context.Context, in io.Reader, out io.Writer, open func(Setup) platform.Platform) error {
	if _, err := fmt.Fprintln(out, ready); err != nil {
		return err
	}
	h := &host{open: open, runs: map[node.RunID]bool{}}
	ctx, gone := context.WithCancel(ctx)
	defer gone()
	server := &http.Server{Handler: h.routes(), Protocols: protocols(), HTTP2: &http.HTTP2Config{
		MaxConcurrentStreams: 1 << 20, SendPingTimeout: platform.LeaseTerm / 4, PingTimeout: platform.LeaseTerm * 3 / 4,
	}, ConnState: func(_ net.Conn, state http.ConnState) {
		if state == http.StateClosed {
			gone()
		}
	}}
	// Serve returns at the second Accept, and goes on serving its one connection.
	_ = server.Serve(&singleListener{conn: stream(in, out, gone)})
	<-ctx.Done()
	err := server.Close()
	h.mu.Lock()
	defer h.mu.Unlock()
	for run := range h.runs {
		err = errors.Join(err, platform.DestroyRun(context.WithoutCancel(ctx), h.Platform, run))
	}
	_, unrestored := h.system.Tune(ctx, system.Order{Action: system.Restore})
	return errors.Join(err, unrestored)
}

// singleListener is a listener with one connection to give.
type singleListener struct{ conn net.Conn }

func (l *singleListener) Accept() (conn net.Conn, err error) {
	conn = l.conn
	l.conn = nil
	if conn == nil {
		return nil, net.ErrClosed
	}
	return conn, nil
}

func (*singleListener) Close() error   { return nil }
func (*singleListener) Addr() net.Addr { return &net.UnixAddr{} }

func (h *host) routes() http.Handler {
	mux := http.NewServeMux()
	answer(mux, openRoute, func(_ context.Context, setup Setup) (none, error) {
		setup.Bind = bindable(setup.Bind)
		h.Platform = h.open(setup)
		h.ports = newHostPorts(setup.Ports, setup.Bind)
		return none{}, nil
	})
	answer(mux, checkRoute, func(ctx context.Context, c checkRequest) ([]platform.Finding, error) {
		return append(h.Check(ctx, c.Run, c.Demands), h.ports.check(c.Demands)...), nil
	})
	answer(mux, leaseRoute, func(ctx context.Context, l leaseRequest) (none, error) {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.runs[l.Run] = true
		return none{}, h.Lease(ctx, l.Run, l.Nodes)
	})
	answer(mux, createRoute, h.create)
	answer(mux, listRoute, func(ctx context.Context, _ none) (l listReply, _ error) {
		var err error
		l.Resources, err = h.List(ctx)
		if err != nil {
			l.Fault = err.Error()
		}
		return l, nil
	})
	answer(mux, destroyRoute, func(ctx context.Context, r platform.Resource) (none, error) {
		return none{}, h.Destroy(ctx, r)
	})
	answer(mux, describeRoute, func(ctx context.Context, _ none) ([]record.Host, error) { return h.Describe(ctx) })
	answer(mux, inspectRoute, func(ctx context.Context, n handle) (platform.State, error) {
		return h.node(n).Inspect(ctx)
	})
	answer(mux, removeRoute, func(ctx context.Context, n handle) (none, error) { return none{}, h.node(n).Remove(ctx) })
	answer(mux, filesRoute, func(ctx context.Context, patterns []string) (map[string]string, error) {
		return h.system.Files(ctx, patterns...)
	})
	answer(mux, tuneRoute, h.system.Tune)
	answer(mux, openPortsRoute, func(_ context.Context, ports PortRange) ([]int, error) {
		return h.ports.openTrial(ports)
	})
	answer(mux, closePortsRoute, func(context.Context, none) (none, error) {
		h.ports.closeTrial()
		return none{}, nil
	})
	answer(mux, connectRoute, platform.Connect)
	answer(mux, firewallRoute, func(_ context.Context, ports PortRange) ([]string, error) {
		return h.ports.firewallCommands(ports), nil
	})
	mux.HandleFunc("POST "+dialPath+"{handle}", h.relay)
	return mux
}

// bindable returns an address of this machine's as an IP address. One that is
// translated on its way here, as a cloud's are, can be reached only by listening on all.
func bindable(address string) string {
	listener, err := net.Listen("tcp", net.JoinHostPort(address, "0"))
	if err != nil {
		return "::"
	}
	defer listener.Close()
	ip := listener.Addr().(*net.TCPAddr).IP
	if ip.IsLoopback() && net.ParseIP(address) == nil && address != "localhost" {
		return "::" // Debian gives a machine's own name a loopback address
	}
	return ip.String()
}

func answer[Request, Reply any](
	mux *http.ServeMux, path route[Request, Reply], do func(context.Context, Request) (Reply, error),
) {
	mux.HandleFunc("POST "+string(path), func(w http.ResponseWriter, r *http.Request) {
		var request Request
		var reply Reply
		err := json.NewDecoder(r.Body).Decode(&request)
		if err == nil {
			reply, err = do(r.Context(), request)
		}
		if limit, ok := errors.AsType[*platform.Limit](err); ok {
			w.Header().Set(limitHeader, string(limit.Topic))
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		_ = json.NewEncoder(w).Encode(reply) // the controller sees a reply that is cut short
	})
}

func (h *host) create(ctx context.Context, request createRequest) (reply createReply, err error) {
	if h.ports.needs(request.Spec) {
		first, err := h.ports.take()
		if err != nil {
			return reply, err
		}
		defer h.ports.started(first)
		request.Identity.FirstPort, request.Identity.HostNetwork = first, true
	}
	n, err := h.Create(ctx, request.Spec, request.Identity)
	if err != nil {
		return reply, err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	reply.Handle = handle(len(h.nodes))
	h.nodes = append(h.nodes, &hostNode{Node: n, changedAt: len(h.nodes) + 1})
	reply.Changed = h.changedSince(request.Known)
	return reply, nil
}

// changedSince returns the descriptions that have changed since the host had so many nodes. The caller holds mu.
func (h *host) changedSince(known int) map[handle]record.Node {
	changed := map[handle]record.Node{}
	for i, n := range h.nodes {
		// A node that yields shares all CPUs until it ends, so the thousands of a large run need not be asked again.
		if !n.described.Yields {
			if now := n.Describe(); !reflect.DeepEqual(now, n.described) {
				n.described, n.changedAt = now, len(h.nodes)
			}
		}
		if n.changedAt > known {
			changed[handle(i)] = n.described
		}
	}
	return changed
}

func (h *host) node(n handle) platform.Node {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.nodes[n].Node
}

func (h *host) relay(w http.ResponseWriter, r *http.Request) {
	n, _ := strconv.Atoi(r.PathValue("handle")) // the controller sends what we gave it
	conn, err := h.node(handle(n)).Dial(r.Context())
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer conn.Close()
	go func() {
		_, _ = io.Copy(conn, r.Body) // however it ends, so does the connection
		conn.Close()
	}()
	for buffer := make([]byte, 32<<10); http.NewResponseController(w).Flush() == nil && err == nil; {
		var n int
		n, err = conn.Read(buffer)
		_, _ = w.Write(buffer[:n]) // the flush fails too
	}
}
