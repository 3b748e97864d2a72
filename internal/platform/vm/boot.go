package vm

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"time"

	"tilemark/internal/platform"
)

// dialTimeout is how long one try to reach a booting guest may take.
const dialTimeout = 2 * time.Second

// Boot is how a hypervisor's guests are waited for.
type Boot struct {
	// Timeout covers all from the end of Start until the agent listens.
	Timeout time.Duration
	// Poll calls done until it says so or fails, or ctx ends, as often as suits the hypervisor's API.
	Poll func(ctx context.Context, done func() (bool, error)) error
	// Loader is nil for a guest that has its agent when it starts.
	Loader *Loader
}

// Loader is the program in a guest that receives the agent over the network.
type Loader struct {
	// Port is below platform.FirstPort.
	Port int
	// Ready reports whether a connection has reached the loader. If it has not, another is tried.
	Ready func(net.Conn) bool
	// Send sends the agent, and closes the connection.
	Send func(context.Context, net.Conn) error
}

// boot waits until the guest has an address, and its agent listens there.
func (g *Guest) boot(ctx context.Context) error {
	w := bootWait{Boot: g.machine.Boot(), guest: g, began: time.Now()}
	booting, cancel := context.WithTimeout(ctx, w.Timeout)
	defer cancel()
	err := w.awaitAgent(booting)
	switch {
	case err == nil || ctx.Err() != nil || booting.Err() == nil:
		return cmp.Or(ctx.Err(), err)
	case g.IP == "":
		return fmt.Errorf("the guest did not boot within %v: it told no address; its console may show why", w.Timeout)
	}
	first := platform.FirstPort
	if w.Loader != nil {
		first = w.Loader.Port
	}
	return fmt.Errorf("the guest did not answer at %s within %v; its ports %d to %d must be reachable from here",
		g.IP, w.Timeout, first, platform.FirstPort+platform.Ports-1)
}

// bootWait is one boot of a guest.
type bootWait struct {
	Boot
	guest *Guest
	began time.Time
}

func (w bootWait) awaitAgent(ctx context.Context) error {
	if loader := w.Loader; loader != nil {
		conn, err := w.awaitPort(ctx, loader.Port, loader.Ready)
		if err != nil {
			return err
		}
		if err := loader.Send(ctx, conn); err != nil {
			return fmt.Errorf("sending it the agent: %w", err)
		}
	}
	conn, err := w.awaitPort(ctx, platform.FirstPort, func(net.Conn) bool { return true })
	if err != nil {
		return err
	}
	return conn.Close()
}

// awaitPort returns the first connection to a port of the guest that is ready. It fails as soon as the guest ends.
func (w bootWait) awaitPort(ctx context.Context, port int, ready func(net.Conn) bool) (conn net.Conn, err error) {
	g := w.guest
	err = w.Poll(ctx, func() (bool, error) {
		state, ip, err := g.machine.Probe(ctx, time.Since(w.began))
		if err != nil {
			return false, err
		}
		if !state.Running {
			return false, g.Addresses.Ended(state)
		}
		g.IP = cmp.Or(g.IP, ip)
		if g.IP != "" {
			conn = tryPort(ctx, g.Address(port), ready)
		}
		return conn != nil, nil
	})
	return conn, err
}

// tryPort returns a connection that is ready, or nil.
func tryPort(ctx context.Context, address string, ready func(net.Conn) bool) net.Conn {
	dialer := net.Dialer{Timeout: dialTimeout}
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil // it is refused until the port opens
	}
	if !ready(conn) {
		conn.Close()
		return nil
	}
	return conn
}
