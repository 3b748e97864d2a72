package deploy

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"tilemark/internal/agent"
	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/record"
	"tilemark/internal/topology"
	"tilemark/internal/workload"
)

// server is an application or a service, in a node.
type server struct {
	topology.Slot
	*Member
	// ports is nil until it has started. The deployment's lock guards it.
	ports agent.Ports
	// floating is the address that it shares with others of its role, if it does.
	floating string
}

func (d *Deployment) allServers() []*server {
	return d.serversThat(func(*server) bool { return true })
}

func (d *Deployment) serversThat(match func(*server) bool) []*server {
	d.mu.Lock()
	defer d.mu.Unlock()
	var servers []*server
	for _, s := range d.servers {
		if match(s) {
			servers = append(servers, s)
		}
	}
	return servers
}

func (d *Deployment) serversIn(nodes []*Member) []*server {
	in := make(map[*Member]bool, len(nodes))
	for _, m := range nodes {
		in[m] = true
	}
	return d.serversThat(func(s *server) bool { return in[s.Member] })
}

// waves groups servers in the order in which they start. That follows their roles' graph, and within a role the first
// server starts before the rest.
func waves(servers []*server) [][]*server {
	byRank := map[int][]*server{}
	for _, s := range servers {
		rank := 2*s.Role.Depth + min(s.Index, 1)
		byRank[rank] = append(byRank[rank], s)
	}
	var all [][]*server
	for _, rank := range slices.Sorted(maps.Keys(byRank)) {
		all = append(all, byRank[rank])
	}
	return all
}

// serverCall is a call to a server that takes as long as its work does.
type serverCall func(context.Context, *server) error

// callServers calls servers in parallel, each under a watchdog. It returns the first error, explained.
func (d *Deployment) callServers(ctx context.Context, servers []*server, doing string, do serverCall) error {
	members := make([]*Member, len(servers))
	for i, s := range servers {
		members[i] = s.Member
	}
	return CallAll(ctx, members, doing, func(ctx context.Context, i int, _ *Member) error {
		return d.watchdogOf(servers[i]).run(ctx, func(ctx context.Context) error { return do(ctx, servers[i]) })
	})
}

func (d *Deployment) callInWaves(ctx context.Context, servers []*server, doing string, do serverCall) error {
	for _, wave := range waves(servers) {
		if err := d.callServers(ctx, wave, doing, do); err != nil {
			return err
		}
	}
	return nil
}

// endpoints returns where the server's services are reached, given the address of each port.
func (s *server) endpoints(address func(port int) string) []workload.Endpoint {
	var endpoints []workload.Endpoint
	for _, service := range slices.Sorted(maps.Keys(s.ports)) {
		endpoints = append(endpoints, workload.Endpoint{
			Role: s.Role.Role, Node: s.Spec.Name, Service: service, Address: address(s.ports[service]),
		})
	}
	return endpoints
}

// entrances returns the endpoints at which users reach the server.
func (s *server) entrances() []workload.Endpoint {
	address := s.Node.Address
	if s.floating != "" {
		address = func(port int) string { return net.JoinHostPort(s.floating, strconv.Itoa(port)) }
	}
	endpoints := s.endpoints(address)
	if s.Role.Depth > 0 || s.Role.Tier.Leads {
		// Any of a stack's nodes may answer behind that address, so users verify the name that all of them have.
		for i := range endpoints {
			endpoints[i].Node = node.Site
		}
	}
	return endpoints
}

// peersOf returns the endpoints of the started servers that s knows, with the addresses by which s reaches them.
func (d *Deployment) peersOf(s *server) []workload.Endpoint {
	d.mu.Lock()
	defer d.mu.Unlock()
	var peers []workload.Endpoint
	for _, other := range d.byInstance[s.owner].servers {
		if other != s && s.Role.Knows(other.Role.Role) && !other.leaving.Load() {
			address := func(port int) string { return platform.AddressFor(s.Node, other.Node, port) }
			peers = append(peers, other.endpoints(address)...)
		}
	}
	return peers
}

// startServers starts servers in the order of their roles. Then it tells each server whose role sees other roles
// about the peers that started after it.
func (d *Deployment) startServers(ctx context.Context, servers []*server, step record.StepPlan) error {
	for _, s := range servers {
		if err := d.assignFloatingAddress(s); err != nil {
			return err
		}
	}
	err := d.callInWaves(ctx, servers, "starting the application", func(ctx context.Context, s *server) error {
		return d.startServer(ctx, s, step)
	})
	if err != nil {
		return err
	}
	seeing := slices.DeleteFunc(slices.Clone(servers), func(s *server) bool { return len(s.Role.Tier.Sees) == 0 })
	return d.rewire(ctx, seeing)
}

