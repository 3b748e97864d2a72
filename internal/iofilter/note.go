package iofilter

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const noteMagic = "tilemark note 1\n"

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
	content, err := os.ReadFile(string(n))
	if n == "" || errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	text, ours := strings.CutPrefix(string(content), noteMagic)
	if !ours {
		return "", fmt.Errorf("%s is a file that tilemark did not create, and it needs that name; move it away", n)
	}
	return strings.TrimSuffix(text, "\n"), nil
}

// write replaces the note whole and durably.
func (n note) write(text string) error {
	if n == "" {
		return nil
	}
	return writeWhole(string(n), noteMagic+text+"\n")
}

// writeWhole gives a file its name only once its content is durable.
func writeWhole(path, content string) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".tilemark-")
	if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return syncFolderOf(path)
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
		return filepath.Abs(filepath.Join(d.Folder, d.Name+suffix))
	}
	if info, err := os.Stat(setting); err == nil && info.IsDir() {
		setting = filepath.Join(setting, d.Name+suffix)
	} else if strings.HasSuffix(setting, "/") || err != nil && d.Temporary { // whose file would go, unseen, to the folder above
		return "", fmt.Errorf("there is no folder %s", setting)
	}
	return filepath.Abs(setting)
}

// nameless reports whether a filter's file is to have no name, which a temporary disk's has only if a setting gives it one.
func (d Disk) nameless(setting string) bool {
	info, err := os.Stat(setting)
	return d.Temporary && (setting == "" || err == nil && info.IsDir())
}

// fullName tells a disk from others of its name, whose filters may keep their files in the same folder.
func (d Disk) fullName() string {
	name, _ := filepath.Abs(cmp.Or(d.path, filepath.Join(d.Folder, d.Name))) // placeOf reports the want of a working folder
	if resolved, err := filepath.EvalSymlinks(filepath.Dir(name)); err == nil {
		name = filepath.Join(resolved, filepath.Base(name))
	}
	return name
}
