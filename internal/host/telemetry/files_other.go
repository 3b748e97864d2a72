//go:build !linux

package telemetry

import "golang.org/x/sys/unix"

func pread(fd int, buffer []byte) (int, error) { return unix.Pread(fd, buffer, 0) }
