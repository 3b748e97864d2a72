package service

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"syscall"

	"tilemark/internal/node"
	"tilemark/internal/support/child"
)

// Keepalived is the program that moves a FloatingIP between nodes.
var Keepalived = node.Program{Name: "keepalived", Packages: "keepalived", Privileges: node.OwnNetwork}

// FloatingIP is an address that several nodes share. The live node of the lowest rank holds it. Ranks count from 0.
type FloatingIP struct {
	Address netip.Addr
	Rank    int
}

// The router id is the last byte of the address, which keeps groups on one network apart.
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

// hold returns once the node holds the address, or stands by for it. The node gives it up if server ends.
func (f *FloatingIP) hold(ctx context.Context, s *Service, server *child.Process) error {
	if f == nil {
		return nil
	}
	nic, err := interfaceFor(f.Address)
	if err != nil {
		return err
	}
	last := f.Address.AsSlice()[f.Address.BitLen()/8-1]
	err = cmp.Or(
		s.detectVersion(ctx, Keepalived, "--version"),
		s.writeConfig("keepalived.conf", keepalivedConfig, nic, max(1, last), 200-f.Rank, f.Address))
	if err != nil {
		return err
	}
	ready := "Entering BACKUP STATE"
	if f.Rank == 0 {
		ready = "Entering MASTER STATE"
	}
	process, err := s.start(ctx, launch{program: Keepalived, root: true, ready: ready, args: []string{
		"--dont-fork", "--log-console", "--no-syslog", "--vrrp", "-f", s.path("keepalived.conf"),
		"--pid", s.path("keepalived.pid"), "--vrrp_pid", s.path("vrrp.pid"),
	}})
	if err == nil {
		go func() {
			<-server.Ended()
			_ = process.Signal(syscall.SIGTERM) // it may have been stopped first
		}()
	}
	return err
}

// interfaceFor names the interface on whose network an address lies.
func interfaceFor(address netip.Addr) (string, error) {
	nics, err := net.Interfaces()
	for _, nic := range nics {
		networks, _ := nic.Addrs() // an interface without addresses is not the one
		for _, network := range networks {
			if prefix, err := netip.ParsePrefix(network.String()); err == nil && prefix.Contains(address) {
				return nic.Name, nil
			}
		}
	}
	return "", cmp.Or(err, fmt.Errorf("the shared address %v is on none of this node's networks", address))
}
