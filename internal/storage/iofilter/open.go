package iofilter

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"tilemark/internal/node"
	"tilemark/internal/storage/rawdisk"
)

// Source is a file or device that a user wants served.
type Source struct {
	Path string
	// Size, if it is not 0, is that at which a missing file is created.
	Size   node.Bytes
	Direct bool
	// Folder is for its filters' files. The default is the file's own.
	Folder string
}

// Open returns the disk, and the last link of its chain. Nobody else can open it thus until that is closed.
func (s Source) Open(chain Chain) (disk Disk, _ *File, err error) {
	if info, err := os.Stat(s.Folder); s.Folder != "" && (err != nil || !info.IsDir()) {
		return disk, nil, fmt.Errorf("there is no folder %s for the filters' files", s.Folder)
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, disk.Discard())
		}
	}()
	if _, err := os.Lstat(s.Path); errors.Is(err, fs.ErrNotExist) && s.Size > 0 {
		if err := s.create(); err != nil {
			return disk, nil, err
		}
		disk.New = true
	} else if errors.Is(err, fs.ErrNotExist) {
		return disk, nil, fmt.Errorf("there is no file %s; to create it, give --size", s.Path)
	}
	// By whatever link it is reached, it must find its own notes.
	path, err := filepath.EvalSymlinks(s.Path)
	if err != nil {
		return disk, nil, err
	}
	open, size, err := rawdisk.OpenAlone(path)
	if err != nil {
		return disk, nil, err
	}
	disk.Name, disk.Size = filepath.Base(path), size
	disk.Folder, disk.Direct = s.Folder, s.Direct
	disk.path = path
	if disk.New { // only now can nobody else be serving it
		disk.made = &[]string{path}
	}
	file := newNamedFile(open, s.Direct)
	info, err := open.Stat()
	disk.file = file
	disk.device = err == nil && rawdisk.IsDevice(info)
	switch {
	case err != nil:
	case size == 0:
		err = fmt.Errorf("%s is empty", s.Path)
	case s.Size > 0 && int64(s.Size) != size:
		err = fmt.Errorf("%s exists with %v, and is not resized", s.Path, node.Bytes(size))
	case s.Direct && (!file.Direct() || size%Block != 0):
		err = fmt.Errorf("%s cannot have direct I/O, "+
			"which takes a file system that offers it and a size that is a multiple of 4 KiB", s.Path)
	case s.Folder != "":
	case disk.device && (Find[*Cache](chain) != nil || Find[*Mirror](chain) != nil):
		err = fmt.Errorf("%s is a device, so its cache or mirror needs a folder that lasts; give --state", s.Path)
	default:
		disk.Folder = filepath.Dir(path)
	}
	if err != nil {
		return disk, nil, errors.Join(err, open.Close())
	}
	return disk, file, nil
}

// Discard removes a disk that Open has just created, and what its filters have created for it, after a start that
// failed. It leaves any other disk alone.
func (d Disk) Discard() (err error) {
	if d.made == nil {
		return nil
	}
	for _, path := range slices.Backward(*d.made) {
		if failed := os.Remove(path); !errors.Is(failed, fs.ErrNotExist) {
			err = errors.Join(err, failed)
		}
	}
	*d.made = nil
	return err
}

func (d Disk) created(path string) {
	if d.made != nil {
		*d.made = append(*d.made, path)
	}
}

func (s Source) create() error {
	folder, err := filepath.EvalSymlinks(filepath.Dir(s.Path))
	if err != nil {
		return err
	}
	name := filepath.Base(s.Path)
	wanted := Disk{Name: name, Folder: cmp.Or(s.Folder, folder), path: filepath.Join(folder, name)}
	if err := checkNotLost(wanted); err != nil {
		return err
	}
	file, err := os.OpenFile(s.Path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(file.Truncate(int64(s.Size)), file.Sync(), file.Close(), syncFolderOf(s.Path)); err != nil {
		return errors.Join(err, os.Remove(s.Path))
	}
	return nil
}
