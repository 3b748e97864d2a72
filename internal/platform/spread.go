package platform

import (
	"cmp"
	"net"
	"slices"
	"strings"
	"sync"

	"tilemark/internal/node"
	"tilemark/internal/study"
)

// Spread deals nodes evenly among hosts. A node keeps the host that it was first dealt,
// so that a check of the room and the creation that follows agree.
type Spread struct {
	hosts []string

	mu     sync.Mutex
	dealt  map[node.Name]int
	counts []int
	byRole map[node.Role][]int
}

// NewSpread returns a Spread over the hosts, as a study names them.
func NewSpread(hosts []string) *Spread {
	return &Spread{
		hosts:  hosts,
		dealt:  map[node.Name]int{},
		counts: make([]int, len(hosts)),
		byRole: map[node.Role][]int{},
	}
}

// Of returns the index of a node's host. That is the host that the node names, or else the one with the fewest
// nodes. Among equals it is the one with the fewest nodes of the same role.
func (s *Spread) Of(spec node.Spec) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if host, dealt := s.dealt[spec.Name]; dealt {
		return host
	}
	if s.byRole[spec.Role] == nil {
		s.byRole[spec.Role] = make([]int, len(s.hosts))
	}
	alike, host := s.byRole[spec.Role], slices.Index(s.hosts, spec.Host)
	if host < 0 {
		host = 0
		for i := range s.hosts {
			if cmp.Or(s.counts[i]-s.counts[host], alike[i]-alike[host]) < 0 {
				host = i
			}
		}
	}
	s.dealt[spec.Name] = host
	s.counts[host]++
	alike[host]++
	return host
}

// Demands returns each host's part, by its name.
func (s *Spread) Demands(demands []node.Demand) map[string][]node.Demand {
	parts := map[string][]node.Demand{}
	for _, demand := range demands {
		host := s.hosts[s.Of(demand.Spec)]
		parts[host] = append(parts[host], demand)
	}
	return parts
}

// CheckHosts reports a host that is listed twice, and nodes that name one that is not listed.
func CheckHosts(listed study.Section, hosts []string, nodes []study.NodeSettings) {
	checkListedOnce(listed, "host", hosts)
	for _, n := range nodes {
		if n.Host != "" && !slices.Contains(hosts, n.Host) {
			hint := study.Suggest(n.Host, hosts)
			n.At.Key("host").Faultf("the host %q is not listed under %s%s", n.Host, listed, hint)
		}
	}
}

// CheckDatastores reports a datastore that is listed twice, and nodes that name one that is not listed.
func CheckDatastores(listed study.Section, datastores []string, nodes []study.NodeSettings) {
	checkListedOnce(listed, "datastore", datastores)
	for _, n := range nodes {
		if n.Datastore != "" && !slices.Contains(datastores, n.Datastore) {
			n.At.Key("datastore").Faultf("datastore %q is not listed under %s", n.Datastore, listed)
		}
	}
}

func checkListedOnce(listed study.Section, what string, names []string) {
	for i, name := range names {
		if slices.Index(names, name) < i {
			listed.Index(i).Faultf("the %s %q is listed twice", what, name)
		}
	}
}

// CheckAddresses reports addresses that are not one bare name or IP address for each host. There may be none.
func CheckAddresses(listed study.Section, addresses []string, hosts int) {
	if len(addresses) > 0 && len(addresses) != hosts {
		listed.Faultf("%s has %d items for %d hosts; give one for each, in their order", listed, len(addresses), hosts)
	}
	for i, address := range addresses {
		if net.ParseIP(address) == nil && (address == "" || strings.ContainsAny(address, ":/@ ")) {
			listed.Index(i).Faultf("%q must be a host name or an IP address, without a port", address)
		}
	}
}
