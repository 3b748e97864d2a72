// Package docker is the platform of one or more Docker engines. Each node is a container with its data on a volume.
package docker

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/moby/moby/client"

	"tilemark/internal/platform"
	"tilemark/internal/platform/payload"
	"tilemark/internal/study"
	"tilemark/internal/support/textfile"
)

// Network is how containers are connected.
type Network string

// The networks.
const (
	Bridge Network = "bridge"
	Host   Network = "host"
)

// Settings is the "platform" section of a study.
type Settings struct {
	// Hosts are as DOCKER_HOST takes them, and Addresses where load reaches each, if not at the containers' own.
	Hosts     []string `study:"hosts"`
	Addresses []string `study:"addresses"`
	Network   Network  `study:"network,oneof=bridge|host"`
	// Pin keeps each container to as many CPUs as it may use.
	Pin bool `study:"pin"`
	// Image is one that the engines have, to which the agent is added.
	Image string `study:"image"`
	// Mounts are folders of the hosts, which every container sees at the same paths.
	Mounts []string `study:"mounts"`
	// Inside is a platform on which each container gets a node of its own to run in.
	Inside study.Section `study:"inside"`
	// Appliances give file systems as tar archives, for nodes that need other programs and have no Image.
	Appliances platform.Appliances

	// ambiguous is why the engine that Hosts defaults to may not be the one that the user means.
	ambiguous error
}

// Kind returns the kind "docker". Its containers can also run inside the nodes of the outer kinds, which must
// have the capability CreateEngine. The engines in those nodes get their identities from keys.
func Kind(appliances platform.Appliances, keys Keys, outer ...platform.Kind) platform.Kind {
	open := func(section study.Section, nodes []study.NodeSettings) platform.Platform {
		s := Settings{Network: Bridge, Appliances: appliances}
		section.Decode(&s)
		if s.Inside.Exists() {
			return openInside(section, s, nodes, keys, outer)
		}
		for i, host := range s.Hosts {
			if err := checkHost(host); err != nil {
				section.Key("hosts").Index(i).Faultf("%v", err)
			}
		}
		for i, folder := range s.Mounts {
			if !strings.HasPrefix(folder, "/") {
				at := section.Key("mounts").Index(i)
				at.Faultf("the mount %q is a folder on the hosts, and must start with a slash", folder)
			}
		}
		if len(s.Hosts) == 0 {
			s.Hosts = []string{cmp.Or(os.Getenv(client.EnvOverrideHost), client.DefaultDockerHost)}
			s.ambiguous = checkContext(s.Hosts[0])
		}
		platform.CheckHosts(section.Key("hosts"), s.Hosts, nodes)
		platform.CheckAddresses(section.Key("addresses"), s.Addresses, len(s.Hosts))
		for _, n := range nodes {
			if at := n.At.Key("datastore"); n.Datastore != "" {
				at.Faultf("%s cannot be honoured: a container's volume is wherever its engine keeps them", at)
			}
		}
		s.Pin = s.Pin || platform.Reserving(nodes)
		return New(s, payload.Own, nil)
	}
	return platform.Kind{Name: "docker", Open: open}
}

func checkHost(host string) error {
	if u, err := url.Parse(host); err != nil || u.Scheme != "unix" && u.Scheme != "tcp" {
		return fmt.Errorf("the engine %q must be unix:///PATH or tcp://NAME:PORT; "+
			"to reach one over ssh, forward its socket with ssh -L, and set platform.addresses", host)
	}
	return nil
}

// checkCertificates holds the TLS files that Docker's client will read to their limit.
func checkCertificates() error {
	dir := os.Getenv(client.EnvOverrideCertPath)
	if dir == "" {
		return nil
	}
	for _, name := range []string{"ca.pem", "cert.pem", "key.pem"} {
		if err := textfile.CheckFile(filepath.Join(dir, name), textfile.Credentials); err != nil {
			return err
		}
	}
	return nil
}

// New returns the platform. It connects when it is first used.
func New(s Settings, program payload.Source, gate platform.FaultInjector) platform.Platform {
	certificates, tooLarge := client.WithTLSClientConfigFromEnv(), checkCertificates()
	if tooLarge != nil {
		certificates = client.WithTLSClientConfig("", "", "")
	}
	hosts := make([]platform.Host, len(s.Hosts))
	for i, host := range s.Hosts {
		e := newEngine(s, program, gate, certificates, client.WithHost(host))
		if u, err := url.Parse(host); err == nil && u.Scheme == "tcp" {
			e.address = u.Hostname()
		}
		if i < len(s.Addresses) {
			e.address = s.Addresses[i]
		}
		e.unusable = cmp.Or(s.ambiguous, checkHost(host), tooLarge, e.unusable)
		hosts[i] = platform.Host{Name: host, Platform: e}
	}
	return platform.Join(hosts)
}
