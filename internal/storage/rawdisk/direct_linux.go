package rawdisk

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// BypassCache turns direct I/O on for an open file. It fails on a file system that has none.
func BypassCache(file *os.File) error {
	flags, err := unix.FcntlInt(file.Fd(), unix.F_GETFL, 0)
	if err == nil {
		_, err = unix.FcntlInt(file.Fd(), unix.F_SETFL, flags|unix.O_DIRECT)
	}
	return err
}

// Cached reports whether a file's I/O is served from memory, after its first size bytes have been written directly.
func Cached(file *os.File, size int64) bool {
	const zfs = 0x2fc12fc1 // which has a cache of its own, and before 2.3 ignores the request
	var system unix.Statfs_t
	if info, err := file.Stat(); err != nil || IsDevice(info) {
		return false
	} else if unix.Fstatfs(int(file.Fd()), &system) == nil && (system.Type == unix.TMPFS_MAGIC || system.Type == zfs) {
		return true
	}
	mapped, err := unix.Mmap(int(file.Fd()), 0, int(min(size, Margin)), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return false
	}
	defer unix.Munmap(mapped) //nolint:errcheck // it was just mapped
	pages, resident := make([]byte, len(mapped)/os.Getpagesize()+1), 0
	// If mincore fails, no page counts as resident.
	_, _, _ = unix.Syscall(unix.SYS_MINCORE,
		uintptr(unsafe.Pointer(&mapped[0])), uintptr(len(mapped)), uintptr(unsafe.Pointer(&pages[0])))
	for _, page := range pages {
		resident += int(page & 1)
	}
	return resident > len(pages)/2
}

// Sync makes a file's data durable.
func Sync(file *os.File) error {
	return os.NewSyscallError("fdatasync", unix.Fdatasync(int(file.Fd())))
}

// Reserve grows a file, and sets its room aside where the file system can.
func Reserve(file *os.File, size int64) error {
	if err := unix.Fallocate(int(file.Fd()), 0, 0, size); err != unix.EOPNOTSUPP {
		return os.NewSyscallError("fallocate", err)
	}
	return grow(file, size)
}
