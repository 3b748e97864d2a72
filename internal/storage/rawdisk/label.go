package rawdisk

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// longestLabel has room for two full paths and a little more.
const longestLabel = 12 << 10

// Label returns an extended attribute of a file. It is empty if the file has none, or cannot have any.
func Label(path, name string) []byte {
	value := make([]byte, longestLabel)
	length, err := unix.Getxattr(path, name, value)
	if err != nil {
		return nil
	}
	return value[:length]
}

// SetLabel durably sets an extended attribute. It fails on a device, and on a file system that has none.
func SetLabel(file *os.File, name string, value []byte) error {
	if err := unix.Fsetxattr(int(file.Fd()), name, value, 0); err != nil {
		return os.NewSyscallError("fsetxattr", err)
	}
	return file.Sync()
}

// RemoveLabel durably removes an extended attribute, if the file has it.
func RemoveLabel(file *os.File, name string) error {
	if _, err := unix.Fgetxattr(int(file.Fd()), name, nil); err != nil {
		return nil //nolint:nilerr // there is none to remove
	}
	if err := unix.Fremovexattr(int(file.Fd()), name); err != nil {
		return os.NewSyscallError("fremovexattr", err)
	}
	return file.Sync()
}

// NextData returns the first offset, from the given one on, that is not known to be in a hole.
// It reports false if only a hole follows.
func NextData(file *os.File, offset int64) (int64, bool) {
	next, err := unix.Seek(int(file.Fd()), offset, unix.SEEK_DATA)
	if err != nil {
		return offset, !errors.Is(err, unix.ENXIO)
	}
	return next, true
}
