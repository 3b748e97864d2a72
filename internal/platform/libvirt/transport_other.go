//go:build !linux

package libvirt

import (
	"net"
	"time"
)

// limitRetransmission keeps the system's own limit.
func limitRetransmission(*net.TCPConn, time.Duration) error { return nil }
