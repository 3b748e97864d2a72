// Package scratch makes temporary folders that can be found again, and told from a live owner's, after kill -9.
package scratch

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// lockFile marks a folder as ours. Its owner holds a lock on it, which ends with the process.
const lockFile = ".tilemark-lock"

// Folder is one that this process holds. Only its user can read or write it.
type Folder struct {
	Path string
	lock *os.File
}

// parent returns where folders are made. The default outlasts a reboot, as what a folder keeps track of may.
func parent() string { return cmp.Or(os.Getenv("TMPDIR"), "/var/tmp") }

// Make creates a folder whose name starts with a prefix, in $TMPDIR or else /var/tmp.
func Make(prefix string) (*Folder, error) {
	path, err := os.MkdirTemp(parent(), prefix)
	if err != nil {
		return nil, err
	}
	// The lock file gets its name only once it is held, so that nobody takes a new folder for an abandoned one.
	lock, err := os.CreateTemp(path, "")
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(path))
	}
	_ = tryLock(lock) // where files cannot be locked, Abandoned cannot lock it either
	f := &Folder{Path: path, lock: lock}
	if err := os.Rename(lock.Name(), filepath.Join(path, lockFile)); err != nil {
		return nil, errors.Join(err, f.Remove())
	}
	return f, nil
}

// Abandoned takes over this user's folders that have a prefix, and whose owners have ended.
// The caller must Remove or Release each. A folder that another user could have written is never among them.
func Abandoned(prefix string) ([]*Folder, error) {
	entries, err := os.ReadDir(parent())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var folders []*Folder
	for _, entry := range entries {
		path := filepath.Join(parent(), entry.Name())
		if !strings.HasPrefix(entry.Name(), prefix) || !isPrivateFolder(path) {
			continue
		}
		if f := takeOver(path); f != nil {
			folders = append(folders, f)
		}
	}
	return folders, nil
}

func isPrivateFolder(path string) bool {
	info, err := os.Lstat(path)
	if err != nil || !info.IsDir() || info.Mode().Perm()&0o022 != 0 {
		return false
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Geteuid()
}

// takeOver returns nil if the folder is not ours, or is held.
func takeOver(path string) *Folder {
	name := filepath.Join(path, lockFile)
	lock, err := os.OpenFile(name, os.O_RDWR|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil
	}
	f := &Folder{Path: path, lock: lock}
	err = tryLock(lock)
	if err == nil {
		_, err = os.Lstat(name) // its last holder may have removed it in the meantime
	}
	if err != nil {
		f.Release()
		return nil
	}
	return f
}

func tryLock(file *os.File) error {
	return syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
}

// Release lets go of the folder, and leaves it to be found as abandoned. It may be called twice.
func (f *Folder) Release() { _ = f.lock.Close() }

// Remove deletes the folder. Its lock file goes last, so that the folder is found again if deleting fails.
func (f *Folder) Remove() error {
	defer f.Release()
	entries, err := os.ReadDir(f.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if entry.Name() != lockFile {
			err = errors.Join(err, os.RemoveAll(filepath.Join(f.Path, entry.Name())))
		}
	}
	if err != nil {
		return err
	}
	f.Release() // a network file system keeps a removed file that is still open
	return os.RemoveAll(f.Path)
}
