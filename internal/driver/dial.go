package driver

import (
	"context"
	"net"
	"net/netip"
)

// Dial opens a TCP connection to HOST:PORT. Tests put an in-memory network behind it.
type Dial func(ctx context.Context, address string) (net.Conn, error)

// HasOwnPorts reports whether each driver has its own range of ports towards a target.
func HasOwnPorts(target netip.AddrPort) bool {
	return target.Addr().Is4() && target.Addr().IsLoopback()
}

// Dialer returns the Dial of the nth driver. Towards IPv4 loopback each driver
// after the first has a source address of its own, and so its own range of ports.
func Dialer(n int) Dial {
	plain := &net.Dialer{KeepAlive: -1}
	own := &net.Dialer{
		KeepAlive: -1,
		LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, byte((n+1)>>8), byte(n+1))},
		Control:   deferPortChoice,
	}
	return func(ctx context.Context, address string) (net.Conn, error) {
		dialer := plain
		if target, err := netip.ParseAddrPort(address); n > 0 && err == nil && HasOwnPorts(target) {
			dialer = own
		}
		conn, err := dialer.DialContext(ctx, "tcp", address)
		if err != nil {
			return nil, err
		}
		return wrap(conn)
	}
}
