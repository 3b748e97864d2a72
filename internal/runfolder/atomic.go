package runfolder

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// file is the part of *os.File that writing needs. Tests supply one that fails.
type file interface {
	io.WriteCloser
	Sync() error
	Truncate(size int64) error
}

// disk opens files for writing.
type disk func(path string, flag int) (file, error)

func realDisk(path string, flag int) (file, error) {
	return os.OpenFile(path, os.O_WRONLY|flag, fileMode)
}

const tempPrefix = ".writing-"

// replace gives the file new content. A reader sees the earlier version or the
// new one, whole, and a failure keeps the earlier one.
func (open disk) replace(path string, data []byte) error {
	return open.replaceFrom(path, bytes.NewReader(data))
}

func (open disk) replaceFrom(path string, content io.Reader) error {
	temp := filepath.Join(filepath.Dir(path), tempPrefix+rand.Text())
	err := open.writeSynced(temp, content)
	if err == nil {
		err = os.Rename(temp, path)
	}
	if err != nil {
		_ = os.Remove(temp)
		if failed, ok := errors.AsType[*fs.PathError](err); ok {
			err = failed.Err // the temporary name would mean nothing to the user
		}
		return fmt.Errorf("write %s: %w", path, err)
	}
	return syncDir(filepath.Dir(path))
}

func (open disk) writeSynced(path string, content io.Reader) error {
	f, err := open(path, os.O_CREATE|os.O_EXCL)
	if err != nil {
		return err
	}
	if _, err := io.Copy(f, content); err != nil {
		_ = f.Close()
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// appendSynced adds to a file, which it makes if need be, and flushes that.
func (open disk) appendSynced(path string, data []byte) error {
	f, err := open(path, os.O_CREATE|os.O_APPEND)
	if err != nil {
		return err
	}
	if _, err := f.Write(data); err != nil {
		return errors.Join(err, f.Close())
	}
	return errors.Join(f.Sync(), f.Close(), syncDir(filepath.Dir(path)))
}

// syncDir makes a folder's entries durable, where the file system can.
func syncDir(dir string) error {
	d, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer d.Close()
	if err := d.Sync(); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}

// removeTemps clears what a run left if it was killed in the middle of replace.
func removeTemps(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if match, _ := filepath.Match(tempPrefix+"*", entry.Name()); match {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}
