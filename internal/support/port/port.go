// Package port chooses TCP ports for other programs, and keeps each free until its program has bound it.
package port

import (
	"context"
	"errors"
	"net"
	"time"
)

// held is how long a port is kept. It is long enough for a server to start in an emulated guest.
const held = 10 * time.Minute

// Reserve returns a free port on loopback.
func Reserve() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	_, port, err := HandOver(listener)
	return port, err
}

// HandOver closes a listener, and returns its address for another program to listen on.
//
// The kernel would at once offer the port to the next socket that asks for any, so a connection to it is left open.
// That does not hinder a server that sets SO_REUSEADDR, as all do that want to be restarted.
func HandOver(listener net.Listener) (host, port string, err error) {
	defer func() { err = errors.Join(err, listener.Close()) }()
	host, port, err = net.SplitHostPort(listener.Addr().String())
	if err != nil {
		return "", "", err
	}
	if host == "::" {
		host = "0.0.0.0" // as Go names all addresses, even where there is no IPv6
	}
	return host, port, hold(listener, net.JoinHostPort(host, port))
}

func hold(listener net.Listener, address string) error {
	dialer := net.Dialer{Timeout: time.Minute, KeepAlive: -1}
	client, err := dialer.DialContext(context.Background(), "tcp", address)
	if err != nil {
		return err
	}
	server, err := listener.Accept()
	if err != nil {
		return errors.Join(err, client.Close())
	}
	time.AfterFunc(held, func() {
		client.Close()
		server.Close()
	})
	return nil
}
