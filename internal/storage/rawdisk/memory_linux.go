package rawdisk

import "golang.org/x/sys/unix"

// InMemory reports whether a path lies on a file system that is held in memory, where flushes cost nothing.
func InMemory(path string) bool {
	var space unix.Statfs_t
	if unix.Statfs(path, &space) != nil {
		return false
	}
	kind := uint32(space.Type)
	return kind == unix.TMPFS_MAGIC || kind == unix.RAMFS_MAGIC
}
