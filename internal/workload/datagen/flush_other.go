//go:build !linux

package datagen

import (
	"os"
	"syscall"
)

func startWriteBack(*os.File) {}

// flush writes out every file system, since this system cannot single out the one that holds a folder.
func flush(string) error { return os.NewSyscallError("sync", syscall.Sync()) }
