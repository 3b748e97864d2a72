package telemetry

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// pread reads from the start.
// These files never block, and telling Go's scheduler of the call would wake another thread.
func pread(fd int, buffer []byte) (int, error) {
	n, _, errno := unix.RawSyscall6(unix.SYS_PREAD64, uintptr(fd),
		uintptr(unsafe.Pointer(&buffer[0])), //nolint:gosec // as package unix does it
		uintptr(len(buffer)), 0, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}
