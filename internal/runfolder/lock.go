package runfolder

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// lock marks a folder as a live run's. It is an flock, so it dies with the
// process, on a descriptor that is closed on exec, so no child keeps it alive.
type lock struct{ file *os.File }

var errHeld = errors.New("held by another run")

// acquire locks the folder. With os.O_EXCL among the flags, it also requires that no run ever had it.
func acquire(dir string, flag int) (lock, error) {
	f, err := os.OpenFile(filepath.Join(dir, lockFile), os.O_RDWR|os.O_CREATE|flag, fileMode)
	if errors.Is(err, fs.ErrExist) {
		return lock{}, errHeld
	}
	if err != nil {
		return lock{}, asInputError(err)
	}
	// Any other error comes from a file system without locks, which can still hold a result.
	if err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		_ = f.Close()
		return lock{}, errHeld
	}
	return lock{f}, nil
}

func (l lock) release() error {
	// Closing alone would leave the lock with a child that has forked but not yet called exec.
	_ = syscall.Flock(int(l.file.Fd()), syscall.LOCK_UN)
	return l.file.Close()
}
