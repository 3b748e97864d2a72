//go:build !linux

package driver

import (
	"net"
	"syscall"
)

func wrap(conn net.Conn) (net.Conn, error) { return conn, nil }

func deferPortChoice(string, string, syscall.RawConn) error { return nil }
