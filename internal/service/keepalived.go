package service

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"syscall"

	"tilemark/internal/child"
	"tilemark/internal/node"
)

// Keepalived is its server.
var Keepalived = node.Program{Name: "keepalived", Packages: "keepalived", Privileges: node.OwnNetwork}

// Float is an address that several nodes share. The living one of the lowest rank holds it, and ranks count from 0.
type Float struct {
	Address netip.Addr
	Rank    int
}

// The last byte of the address keeps groups on one network apart.
const keepalivedConfig = `global_defs {
  vrrp_version 3
}
vrrp_instance site {
  interface %s
  virtual_router_id %d
  priority %d
  advert_int 0.5
  virtual_ipaddress {
    %s
  }
}
`

// hold returns once the node holds the address, or stands by for it. It lets go if the server that it is for ends.
func (f *Float) hold(ctx context.Context, s *Service, server *child.Process) error {
	if f == nil {
		return nil
	}
	card, err := cardFor(f.Address)
	if err != nil {
		return err
	}
	last := f.Address.AsSlice()[f.Address.BitLen()/8-1]
	if err := cmp.Or(s.identify(ctx, Keepalived, "--version"), s.configure("keepalived.conf", keepalivedConfig, card, max(1, last), 200-f.Rank, f.Address)); err != nil {
		return err
	}
	ready := "Entering BACKUP STATE"
	if f.Rank == 0 {
		ready = "Entering MASTER STATE"
	}
	process, err := s.start(ctx, launch{program: Keepalived, root: true, ready: ready, args: []string{
		"--dont-fork", "--log-console", "--no-syslog", "--vrrp", "-f", s.path("keepalived.conf"), "--pid", s.path("keepalived.pid"), "--vrrp_pid", s.path("vrrp.pid"),
	}})
	if err == nil {
		go func() {
			<-server.Ended()
			_ = process.Signal(syscall.SIGTERM) // it may have been stopped first
		}()
	}
	return err
}

// cardFor names the interface on whose network an address lies.
func cardFor(address netip.Addr) (string, error) {
	cards, err := net.Interfaces()
	for _, card := range cards {
		networks, _ := card.Addrs() // a card without any is not the one
		for _, network := range networks {
			if prefix, err := netip.ParsePrefix(network.String()); err == nil && prefix.Contains(address) {
				return card.Name, nil
			}
		}
	}
	return "", cmp.Or(err, fmt.Errorf("the shared address %v is on none of this node's networks", address))
}
