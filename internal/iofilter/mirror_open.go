package iofilter

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tilemark/internal/iofilter/nbd"
	"tilemark/internal/node"
	"tilemark/internal/rawdisk"
)

// The suffixes of a replica's file, and of the note that says which replica is the disk's own.
const mirrorSuffix, mirroredSuffix = ".mirror", ".mirrored"

// replica is a mirror's, when it starts.
type replica struct {
	open   Filter
	reopen func() (Filter, error)
	// blank is true if it has just been made.
	blank bool
}

func (m *Mirror) openReplica(disk Disk) (r replica, err error) {
	own, err := disk.ownReplica()
	if err != nil {
		return r, err
	} else if disk.New {
		own = "" // the replica of a disk that was lost is all that is left of it
	}
	if m.remote() {
		return m.openExport(disk, own == m.To)
	}
	path, err := disk.placeOf(m.To, mirrorSuffix)
	if err != nil {
		return r, err
	}
	_, err = os.Lstat(path)
	switch {
	case disk.nameless(m.To):
		return temporaryReplica(disk, filepath.Dir(path))
	case errors.Is(err, fs.ErrNotExist):
		if err, r.blank = createReplica(disk, path), true; err != nil {
			return r, err
		}
	case err != nil:
		return r, err
	case own != path:
		return r, fmt.Errorf("%s exists, and is not known as the replica of %s, so it is never written to; move it away, or name another", path, disk.Name)
	}
	r.reopen = func() (Filter, error) { return reopenFile(disk, path, false) }
	r.open, err = reopenFile(disk, path, true)
	return r, err
}

// ownReplica returns the path or URI of the replica that the disk last had, or "".
func (d Disk) ownReplica() (string, error) {
	text, err := d.note(mirroredSuffix).read()
	if replica, own := strings.CutPrefix(text, d.fullName()+"\n"); own {
		return replica, nil
	}
	return "", err
}

func (d Disk) adopt(replica string) error {
	d.created(string(d.note(mirroredSuffix)))
	return d.note(mirroredSuffix).write(d.fullName() + "\n" + replica)
}

// checkNotLost refuses to make a missing disk anew while a replica or a cache may hold what is left of it.
// At its next start it would no longer be new, and its zeroes would be taken for the truth.
func checkNotLost(disk Disk) error {
	replica, err := disk.ownReplica()
	if err != nil {
		return err
	}
	if _, err := os.Lstat(replica); replica != "" && (isURI(replica) || !errors.Is(err, fs.ErrNotExist)) {
		return fmt.Errorf("%s is missing, and its replica %s may be all that is left of it; copy that to its place or, to start anew, remove %s", disk.path, replica, disk.note(mirroredSuffix))
	}
	holder, err := disk.note(owedSuffix).read()
	if holder != "" {
		return fmt.Errorf("%s is missing, and the cache %s may hold writes to it; put it back or, to start anew, remove %s", disk.path, holder, disk.note(owedSuffix))
	}
	return err
}

func createReplica(disk Disk, path string) error {
	if err := disk.adopt(path); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return errors.Join(err, disk.note(mirroredSuffix).remove())
	}
	disk.created(path)
	return errors.Join(file.Close(), syncFolderOf(path))
}

// reopenFile grows the file only at the start, when all of it is about to be compared.
func reopenFile(disk Disk, path string, starting bool) (Filter, error) {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() { // a link has been put in its place
		return nil, rawdisk.Foreign(path)
	}
	file, size, err := rawdisk.OpenAlone(path)
	if err != nil {
		return nil, err
	}
	if size < disk.Size && starting {
		err = file.Truncate(disk.Size)
	} else if size < disk.Size {
		err = fmt.Errorf("%s has been cut short", path)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return NewFile(file, 0, disk.Direct), nil
}

// temporaryReplica has no name by which to come back.
func temporaryReplica(disk Disk, folder string) (replica, error) {
	file, err := rawdisk.Scratch(folder)
	if err != nil {
		return replica{}, err
	}
	if err := file.Truncate(disk.Size); err != nil {
		return replica{}, errors.Join(err, file.Close())
	}
	return replica{open: NewFile(file, 0, disk.Direct), blank: true, reopen: func() (Filter, error) { return nil, fs.ErrClosed }}, nil
}

// openExport treats one that is new to the disk as it would a raw device.
func (m *Mirror) openExport(disk Disk, known bool) (r replica, err error) {
	if !known && !slices.Contains(m.DestroyData, m.To) {
		return r, rawdisk.Permitted(m.To, nil)
	}
	address, err := nbd.ParseURI(m.To)
	if err != nil {
		return r, err
	}
	r.reopen = func() (Filter, error) {
		client, err := nbd.Dial(address)
		if err != nil {
			return nil, err
		} else if client.Size < disk.Size {
			return nil, errors.Join(fmt.Errorf("%s has %v, and the disk %v", m.To, node.Bytes(client.Size), node.Bytes(disk.Size)), client.Close())
		}
		return client, nil
	}
	if r.open, err = r.reopen(); err != nil && known {
		disk.Log.Warn("the mirror starts without its replica", "error", err)
		return r, nil
	} else if err != nil || known {
		return r, err
	}
	if err = rawdisk.Blank(m.To, readerAt{r.open}, r.open.(*nbd.Client).Size); err == nil {
		err = disk.adopt(m.To)
	}
	if err != nil {
		return r, errors.Join(err, r.open.Close())
	}
	return r, nil
}

type readerAt struct{ Filter }

func (r readerAt) ReadAt(p []byte, offset int64) (int, error) { return len(p), r.Read(p, offset) }
