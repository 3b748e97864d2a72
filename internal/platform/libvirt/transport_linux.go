package libvirt

import (
	"errors"
	"net"
	"time"

	"golang.org/x/sys/unix"
)

// limitRetransmission ends a connection whose data goes unacknowledged, which keepalive probes do not cover.
func limitRetransmission(tcp *net.TCPConn, limit time.Duration) error {
	raw, err := tcp.SyscallConn()
	if err != nil {
		return err
	}
	var refused error
	err = raw.Control(func(fd uintptr) {
		refused = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(limit.Milliseconds()))
	})
	return errors.Join(err, refused)
}
