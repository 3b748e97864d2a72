package fake

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"tilemark/internal/agent"
	"tilemark/internal/node"
	"tilemark/internal/record"
	"tilemark/internal/workload"
)

// The CPUs that a node and a driver keep busy.
const nodeBusy, driverBusy = 0.09, 0.05

// callTime is how long a server takes to start, to load its data, to audit it or to stop.
const callTime = 10 * time.Millisecond

// servicePort is where every application listens.
const servicePort = 7001

type none struct{}

// moment is a request that names a step, and a time or a place in it.
type moment struct {
	Step  int           `json:"step"`
	At    time.Duration `json:"at"`
	After int           `json:"after"`
}

// routes answers the calls of the agent's protocol.
func (n *Node) routes() http.Handler {
	mux := http.NewServeMux()
	agent.Handle(mux, "/sample", n.sample)
	agent.Handle(mux, "/activity", func(context.Context, none) (agent.Activity, error) {
		return agent.Activity{CPU: time.Since(n.born)}, nil
	})
	agent.Handle(mux, "/vigil", func(ctx context.Context, _ none) (none, error) {
		<-ctx.Done()
		return none{}, nil
	})
	agent.Handle(mux, "/disclose", func(ctx context.Context, _ none) (record.System, error) {
		facts := map[string]string{"kernel release": "fake" + n.platform.Secret}
		return record.System{Facts: facts}, n.call(ctx, "disclose")
	})
	agent.Handle(mux, "/serve", n.serve)
	agent.Handle(mux, "/prepare", func(ctx context.Context, p agent.Preparation) (none, error) {
		return none{}, n.slowCall(ctx, "prepare %s for %v %s", p.Server, p.Load, p.Duty)
	})
	agent.Handle(mux, "/rewire", func(ctx context.Context, r agent.Rewiring) (none, error) {
		return none{}, n.slowCall(ctx, "rewire %s to %s", r.Server, addresses(r.Peers))
	})
	agent.Handle(mux, "/stop", func(ctx context.Context, server node.Name) (agent.Report, error) {
		output := workload.Output{Files: map[string][]byte{"service.log": []byte("stopped" + n.platform.Secret)}}
		return agent.Report{Output: output}, n.slowCall(ctx, "stop %s", server)
	})
	agent.Handle(mux, "/settle", func(ctx context.Context, _ none) (bool, error) { return true, n.call(ctx, "settle") })
	agent.Handle(mux, "/arrive", n.arrive)
	agent.Handle(mux, "/start", n.start)
	agent.Handle(mux, "/cut", n.cut)
	agent.Handle(mux, "/collect", n.collect)
	agent.Handle(mux, "/ready", n.ready)
	agent.Handle(mux, "/work", n.work)
	agent.Handle(mux, "/count", n.count)
	agent.Handle(mux, "/mark", func(context.Context, agent.Mark) (none, error) { return none{}, nil })
	agent.Handle(mux, "/counted", n.counters)
	mux.HandleFunc("/writes", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("/audit", func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		agent.Respond(w, n.platform.audit(), n.slowCall(r.Context(), "audit %s", r.URL.Query().Get("server")))
	})
	return mux
}

// call logs a call of this node's agent.
func (n *Node) call(ctx context.Context, format string, args ...any) error {
	return n.platform.call(ctx, "%s: %s", n.spec.Name, strings.TrimSpace(fmt.Sprintf(format, args...)))
}

// slowCall is a call that takes some time, so that the log shows which calls waited for it.
func (n *Node) slowCall(ctx context.Context, format string, args ...any) error {
	err := n.call(ctx, format, args...)
	select {
	case <-time.After(callTime):
	case <-ctx.Done():
	}
	return err
}

func addresses(endpoints []workload.Endpoint) string {
	var all []string
	for _, endpoint := range endpoints {
		all = append(all, endpoint.Address)
	}
	return "[" + strings.Join(all, " ") + "]"
}

func (n *Node) busy() float64 {
	if n.spec.Role == node.Driver {
		return driverBusy
	}
	return nodeBusy
}

func (n *Node) sample(context.Context, none) (agent.Sample, error) {
	uptime := time.Since(n.born)
	return agent.Sample{
		Uptime: uptime, CPU: time.Duration(n.busy() * float64(uptime)), Busy: new(2 * uptime), Memory: 100 * node.MiB,
		Boot: strings.TrimSuffix(n.Describe().Host, n.platform.Secret),
	}, nil
}

func (n *Node) serve(ctx context.Context, a agent.Application) (agent.Serving, error) {
	n.mu.Lock()
	n.instance = a.Instance.Name
	n.mu.Unlock()
	serving := agent.Serving{
		Ports:    agent.Ports{workload.HTTPS: servicePort},
		Versions: map[string]string{string(a.Role): "1.0"},
	}
	peers := addresses(a.Place.Peers)
	return serving, n.slowCall(ctx, "serve %s as number %d with %s", a.Place.Name, a.Place.Index, peers)
}

// countedAs is one set of counters that a node gives.
type countedAs struct {
	agent.Counted
	cpus float64
}

func (n *Node) count(ctx context.Context, order agent.Counting) (none, error) {
	n.mu.Lock()
	n.ramp = time.Now().Add(order.In)
	n.counted, n.counting = n.ramp, []countedAs{{order.Own, n.busy()}}
	if order.Kernel != nil {
		n.counting = append(n.counting, countedAs{*order.Kernel, 2})
	}
	n.mu.Unlock()
	return none{}, n.call(ctx, "count")
}

// counters gives one sample for every five seconds.
func (n *Node) counters(context.Context, moment) (all []record.Counters, _ error) {
	const every = 5 * time.Second
	n.mu.Lock()
	defer n.mu.Unlock()
	for time.Since(n.counted) >= every {
		n.counted = n.counted.Add(every)
		for _, c := range n.counting {
			all = append(all, record.Counters{
				Kind: c.Kind, Name: c.Name, Ended: n.counted.Sub(n.ramp).Seconds(), Seconds: every.Seconds(),
				Values: map[record.Counter]float64{record.BusyCPUs: c.cpus},
			})
		}
	}
	return all, nil
}

func (p *Platform) audit() (a agent.Audit) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.Lossy {
		p.Lossy = false
		a.Findings, a.Lost = []string{"A write is missing."}, 1
	}
	return a
}
