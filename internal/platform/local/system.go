//go:build linux

package local

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"

	"golang.org/x/sys/unix"
)

// system is the side effects of making a run, so that a test can fail any one
// of them, or stand in for the kernel's cgroup file system.
type system interface {
	mkdir(path string, perm fs.FileMode) error
	rmdir(path string) error
	// create makes a new private file, open for appending.
	create(path string) (*os.File, error)
	write(file *os.File, data []byte) error
	// lock takes a flock without waiting.
	lock(file *os.File, how int) error
	// set writes to a cgroup's control file.
	set(path, value string) error
	isCgroup(path string) bool
	start(command *exec.Cmd) error
}

// kernel is the real system.
type kernel struct{}

func (kernel) mkdir(path string, perm fs.FileMode) error { return os.Mkdir(path, perm) }

func (kernel) rmdir(path string) error {
	if err := unix.Rmdir(path); err != nil {
		return &fs.PathError{Op: "remove", Path: path, Err: err}
	}
	return nil
}

func (kernel) create(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL|os.O_APPEND, 0o600)
}

func (kernel) write(file *os.File, data []byte) error {
	_, err := file.Write(data)
	return err
}

func (kernel) lock(file *os.File, how int) error {
	return unix.Flock(int(file.Fd()), how|unix.LOCK_NB)
}

func (kernel) set(path, value string) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(value)
	return errors.Join(err, file.Close())
}

func (kernel) isCgroup(path string) bool {
	var stat unix.Statfs_t
	return unix.Statfs(path, &stat) == nil &&
		(stat.Type == unix.CGROUP_SUPER_MAGIC || stat.Type == unix.CGROUP2_SUPER_MAGIC)
}

func (kernel) start(command *exec.Cmd) error { return command.Start() }

// unlessGone drops an error that says that something does not exist.
func unlessGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
