package rawdisk

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// QEMU holds a shared lock on the first of these bytes of an image while it may write to it.
// It does not start to write while another holds one on the second.
const qemuWrites, qemuMustNotWrite = 101, 201

// keepQEMUOut stops QEMU and its tools from writing to a file, and fails if one does. They can still read it.
func keepQEMUOut(file *os.File) error {
	forbid := unix.Flock_t{Type: unix.F_RDLCK, Start: qemuMustNotWrite, Len: 1}
	_ = unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &forbid) // where there are no such locks, QEMU has none either
	writer := unix.Flock_t{Type: unix.F_WRLCK, Start: qemuWrites, Len: 1}
	if unix.FcntlFlock(file.Fd(), unix.F_OFD_GETLK, &writer) == nil && writer.Type == unix.F_RDLCK {
		return syscall.EBUSY
	}
	return nil
}
