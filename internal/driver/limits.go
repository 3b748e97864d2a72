package driver

import (
	"fmt"
	"os"
	"syscall"
)

// Ports returns the number of source ports from which this machine can connect to one address.
func Ports() int {
	low, high := 49152, 65535 // the usual range where the system does not say
	if text, err := os.ReadFile("/proc/sys/net/ipv4/ip_local_port_range"); err == nil {
		_, _ = fmt.Sscan(string(text), &low, &high) // what cannot be read keeps the usual range
	}
	return high - low + 1
}

// Descriptors returns the number of files that a process on this machine can have open.
func Descriptors() int {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return 1024
	}
	return int(min(limit.Max, 1<<30))
}
