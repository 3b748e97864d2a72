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

// writeAtomically gives a file its name only once its content is durable.
func writeAtomically(path, content string) error {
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
	} else if strings.HasSuffix(setting, "/") || err != nil && d.Temporary {
		// A temporary disk's file would go, unseen, to the folder above.
		return "", fmt.Errorf("there is no folder %s", setting)
	}
	return filepath.Abs(setting)
}

// nameless reports whether a filter's file is to have no name.
// A temporary disk's has one only if a setting gives it.
func (d Disk) nameless(setting string) bool {
	info, err := os.Stat(setting)
	return d.Temporary && (setting == "" || err == nil && info.IsDir())
}

// fullName tells a disk from others of its name, whose filters may keep their files in the same folder.
func (d Disk) fullName() string {
	// placeOf reports the want of a working folder.
	name, _ := filepath.Abs(cmp.Or(d.path, filepath.Join(d.Folder, d.Name)))
	if resolved, err := filepath.EvalSymlinks(filepath.Dir(name)); err == nil {
		name = filepath.Join(resolved, filepath.Base(name))
	}
	return name
}

// missing reports whether it is certain that nothing has a name. An export is never missing.
func missing(place string) bool {
	_, err := os.Lstat(place)
	return !isURI(place) && errors.Is(err, fs.ErrNotExist)
}

// samePlace reports whether two paths lead to one file, or two URIs are the same.
func samePlace(a, b string) bool {
	first, err := os.Stat(a)
	if err != nil {
		return a == b
	}
	second, err := os.Stat(b)
	return err == nil && os.SameFile(first, second)
}

// follow returns where a place is now, given that a file which names it has gone from one folder to another.
// If the place went along, as when a whole folder is moved or copied, that is its new path.
func follow(place, oldFolder, newFolder string) string {
	relative, err := filepath.Rel(oldFolder, place)
	if err != nil || oldFolder == newFolder {
		return place
	}
	moved := filepath.Join(newFolder, relative)
	wentAlong := missing(place) && filepath.IsLocal(relative)
	if missing(moved) && !wentAlong {
		return place
	}
	return moved
}
