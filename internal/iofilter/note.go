package iofilter

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// note is a small file beside a disk, which names another file that belongs to it. A temporary disk's is "", and keeps nothing.
type note string

func (d Disk) note(suffix string) note {
	if d.Temporary {
		return ""
	}
	return note(filepath.Join(d.Folder, d.Name+suffix))
}

// read returns "" if there is none.
func (n note) read() (string, error) {
	text, err := os.ReadFile(string(n))
	if n == "" || errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return strings.TrimSuffix(string(text), "\n"), err
}

// write replaces the note whole and durably.
func (n note) write(text string) error {
	if n == "" {
		return nil
	}
	file, err := os.CreateTemp(filepath.Dir(string(n)), ".tilemark-")
	if err != nil {
		return err
	}
	_, err = file.WriteString(text + "\n")
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return errors.Join(os.Rename(file.Name(), string(n)), syncFolderOf(string(n)))
}

func (n note) remove() error {
	if n == "" {
		return nil
	}
	return errors.Join(os.Remove(string(n)), syncFolderOf(string(n)))
}

// syncFolderOf makes a file's name durable.
func syncFolderOf(path string) error {
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// placeOf returns where a setting puts a filter's file. In a folder, that is named after the disk.
func (d Disk) placeOf(setting, suffix string) (path string, err error) {
	if setting == "" {
		setting = d.Folder
	}
	if info, err := os.Stat(setting); err == nil && info.IsDir() {
		setting = filepath.Join(setting, d.Name+suffix)
	}
	return filepath.Abs(setting)
}
