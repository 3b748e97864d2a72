//go:build linux

package local

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	// removalWorkers is more than there are CPUs, since an unlink may wait for the disk to read or discard.
	removalWorkers = 64
	// removalBatch is the most of a folder's names that one worker takes at a time.
	removalBatch = 64
)

// remover deletes a tree in parallel. It works from open folders, so it follows no
// symbolic link, and it stays on one file system. It goes on after an error, and keeps the first.
type remover struct {
	device  uint64
	workers chan struct{}
	once    sync.Once
	err     error
}

// emptyFolder removes all that a folder holds, except the names to keep.
func emptyFolder(ctx context.Context, path string, keep ...string) error {
	var err error
	// A process that is just ending may add a file behind our back.
	for range 3 {
		var stat unix.Stat_t
		if err := unix.Lstat(path, &stat); err != nil {
			return unlessGone(&fs.PathError{Op: "remove", Path: path, Err: err})
		}
		r := remover{device: deviceOf(&stat), workers: make(chan struct{}, removalWorkers)}
		r.empty(ctx, unix.AT_FDCWD, path, path, keep)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		err = r.err
		if !errors.Is(err, unix.ENOTEMPTY) {
			break
		}
	}
	return err
}

func deviceOf(stat *unix.Stat_t) uint64 {
	return uint64(stat.Dev) //nolint:unconvert // narrower on some architectures
}

func (r *remover) note(path string, err error) {
	if unlessGone(err) != nil {
		r.once.Do(func() { r.err = &fs.PathError{Op: "remove", Path: path, Err: err} })
	}
}

func (r *remover) empty(ctx context.Context, parent int, name, path string, keep []string) {
	dir, err := r.open(parent, name)
	if err != nil {
		r.note(path, err)
		return
	}
	file := os.NewFile(uintptr(dir), path)
	defer file.Close()
	names, err := file.Readdirnames(0)
	r.note(path, err)
	names = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(keep, name) })

	var running sync.WaitGroup
	defer running.Wait()
	// Small batches in a small folder let its subfolders and large files go side by side.
	for batch := range slices.Chunk(names, min(removalBatch, 1+len(names)/removalWorkers)) {
		select {
		case r.workers <- struct{}{}:
			running.Go(func() {
				r.remove(ctx, dir, path, batch)
				<-r.workers
			})
		default:
			r.remove(ctx, dir, path, batch)
		}
	}
}

// open opens a folder, and makes it writable if an application left it otherwise.
func (r *remover) open(parent int, name string) (int, error) {
	var stat unix.Stat_t
	if err := unix.Fstatat(parent, name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return 0, err
	}
	if deviceOf(&stat) != r.device {
		return 0, errors.New("another file system is mounted there")
	}
	if stat.Mode&unix.S_IFMT == unix.S_IFDIR && stat.Mode&0o700 != 0o700 {
		if err := unix.Fchmodat(parent, name, 0o700, 0); err != nil {
			return 0, err
		}
	}
	return unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
}

func (r *remover) remove(ctx context.Context, dir int, path string, names []string) {
	for _, name := range names {
		if ctx.Err() != nil {
			return
		}
		err := unix.Unlinkat(dir, name, 0)
		if errors.Is(err, unix.EISDIR) {
			// A mount point is busy, even one that is bound from the same file system.
			err = unix.Unlinkat(dir, name, unix.AT_REMOVEDIR)
			if errors.Is(err, unix.ENOTEMPTY) || errors.Is(err, unix.EEXIST) {
				r.empty(ctx, dir, name, filepath.Join(path, name), nil)
				err = unix.Unlinkat(dir, name, unix.AT_REMOVEDIR)
			}
		}
		if err != nil {
			r.note(filepath.Join(path, name), err)
		}
	}
}
