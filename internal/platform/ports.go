package platform

import (
	"context"
	"net"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"tilemark/internal/node"
)

// Route says that one node, or a driver, connects to another's application.
type Route struct{ From, To node.Spec }

// Connector is a machine that can be asked to open connections.
type Connector interface {
	// Connect is the function of that name, on this machine.
	Connect(ctx context.Context, addresses []string) (failure string, err error)
}

// Client is a Connector, with a name such as "host a".
type Client struct {
	Name string
	Connector
}

// Firewalled is a host whose applications listen on its own address, where a firewall may block them.
type Firewalled interface {
	// CheckPorts has the clients try the ports that its applications may take.
	CheckPorts(ctx context.Context, clients []Client) []Finding
}

// CheckRoutes finds blocked ports before any load meets them, which would count against the platform.
func CheckRoutes(ctx context.Context, p Platform, routes []Route) []Finding {
	nodes, drivers := p, p
	if split, ok := p.(Split); ok {
		nodes, drivers = split.Nodes, split.Drivers
	}
	joined, ok := nodes.(*hosts)
	if !ok {
		return nil
	}
	findings, _ := Gather(joined.all, func(host Host) ([]Finding, error) {
		target, ok := host.Platform.(Firewalled)
		if !ok {
			return nil, nil
		}
		var clients []Client
		for _, route := range routes {
			if !host.mayHold(route.To) {
				continue
			}
			from := nodes
			if route.From.Role == node.Driver {
				from = drivers
			}
			for _, client := range clientsOf(from, route.From) {
				if !slices.ContainsFunc(clients, func(c Client) bool { return c.Name == client.Name }) {
					clients = append(clients, client)
				}
			}
		}
		if len(clients) == 0 {
			return nil, nil
		}
		return OnHost(host.Name, target.CheckPorts(ctx, clients)), nil
	})
	return findings
}

func (h Host) mayHold(spec node.Spec) bool { return spec.Host == "" || spec.Host == h.Name }

// clientsOf returns the machines on which a node may come to run. A platform without hosts is this machine.
func clientsOf(p Platform, spec node.Spec) (clients []Client) {
	joined, ok := p.(*hosts)
	if !ok {
		return []Client{{"this machine", thisMachine{}}}
	}
	for _, host := range joined.all {
		if connector, ok := host.Platform.(Connector); ok && host.mayHold(spec) {
			clients = append(clients, Client{"host " + host.Name, connector})
		}
	}
	return clients
}

type thisMachine struct{}

func (thisMachine) Connect(ctx context.Context, addresses []string) (string, error) {
	return Connect(ctx, addresses)
}

// connectTimeout lets the kernel send a lost first packet three more times.
const connectTimeout = 8 * time.Second

// Connect opens and closes a connection to each HOST:PORT. It says how one failed, or returns "" if none did.
func Connect(ctx context.Context, addresses []string) (failure string, err error) {
	group, trying := errgroup.WithContext(ctx)
	group.SetLimit(parallelConnections)
	for _, address := range addresses {
		group.Go(func() error {
			dialer := net.Dialer{Timeout: connectTimeout}
			conn, err := dialer.DialContext(trying, "tcp", address)
			if err != nil {
				return err
			}
			_ = conn.(*net.TCPConn).SetLinger(0) // at worst, the port stays in TIME_WAIT
			return conn.Close()
		})
	}
	if err := group.Wait(); err != nil {
		failure = err.Error()
	}
	return failure, ctx.Err()
}

const parallelConnections = 64
