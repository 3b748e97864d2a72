package driver

import (
	"context"
	"net"
	"net/netip"
	"sync"
	"time"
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
	// A name is looked up once a minute, and not within the latency of every new connection.
	var known sync.Map
	return func(ctx context.Context, name string) (net.Conn, error) {
		address, dialer := name, plain
		if found, ok := known.Load(name); ok && time.Since(found.(lookup).at) < time.Minute {
			address = found.(lookup).address
		}
		target, err := netip.ParseAddrPort(address)
		named := err != nil
		if n > 0 && !named && HasOwnPorts(target) {
			dialer = own
		}
		conn, err := dialer.DialContext(ctx, "tcp", address)
		if err != nil {
			known.Delete(name)
			return nil, err
		}
		if named {
			known.Store(name, lookup{conn.RemoteAddr().String(), time.Now()})
		}
		return wrap(conn)
	}
}

// lookup is the address at which a name was last reached.
type lookup struct {
	address string
	at      time.Time
}
