//go:build !linux

package datagen

import (
	"os"
	"syscall"
)

// writeEagerly is a plain write, since this system cannot start write-back without waiting for it.
func writeEagerly(f *os.File, data []byte) error {
	_, err := f.Write(data)
	return err
}

// flush writes out every file system, since this system cannot single out the one that holds a folder.
func flush(string) error { return os.NewSyscallError("sync", syscall.Sync()) }
