package harness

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
	"tilemark/internal/workload"
)

// server is an application or a service, in a node.
type server struct {
	seat
	*member
	ports agent.Ports
	// floating is the address that it shares with others of its tier, if it does.
	floating string
}

func (d *deployment) serversIn(nodes []*member) []*server {
	in := make(map[*member]bool, len(nodes))
	for _, m := range nodes {
		in[m] = true
	}
	return slices.DeleteFunc(slices.Clone(d.servers), func(s *server) bool { return !in[s.member] })
}

// waves groups servers in the order in which they start: by stage, and in each tier the first before the others.
func waves(servers []*server) (all [][]*server) {
	rank := func(s *server) int { return 2*s.role.tier.Stage + min(s.index, 1) }
	for _, s := range slices.SortedStableFunc(slices.Values(servers), func(a, b *server) int { return rank(a) - rank(b) }) {
		if n := len(all); n == 0 || rank(all[n-1][0]) != rank(s) {
			all = append(all, nil)
		}
		all[len(all)-1] = append(all[len(all)-1], s)
	}
	return all
}

// serverCall is a call to a server that takes as long as its work does.
type serverCall func(context.Context, *server) error

// eachServer calls servers in parallel, each under a watchdog. It returns the first error, explained.
func (d *deployment) eachServer(ctx context.Context, servers []*server, doing string, do serverCall) error {
	members := make([]*member, len(servers))
	for i, s := range servers {
		members[i] = s.member
	}
	return each(ctx, members, doing, func(ctx context.Context, i int, _ *member) error {
		return d.watchdogOf(servers[i]).run(ctx, func(ctx context.Context) error { return do(ctx, servers[i]) })
	})
}

func (d *deployment) inWaves(ctx context.Context, servers []*server, doing string, do serverCall) error {
	for _, wave := range waves(servers) {
		if err := d.eachServer(ctx, wave, doing, do); err != nil {
			return err
		}
	}
	return nil
}

// endpoints returns where the server's services are reached, given the address of each port.
func (s *server) endpoints(address func(port int) string) (endpoints []workload.Endpoint) {
	for _, service := range slices.Sorted(maps.Keys(s.ports)) {
		endpoints = append(endpoints, workload.Endpoint{Role: s.role.Role, Node: s.spec.Name, Service: service, Address: address(s.ports[service])})
	}
	return endpoints
}

// entrances is where users reach it. Behind a later tier's address there can be any node.
func (s *server) entrances() []workload.Endpoint {
	address := s.node.Address
	if s.floating != "" {
		address = func(port int) string { return net.JoinHostPort(s.floating, strconv.Itoa(port)) }
	}
	endpoints := s.endpoints(address)
	for i := range endpoints {
		if s.role.tier.Stage > 0 {
			endpoints[i].Node = node.Site
		}
	}
	return endpoints
}

// peersOf returns the servers of earlier stages, as one reaches them.
func (d *deployment) peersOf(s *server) (peers []workload.Endpoint) {
	for _, other := range d.servers {
		if other.role.tier.Stage < s.role.tier.Stage && other.instance == s.instance && !other.dismissed.Load() {
			peers = append(peers, other.endpoints(func(port int) string { return platform.AddressFor(s.node, other.node, port) })...)
		}
	}
	return peers
}

func (d *deployment) serve(ctx context.Context, servers []*server, step record.StepPlan) error {
	for _, s := range servers {
		if !s.role.floats() {
			continue
		}
		if networked, ok := s.node.(platform.Networked); ok {
			s.floating = networked.SpareAddress(d.instances[s.instance].number - 1)
		}
		if s.floating == "" {
			return fmt.Errorf("the nodes of %s are to share an address, and this platform has none to give; that takes docker's bridge, without platform.addresses", s.role.Role)
		}
	}
	return d.inWaves(ctx, servers, "starting the application", func(ctx context.Context, s *server) error {
		in := d.instances[s.instance]
		place := workload.Place{
			Name: s.name, Index: s.index, Most: map[node.Role]int{}, CPUs: s.role.CPUs, Memory: s.role.Memory, Peers: d.peersOf(s), Floating: s.floating,
			Label: fmt.Sprintf("%s_%s_%d_%d", d.id, in.Workload, in.number, s.deployed), Secret: d.secret,
		}
		for _, other := range in.seats {
			place.Most[other.role.Role] = other.role.most
		}
		serving, err := s.agent.Serve(ctx, agent.Application{Instance: in.forAgent(), Role: s.role.Role, Place: place, Seed: in.seed, Profile: step.Profile})
		d.mu.Lock()
		defer d.mu.Unlock()
		s.ports = serving.Ports
		maps.Copy(d.versions, serving.Versions)
		return err
	})
}

// leads reports whether a server is the one that loads its instance's data, and audits it.
func (d *deployment) leads(s *server) bool {
	if !d.instances[s.instance].tiered() {
		return true
	}
	return s.role.tier.Leads && !slices.ContainsFunc(d.servers, func(other *server) bool {
		return other.instance == s.instance && other.role.Role == s.role.Role && other.index < s.index
	})
}

func (s *server) do(ctx context.Context, duty agent.Duty, step record.StepPlan) error {
	return s.agent.Prepare(ctx, agent.Preparation{Server: s.name, Step: step.Number, Load: step.Rules[s.instance].Load, Duty: duty})
}

// assign returns the call that gives a server a duty.
func assign(duty agent.Duty, step record.StepPlan) serverCall {
	return func(ctx context.Context, s *server) error { return s.do(ctx, duty, step) }
}

// prepare has servers get ready for a step, from the back to the front.
func (d *deployment) prepare(ctx context.Context, servers []*server, step record.StepPlan) error {
	replicas := slices.DeleteFunc(slices.Clone(servers), func(s *server) bool { return s.role.tier.Most < 2 || !s.role.tier.Leads })
	if err := d.eachServer(ctx, replicas, "ending the last step", assign(agent.Rest, step)); err != nil {
		return err
	}
	return d.inWaves(ctx, servers, "loading data", func(ctx context.Context, s *server) error {
		if s.role.tier.Leads && !d.leads(s) {
			return s.do(ctx, agent.Follow, step)
		}
		return s.do(ctx, "", step)
	})
}

// stop closes the servers of full stacks, even after ctx has ended, and keeps what their services leave.
// Those that only run a service go first and together, while what they count is still there.
func (d *deployment) stop(ctx context.Context, servers []*server) (all error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Minute)
	defer cancel()
	var leaders, others []*server
	for _, s := range servers {
		if s.role.tier.Leads {
			leaders = append(leaders, s)
		} else if s.role.tier.Programs != nil {
			others = append(others, s)
		}
	}
	for _, wave := range append([][]*server{others}, waves(leaders)...) {
		var stopping sync.WaitGroup
		for _, s := range wave {
			stopping.Go(func() {
				if s.silent.Load() || s.obituary(ctx) != "" {
					return
				}
				report, _ := s.agent.Stop(ctx, s.name) // a node that does not answer goes with all that it holds
				d.mu.Lock()
				defer d.mu.Unlock()
				for name, content := range report.Output.Files {
					d.files[[2]string{string(s.name), name}] = content
				}
				if report.Failure != "" {
					all = errors.Join(all, fmt.Errorf("%s could not remove what it made: %s", s.name, report.Failure))
				}
			})
		}
		stopping.Wait()
	}
	return all
}
