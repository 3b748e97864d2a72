package libvirt

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"strings"
	"time"

	rpc "github.com/digitalocean/go-libvirt"

	"tilemark/internal/node"
	"tilemark/internal/record"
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

// effective fills in the defaults.
func (m Migration) effective() Migration {
	m.Convergence = cmp.Or(m.Convergence, AutoConverge)
	m.MaxDowntime = cmp.Or(m.MaxDowntime, 300*time.Millisecond)
	if m.Convergence == PostCopy {
		m.Streams = cmp.Or(m.Streams, 1) // most QEMUs cannot do it with more
	}
	m.Streams = cmp.Or(m.Streams, 4)
	return m
}

// mirrorsWrites reports whether a guest's writes are to wait for the copy of its disk, which then cannot fall behind.
// libvirt offers that from 8.0, and QEMU is trusted with it beside I/O threads from 7.2.
func (m Migration) mirrorsWrites(conn *rpc.Libvirt) bool {
	// If these calls fail, so does the caller's next.
	libvirt, _ := conn.ConnectGetLibVersion()
	qemu, _ := conn.ConnectGetVersion()
	return m.Convergence != NoConvergence && libvirt >= 8_000_000 && qemu >= 7_002_000
}

// discloseMigration adds the settings to what is known of a host's system, where guests can move at all.
func (s Settings) discloseMigration(system *record.System) *record.System {
	if len(s.Hosts) < 2 && len(s.Datastores) < 2 {
		return system
	}
	m := s.Migration.effective()
	disclosed := *cmp.Or(system, &record.System{})
	facts := map[string]string{"migration: convergence": string(m.Convergence)}
	if len(s.Hosts) > 1 {
		facts["migration: streams"] = fmt.Sprint(m.Streams)
		facts["migration: max_downtime"] = m.MaxDowntime.String()
		facts["migration: addresses"] = cmp.Or(strings.Join(m.Addresses, ", "), "the hosts' own")
		facts["migration: bandwidth"] = "no limit"
		if m.Bandwidth > 0 {
			facts["migration: bandwidth"] = fmt.Sprintf("%d MiB/s", m.Bandwidth/node.MiB)
		}
	}
	maps.Copy(facts, disclosed.Facts)
	disclosed.Facts = facts
	return &disclosed
}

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
