// Package ssh is the platform of any Linux machines that the system's ssh can log in to.
// It copies this program to each, which there offers that machine's own platform over the connection.
package ssh

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"unicode"

	"tilemark/internal/platform"
	"tilemark/internal/platform/payload"
	"tilemark/internal/study"
)

// Settings is the "platform" section of a study.
type Settings struct {
	// Hosts are as ssh takes them, and Addresses where load reaches each, if not at its ssh host name.
	Hosts     []string `study:"hosts,required"`
	Addresses []string `study:"addresses"`
	// Config is a file to use in place of the user's ssh configuration.
	Config string `study:"ssh_config"`
	// Datastores are folders on every host. The default is its platform.ScratchFolder.
	Datastores []string `study:"datastores"`
	// Ports is the range on which applications listen, such as "20000-22999". The default is any that are free.
	Ports string `study:"ports"`

	ports PortRange
}

// Kind returns the kind "ssh".
func Kind() platform.Kind { return platform.Kind{Name: "ssh", Open: open} }

func open(section study.Section, nodes []study.NodeSettings) platform.Platform {
	var s Settings
	section.Decode(&s)
	platform.CheckAddresses(section.Key("addresses"), s.Addresses, len(s.Hosts))
	s.check(section, nodes)
	s.ports = parsePorts(section.Key("ports"), s.Ports)
	return New(s, "nodes", payload.Own, nil)
}

// ForDrivers returns the machines of a study's "drivers" section.
func ForDrivers(drivers study.Drivers) platform.Platform {
	s := Settings{Hosts: drivers.Hosts}
	s.check(drivers.At, nil)
	return New(s, "drivers", payload.Own, nil)
}

// check also resolves the name of the configuration file.
func (s *Settings) check(section study.Section, nodes []study.NodeSettings) {
	s.Config, _ = section.Key("ssh_config").Path()
	platform.CheckHosts(section.Key("hosts"), s.Hosts, nodes)
	for i, host := range s.Hosts {
		if host == "" || strings.HasPrefix(host, "-") || strings.ContainsFunc(host, unicode.IsSpace) {
			section.Key("hosts").Index(i).Faultf("%q is no host; write NAME, USER@NAME or ssh://USER@NAME:PORT, "+
				"and put options in the ssh configuration", host)
		}
	}
	for i, folder := range s.Datastores {
		if !strings.HasPrefix(folder, "/") {
			at := section.Key("datastores").Index(i)
			at.Faultf("the datastore %q is a folder on the hosts, and must start with a slash", folder)
		}
	}
	platform.CheckDatastores(section.Key("datastores"), s.Datastores, nodes)
}

// New returns the platform, which connects when it is first used. The purpose keeps its runs apart from those of
// another platform on the same machines.
func New(s Settings, purpose string, program payload.Source, gate platform.FaultInjector) platform.Platform {
	hosts := make([]platform.Host, len(s.Hosts))
	for i, name := range s.Hosts {
		sum := sha256.Sum256([]byte(purpose + " " + name))
		m := &machine{
			login: login{host: name, config: s.Config, program: program}, gate: gate,
			datastores: s.Datastores, ports: s.ports, tag: fmt.Sprintf("on%x", sum[:3]),
		}
		if i < len(s.Addresses) {
			m.address = s.Addresses[i]
		}
		hosts[i] = platform.Host{Name: name, Platform: m}
	}
	return platform.Join(hosts)
}
