// Package http drives a user's own HTTP service. It has no application, and so no nodes and no audit.
package http

import (
	"errors"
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
	return workload.Kind{Name: "http", New: func() workload.Definition { return new(service) }}
}

// service is a user's service, and what is to be asked of it.
type service struct{ script.Script }

// Describe implements workload.Workload.
func (s *service) Describe() workload.Description {
	span := workload.Range{Start: 100, Lowest: 1}
	axes, narrowedBy := map[record.Axis]workload.Range{record.Users: span, record.Rate: span}, ""
	if s.RowPerUser { // a few users carry a rate, so it would use only a few rows
		delete(axes, record.Rate)
		narrowedBy = "row_per: user"
	} else if s.Connections > 0 { // each user has a connection of its own
		delete(axes, record.Users)
		narrowedBy = "connections"
	}
	pace := "think " + s.Wait.String()
	if s.Pace == driver.Cycle {
		pace = "cycle " + s.Wait.String()
	}
	return workload.Description{
		Version: version, Settings: pace, Paths: true, Axes: axes, NarrowedBy: narrowedBy,
		Elsewhere: !onThisMachine(s.Address), UserService: true,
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
func (s *service) Rules(load record.Load) record.Rules {
	perSecond := load.Rate
	if s.Pace == driver.Cycle {
		perSecond += float64(load.Users) / s.Wait.Seconds()
	}
	var weights float64
	for _, op := range s.Operations {
		weights += op.Weight
	}
	rules := record.Rules{Timeout: s.Timeout, Literal: true}
	if s.Pace == driver.Think && load.Rate == 0 {
		rules.Think = &s.Wait
	}
	for _, op := range s.Operations {
		share := op.Weight / weights
		rules.Operations = append(rules.Operations, record.OperationRule{
			Name: op.Name, Class: record.Foreground, Limits: op.Limits, Share: share, Expected: share * perSecond,
			Required: s.Journey || len(op.Limits) > 0,
		})
		// Where limits let over 1% of the replies be slow, those can take every connection with no limit missed.
		unbounded := !slices.ContainsFunc(op.Limits, func(l record.Limit) bool { return l.Percentile >= 99 })
		rules.FewConnections = rules.FewConnections || unbounded && load.Rate > 0 && s.Connections == 0
	}
	return rules
}

// connections returns the most that a load can have open at once. For a rate it
// is enough for every reply to take until its timeout. Where that is very many,
// it is enough for every reply to miss the longest limit, so that it never causes a miss.
func (s *service) connections(load record.Load) int {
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
func (s *service) Needs(load record.Load, _ record.Profile, _ time.Duration) workload.Needs {
	n, each := s.connections(load), 20*node.KiB
	if s.TLS != nil {
		each = 100 * node.KiB
	}
	needs := workload.Needs{Drivers: node.Needs{Descriptors: n, Memory: node.Bytes(n) * each}, Groups: n, Ports: n}
	needs.Peak = load.Axis() == record.Rate
	if target, err := netip.ParseAddrPort(s.Address); err == nil && driver.HasOwnPorts(target) {
		needs.Ports = 0
	}
	return needs
}

// Populate implements workload.Workload.
func (s *service) Populate(target workload.Target) (driver.Population, error) {
	return users.NewPopulation(&s.Script, driver.NewBalancer(s.Address, target.Dial, target.Lookup), s.connections)
}

// Serve implements workload.Workload.
func (s *service) Serve(workload.Site) (workload.Server, error) {
	return nil, errors.New("the http workload has no application of its own")
}
