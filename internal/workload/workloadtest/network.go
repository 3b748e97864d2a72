// Package workloadtest runs a workload's real application, users and judging
// in one process, over a network in memory. Inside a testing/synctest bubble,
// minutes of load then take seconds, and timing is exact.
package workloadtest

import (
	"context"
	"net"
	"sync"
)

// Network is a net.Listener that is reached through its own Dial.
type Network struct {
	incoming  chan net.Conn
	closed    chan struct{}
	closeOnce sync.Once
}

// NewNetwork returns a network that listens.
func NewNetwork() *Network {
	return &Network{incoming: make(chan net.Conn), closed: make(chan struct{})}
}

// Dial is a driver.Dial. Every address leads to the listener.
func (n *Network) Dial(ctx context.Context, _ string) (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case n.incoming <- far:
		return near, nil
	case <-n.closed:
		return nil, &net.OpError{Op: "dial", Err: net.ErrClosed}
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Accept implements net.Listener.
func (n *Network) Accept() (net.Conn, error) {
	select {
	case conn := <-n.incoming:
		return conn, nil
	case <-n.closed:
		return nil, net.ErrClosed
	}
}

// Close implements net.Listener.
func (n *Network) Close() error {
	n.closeOnce.Do(func() { close(n.closed) })
	return nil
}

// Addr implements net.Listener.
func (n *Network) Addr() net.Addr { return &net.TCPAddr{} }
