//go:build !linux

package rawdisk

// InMemory is false, since nodes run only on Linux.
func InMemory(string) bool { return false }
