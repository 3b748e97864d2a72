//go:build !linux

package driver

import (
	"net"
	"syscall"
	"time"
)

func wrap(conn net.Conn) (net.Conn, error) { return conn, nil }

// SetStallDeadline sets the deadline of writes.
func SetStallDeadline(conn net.Conn, deadline time.Time) error {
	return conn.SetWriteDeadline(deadline)
}

// StillOpen reports whether an idle connection can take a request. Only Linux can tell.
func StillOpen(net.Conn) bool { return true }

// Unacknowledged returns how many written bytes the server is known not to have acknowledged. Only Linux can tell.
func Unacknowledged(net.Conn) int { return 0 }

func deferPortChoice(string, string, syscall.RawConn) error { return nil }
