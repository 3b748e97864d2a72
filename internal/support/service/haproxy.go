package service

import (
	"bytes"
	"cmp"
	"context"
	"net"

	"tilemark/internal/node"
	"tilemark/internal/support/child"
	"tilemark/internal/support/port"
)

// HAProxy is the load balancer's program.
var HAProxy = node.Program{Name: "haproxy", Packages: "haproxy", Privileges: node.SwitchUser}

// HAProxy passes TLS through, so a user stays with one web server for as long as its connection lasts.
const haproxyConfig = `global
  nbthread %d
  maxconn %d
defaults
  mode tcp
  retries 3
  option redispatch 1
  timeout connect 1s
  timeout client 15m
  timeout server 15m
listen site
  bind %s
  balance leastconn
  default-server check inter 500ms fall 3 rise 1
%slisten statistics
  bind 127.0.0.1:%s
  mode http
  stats uri /
`

// Balancer is a running HAProxy.
type Balancer struct {
	*Service
	process *child.Process
}

// StartBalancer starts HAProxy in front of the web servers at the given addresses.
// If float is not nil, the node also takes part in holding that address.
func StartBalancer(ctx context.Context, home Home, backends []string, float *FloatingIP) (*Balancer, error) {
	statusPort, err := port.Reserve()
	s, openErr := open(home, HAProxy)
	if err := cmp.Or(err, openErr); err != nil {
		return nil, err
	}
	b := &Balancer{Service: s}
	s.statistics = statusPage(statusPort, "/;csv")
	// A connection takes two descriptors, and up to two buffers of 16 KiB.
	connections := min(descriptors()/2-100, int(home.Memory/(8*node.KiB)))
	_, err = s.setUp(
		func() error { return s.detectVersion(ctx, HAProxy, "-v") },
		func() error {
			return s.writeConfig("haproxy.cfg", haproxyConfig, min(home.CPUs, 64), connections,
				net.JoinHostPort(home.Host, home.Port), lines("  server web-%d %s", backends), statusPort)
		},
		func() (err error) {
			b.process, err = s.start(ctx, launch{program: HAProxy, args: []string{"-db", "-f", "haproxy.cfg"}})
			return err
		},
		func() error { return float.hold(ctx, s, b.process) })
	return b, err
}

// AwaitBackends returns once HAProxy considers every web server to be up.
func (b *Balancer) AwaitBackends(ctx context.Context) error {
	ctx, cancel := child.Within(ctx, programTimeout)
	defer cancel()
	return b.process.Await(ctx, func() bool {
		table, err := b.statistics(ctx)
		return err == nil && !bytes.Contains(table, []byte(",DOWN")) && !bytes.Contains(table, []byte(",UP "))
	})
}
