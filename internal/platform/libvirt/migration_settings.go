package libvirt

import (
	"net/netip"
	"regexp"
	"time"

	"tilemark/internal/node"
	"tilemark/internal/study"
)

// Migration is the "platform.migration" section of a study.
type Migration struct {
	// Addresses are where each host takes in a migration's data, in the order of the hosts.
	Addresses []string `study:"addresses"`
	// Convergence is what ends the migration of a guest that changes its memory faster than it is sent.
	Convergence Convergence `study:"convergence,oneof=auto-converge|post-copy|none"`
	// Streams is how many connections carry a guest's memory.
	Streams int `study:"streams,min=1,max=255"`
	// MaxDowntime is the pause that QEMU aims to stay under.
	MaxDowntime time.Duration `study:"max_downtime,min=1ms,max=30min"`
	// Bandwidth is the most that one migration sends in a second, or 0 for no limit.
	Bandwidth node.Bytes `study:"bandwidth,min=1MiB"`
}

// Convergence is a way to make a migration end.
type Convergence string

// The ways.
const (
	AutoConverge  Convergence = "auto-converge"
	PostCopy      Convergence = "post-copy"
	NoConvergence Convergence = "none"
)

var hostName = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?$`)

// check is given the "platform" section.
func (m Migration) check(section study.Section) {
	addresses := section.Key("migration").Key("addresses")
	hosts := max(1, section.Key("hosts").Len())
	if len(m.Addresses) > 0 && len(m.Addresses) != hosts {
		addresses.Faultf("platform.migration.addresses has %d and platform.hosts has %d; "+
			"give one address for each host, in the same order", len(m.Addresses), hosts)
	}
	for i, address := range m.Addresses {
		_, err := netip.ParseAddr(address)
		if err != nil && !hostName.MatchString(address) {
			addresses.Index(i).Faultf("%q in platform.migration.addresses must be an IP address or a host name, "+
				"without a port", address)
		}
	}
}
