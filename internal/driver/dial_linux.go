package driver

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

// deferPortChoice leaves the source port to connect, which can reuse ports that bind cannot.
func deferPortChoice(_, _ string, socket syscall.RawConn) error {
	var set error
	err := socket.Control(func(fd uintptr) {
		set = unix.SetsockoptInt(int(fd), unix.IPPROTO_IP, unix.IP_BIND_ADDRESS_NO_PORT, 1)
	})
	return errors.Join(err, set)
}
