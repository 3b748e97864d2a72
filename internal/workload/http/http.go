// Package http drives a user's own HTTP service. It has no application, and so no nodes and no audit.
package http

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"tilemark/internal/driver"
	"tilemark/internal/node"
	"tilemark/internal/record"
	"tilemark/internal/workload"
	"tilemark/internal/workload/http/script"
	"tilemark/internal/workload/http/users"
)

const version = 1

// Kind returns the workload "http".
func Kind() workload.Kind {
	return workload.Kind{Name: "http", New: func() workload.Definition { return new(Service) }}
}

// Service is a user's service, and what is to be asked of it.
type Service struct{ script.Script }

// Describe implements workload.Workload.
func (s *Service) Describe() workload.Description {
	span := workload.Range{Start: 100, Lowest: 1}
	axes, narrowedBy := map[record.Axis]workload.Range{record.Users: span, record.Rate: span}, ""
	if s.RowPerUser { // a few users carry a rate, so it would use only a few rows
		delete(axes, record.Rate)
		narrowedBy = "row_per: user"
	} else if s.Connections > 0 { // each user has a connection of its own
		delete(axes, record.Users)
		narrowedBy = "connections"
	}
	return workload.Description{
		Version: version, Settings: s.describePace(), Paths: true, Axes: axes, NarrowedBy: narrowedBy,
		Elsewhere: !onThisMachine(s.Origins[0].Address), UserService: true,
	}
}

// describePace reads like "cycle 1s" or "think 1s to 3s".
func (s *Service) describePace() string {
	measured := s.Operations[s.Setup:]
	differs := func(op script.Operation) bool { return op.Pause != measured[0].Pause }
	switch {
	case s.Pace == driver.Cycle:
		return "cycle " + s.MeanPause().String()
	case len(measured) == 0 || slices.ContainsFunc(measured, differs):
		return fmt.Sprintf("think %v on average", s.MeanPause().Round(time.Millisecond))
	default:
		return "think " + measured[0].Pause.String()
	}
}

// onThisMachine reports whether an address, as it is written, is this machine's. It looks up no name.
func onThisMachine(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	ip := net.ParseIP(host)
	host = strings.ToLower(host)
	if host == "localhost" || strings.HasSuffix(host, ".localhost") || ip.IsLoopback() || ip.IsUnspecified() {
		return true
	}
	own, _ := net.InterfaceAddrs() // if they cannot be listed, none is known to be ours
	return slices.ContainsFunc(own, func(a net.Addr) bool {
		network, ok := a.(*net.IPNet)
		return ok && network.IP.Equal(ip)
	})
}

// Rules implements workload.Workload. The shares are the driver's own choice, so they are reported and not tested.
func (s *Service) Rules(load record.Load) record.Rules {
	perSecond := load.Rate
	if s.Pace == driver.Cycle {
		perSecond += float64(load.Users) / s.MeanPause().Seconds()
	}
	var weights float64
	for _, op := range s.Operations {
		weights += op.Weight
	}
	rules := record.Rules{Timeout: s.Timeout, Literal: true, ErrorBudget: s.ErrorBudget}
	if s.Pace == driver.Think && load.Rate == 0 {
		rules.Think = new(s.MeanPause())
	}
	for i, op := range s.Operations {
		share := op.Weight / weights
		rules.Operations = append(rules.Operations, record.OperationRule{
			Name: op.Name, Class: record.Foreground, Limits: op.Limits, Share: share, Expected: share * perSecond,
			Required: s.Journey && i >= s.Setup || len(op.Limits) > 0,
		})
		// Where limits let over 1% of the replies be slow, those can take every connection with no limit missed.
		unbounded := i >= s.Setup &&
			!slices.ContainsFunc(op.Limits, func(l record.Limit) bool { return l.Percentile >= 99 })
		rules.FewConnections = rules.FewConnections || unbounded && load.Rate > 0 && s.Connections == 0
	}
	return rules
}

// connections returns the most that a load can have open at once. For a rate it
// is enough for every reply to take until its timeout. Where that is very many,
// it is enough for every reply to miss the longest limit, so that it never causes a miss.
func (s *Service) connections(load record.Load) int {
	const few, many = 32, 10_000
	if load.Axis() == record.Users {
		return load.Users
	}
	if s.Connections > 0 {
		return s.Connections
	}
	var longest time.Duration
	for _, op := range s.Operations {
		for _, limit := range op.Limits {
			longest = max(longest, limit.Within)
		}
	}
	enough := min(load.Rate*s.Timeout.Seconds()+1, max(many, load.Rate*longest.Seconds()*11/10))
	return max(few, int(math.Ceil(enough))) // even a low rate needs one for each of a name's addresses
}

// Needs implements workload.Workload.
func (s *Service) Needs(load record.Load, _ record.Profile, _ time.Duration) workload.Needs {
	n := s.connections(load)
	needs := workload.Needs{Groups: n, Peak: load.Axis() == record.Rate, Login: users.LongestSetup(&s.Script)}
	for _, origin := range s.Origins {
		each := 20 * node.KiB
		if origin.TLS != nil {
			each = 100 * node.KiB
		}
		needs.Drivers = needs.Drivers.Plus(node.Needs{Descriptors: n, Memory: node.Bytes(n) * each})
		if target, err := netip.ParseAddrPort(s.dialled(origin)); err != nil || !driver.HasOwnPorts(target) {
			needs.Ports += n
		}
	}
	return needs
}

// dialled returns the address to which users connect for an origin.
func (s *Service) dialled(origin script.Origin) string {
	if s.Proxy != nil {
		return s.Proxy.Address
	}
	return origin.Address
}

// Populate implements workload.Workload.
func (s *Service) Populate(target workload.Target) (driver.Population, error) {
	return s.population(target)
}

// Try implements workload.Tryer.
func (s *Service) Try(ctx context.Context, target workload.Target) ([]workload.Tried, error) {
	population, err := s.population(target)
	if err != nil {
		return nil, err
	}
	return population.Try(ctx), nil
}

// population returns the users. If there are nodes that serve the workload's own origin, they go there.
func (s *Service) population(target workload.Target) (*users.Population, error) {
	var routes []users.Route
	for _, origin := range s.Origins {
		balancer := driver.NewBalancer(target.Dial, target.Lookup, s.dialled(origin))
		routes = append(routes, users.Route{Balancer: balancer, Proxy: s.Proxy})
	}
	if servers := workload.Addresses(target.Endpoints, workload.HTTP); servers != nil {
		routes[0] = users.Route{Balancer: driver.NewBalancer(target.Dial, target.Lookup, servers...)}
	}
	return users.NewPopulation(&s.Script, routes, s.connections)
}

// Serve implements workload.Workload.
func (s *Service) Serve(workload.Site) (workload.Server, error) {
	return nil, errors.New("the http workload has no application of its own")
}
