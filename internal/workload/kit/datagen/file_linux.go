package datagen

import (
	"os"

	"golang.org/x/sys/unix"
)

// writeEagerly allocates the file in one piece, which is cheaper than page by page, and starts its write-back.
// Both are only hints: the write and Flush report what goes wrong.
func writeEagerly(f *os.File, data []byte) error {
	fd := int(f.Fd())
	_ = unix.Fallocate(fd, 0, 0, int64(len(data)))
	if _, err := f.Write(data); err != nil {
		return err
	}
	_ = unix.SyncFileRange(fd, 0, 0, unix.SYNC_FILE_RANGE_WRITE)
	return nil
}

// flush writes out the file system that holds dir.
func flush(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer f.Close()
	return os.NewSyscallError("syncfs", unix.Syncfs(int(f.Fd())))
}