// assignFloatingAddress gives a server the address that its role shares, if it has one.
func (d *Deployment) assignFloatingAddress(s *server) error {
	if !s.Role.Floats() {
		return nil
	}
	if network := s.Capabilities.Network; network != nil {
		s.floating = network.SpareAddress(d.topology.Instances[s.Instance].Number - 1)
	}
	if s.floating == "" {
		return fmt.Errorf("the nodes of %s are to share an address, and this platform has none to give; "+
			"that takes docker's bridge, without platform.addresses", s.Role.Role)
	}
	return nil
}

func (d *Deployment) startServer(ctx context.Context, s *server, step record.StepPlan) error {
	in := d.topology.Instances[s.Instance]
	place := workload.Place{
		Name: s.Name, Index: s.Index, Most: map[node.Role]int{}, CPUs: s.Role.CPUs, Memory: s.Role.Memory,
		Peers: d.peersOf(s), Floating: s.floating,
		Label: fmt.Sprintf("%s_%s_%d_%d", d.ID, in.Workload, in.Number, s.CreatedIn), Secret: d.Secret,
	}
	for _, other := range in.Servers {
		place.Most[other.Role.Role] = other.Role.Most
	}
	request := agent.Application{
		Instance: in.Agent, Role: s.Role.Role, Place: place, Seed: in.Seed, Profile: step.Profile,
	}
	if shipper, ok := in.Settings.(workload.Shipper); ok {
		request.Files = shipper.Files(s.Role.Role)
	}
	serving, err := s.Agent.Serve(ctx, request)
	d.mu.Lock()
	defer d.mu.Unlock()
	s.ports = serving.Ports
	maps.Copy(d.versions, serving.Versions)
	return err
}

// rewire tells servers of their present peers.
func (d *Deployment) rewire(ctx context.Context, servers []*server) error {
	return d.callServers(ctx, servers, "telling it of its servers", func(ctx context.Context, s *server) error {
		return s.Agent.Rewire(ctx, agent.Rewiring{Server: s.Name, Peers: d.peersOf(s)})
	})
}

// leads reports whether a server is one that loads its instance's data, and audits it.
func (d *Deployment) leads(s *server) bool {
	if !d.topology.Instances[s.Instance].HasLeader() {
		return true
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	earlier := func(other *server) bool { return other.Role.Role == s.Role.Role && other.Index < s.Index }
	return s.Role.Tier.Leads && !slices.ContainsFunc(d.byInstance[s.owner].servers, earlier)
}

// assign returns the call that gives a server a duty in a step.
func assign(duty agent.Duty, step record.StepPlan) serverCall {
	return func(ctx context.Context, s *server) error {
		return s.Agent.Prepare(ctx, agent.Preparation{
			Server: s.Name, Step: step.Number, Load: step.Rules[s.Instance].Load, Duty: duty,
		})
	}
}

// LoadData has all servers get ready for a step, from the back to the front.
func (d *Deployment) LoadData(ctx context.Context, step record.StepPlan) error {
	return d.loadData(ctx, d.allServers(), step)
}

func (d *Deployment) loadData(ctx context.Context, servers []*server, step record.StepPlan) error {
	replicas := slices.DeleteFunc(slices.Clone(servers), func(s *server) bool {
		return s.Role.Tier.Most < 2 || !s.Role.Tier.Leads
	})
	if err := d.callServers(ctx, replicas, "ending the last step", assign(agent.Quiesce, step)); err != nil {
		return err
	}
	return d.callInWaves(ctx, servers, "loading data", func(ctx context.Context, s *server) error {
		if s.Role.Tier.Leads && !d.leads(s) {
			return assign(agent.Attach, step)(ctx, s)
		}
		return assign("", step)(ctx, s)
	})
}

// stopServers closes the servers of full stacks, even after ctx has ended, and keeps what their services leave.
// Those that only run a service go first and together, while what they count is still there.
func (d *Deployment) stopServers(ctx context.Context, servers []*server) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Minute)
	defer cancel()
	var leaders, services []*server
	for _, s := range servers {
		if s.Role.Tier.Leads {
			leaders = append(leaders, s)
		} else if s.Role.Tier.Programs != nil || s.Role.Tier.Opaque {
			services = append(services, s)
		}
	}
	var all error
	for _, wave := range append([][]*server{services}, waves(leaders)...) {
		failures := make([]error, len(wave))
		var stopping sync.WaitGroup
		for i, s := range wave {
			stopping.Go(func() { failures[i] = d.stopServer(ctx, s) })
		}
		stopping.Wait()
		all = errors.Join(all, errors.Join(failures...))
	}
	return all
}

func (d *Deployment) stopServer(ctx context.Context, s *server) error {
	if s.silent.Load() || s.exitReason(ctx) != "" {
		return nil
	}
	report, _ := s.Agent.Stop(ctx, s.Name) // a node that does not answer goes with all that it holds
	d.mu.Lock()
	defer d.mu.Unlock()
	for name, content := range report.Output.Files {
		d.leftovers.Files[File{Server: s.Name, Name: name}] = content
	}
	if report.Failure != "" {
		return fmt.Errorf("%s could not remove what it made: %s", s.Name, report.Failure)
	}
	return nil
}
