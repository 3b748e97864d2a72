//go:build !linux

package driver

import (
	"net"
	"syscall"
)

func wrap(conn net.Conn) (net.Conn, error) { return conn, nil }

// StillOpen reports whether an idle connection can take a request. Only Linux can tell.
func StillOpen(net.Conn) bool { return true }

// Undelivered reports whether the server has yet to acknowledge some of what was written. Only Linux can tell.
func Undelivered(net.Conn) bool { return false }

func deferPortChoice(string, string, syscall.RawConn) error { return nil }
