//go:build !linux

package rawdisk

import (
	"errors"
	"os"
)

// BypassCache needs Linux.
func BypassCache(*os.File) error { return errors.ErrUnsupported }

// Cached is true of all files without direct I/O.
func Cached(*os.File, int64) bool { return true }

// Sync makes a file's data durable.
func Sync(file *os.File) error { return file.Sync() }

// Reserve grows a file.
func Reserve(file *os.File, size int64) error { return grow(file, size) }

// keepQEMUOut needs Linux's locks.
func keepQEMUOut(*os.File) error { return nil }
