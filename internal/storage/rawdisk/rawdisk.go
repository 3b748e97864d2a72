// Package rawdisk opens the files and devices that tilemark may overwrite, and refuses all others.
package rawdisk

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// Margin is left unwritten at both ends of a device, so that our data is never taken for a file system's signature.
const Margin = 4 << 20

// Scratch returns a new, empty file in a folder. It has no name, so nothing is left however we end.
func Scratch(folder string) (*os.File, error) {
	file, err := os.CreateTemp(folder, "tilemark-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// grow extends a file to a size. It never shortens one.
func grow(file *os.File, size int64) error {
	if info, err := file.Stat(); err != nil || info.Size() >= size {
		return err
	}
	return file.Truncate(size)
}

// Path returns the name by which our children open a file that we hold, even one without a name.
func Path(file *os.File) string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), file.Fd()) }

// IsDevice reports whether a file is a block device.
func IsDevice(info fs.FileInfo) bool {
	return info.Mode()&(fs.ModeDevice|fs.ModeCharDevice) == fs.ModeDevice
}

// Permitted returns nil if a path is among those whose data the user allows to be destroyed.
func Permitted(path string, destroyData []string) error {
	isPath := func(named string) bool { return filepath.Clean(named) == filepath.Clean(path) }
	if !slices.ContainsFunc(destroyData, isPath) {
		return fmt.Errorf("all data on %s would be lost; if that is what you want, name it under destroy_data", path)
	}
	return nil
}

// Foreign is the error for a file that is someone else's.
func Foreign(path string) error {
	return fmt.Errorf("%s is a file that tilemark did not create, so it is never written to; "+
		"name a folder instead", path)
}

// Claim opens a block device that may be overwritten. Nobody can mount it until it is closed.
func Claim(path string, destroyData []string) (device *os.File, size int64, err error) {
	if info, err := os.Stat(path); err != nil {
		return nil, 0, err
	} else if !IsDevice(info) {
		return nil, 0, Foreign(path)
	}
	if err := Permitted(path, destroyData); err != nil {
		return nil, 0, err
	}
	if device, size, err = OpenAlone(path); err != nil {
		return nil, 0, err
	}
	if info, err := device.Stat(); err != nil || !IsDevice(info) { // it was swapped since we looked
		return nil, 0, errors.Join(Foreign(path), device.Close())
	}
	if err := Blank(path, device, size); err != nil {
		return nil, 0, errors.Join(err, device.Close())
	}
	return device, size, nil
}

// OpenAlone opens an existing file or device for writing, unless it is mounted, another process has opened it thus,
// or QEMU writes to it.
func OpenAlone(path string) (file *os.File, size int64, err error) {
	info, err := os.Stat(path)
	flags := os.O_RDWR
	switch {
	case err != nil:
		return nil, 0, err
	case IsDevice(info):
		flags |= os.O_EXCL // which Linux refuses for one that is mounted, in any namespace, or is part of a volume
	case !info.Mode().IsRegular():
		return nil, 0, fmt.Errorf("%s is neither a file nor a block device", path)
	}
	file, err = os.OpenFile(path, flags, 0)
	if err == nil {
		err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil || IsDevice(info) { // udev locks a device briefly
			size, err = file.Seek(0, io.SeekEnd)
		}
	}
	if err == nil {
		err = keepQEMUOut(file)
	}
	if err == nil {
		return file, size, nil
	}
	_ = file.Close() // it may be nil
	if errors.Is(err, syscall.EBUSY) || errors.Is(err, syscall.EWOULDBLOCK) {
		err = fmt.Errorf("%s is mounted or in use, so it is not written to", path)
	}
	return nil, 0, err
}
