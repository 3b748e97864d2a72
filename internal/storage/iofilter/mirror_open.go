package iofilter

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"tilemark/internal/node"
	"tilemark/internal/storage/iofilter/nbd"
	"tilemark/internal/storage/rawdisk"
)

const mirrorSuffix = ".mirror"

// replica is a mirror's replica, as it is found at the start.
type replica struct {
	// open is nil if it cannot be reached.
	open   Filter
	reopen func() (Filter, error)
	// blank is true if it has just been made.
	blank bool
	// givenUp is true if the user has just said that its content may be destroyed.
	givenUp bool
}

func (m *Mirror) openReplica(disk Disk) (r replica, err error) {
	place, open := m.To, func() (Filter, error) { return m.dial(disk) }
	if !m.remote() {
		if place, err = disk.placeOf(m.To, mirrorSuffix); err != nil {
			return r, err
		}
		open = func() (Filter, error) { return openReplicaFile(disk, place, false) }
	}
	switch {
	case disk.nameless(m.To):
		return temporaryReplica(disk, filepath.Dir(place))
	case missing(place):
		r, err = createReplica(disk, place)
	case disk.pair != nil && disk.pair.mayOwn(place):
		r, err = m.resume(disk, place)
	case m.remote():
		r, err = m.adoptExport(disk)
	default:
		err = fmt.Errorf("%s exists, and is not known as the replica of %s, so it is never written to; "+
			"move it away, or name another", place, disk.Name)
	}
	r.reopen = func() (Filter, error) {
		opened, err := open()
		if err != nil || disk.pair == nil {
			return opened, err
		}
		return disk.pair.admit(opened, place, false)
	}
	return r, err
}

// mayOwn reports whether a place is that of the disk's replica, or holds a file that has gone from there.
func (p *pair) mayOwn(place string) bool {
	if samePlace(p.known.Place, place) {
		return true
	}
	known := p.snapshot().Replica
	gone := p.known.Place != "" && missing(p.known.Place)
	return gone && known != nil && known.hasData() && holds(place, *known, p.disk.Size)
}

// resume opens the disk's own replica. An export may be away.
func (m *Mirror) resume(disk Disk, place string) (r replica, err error) {
	var opened Filter
	if m.remote() {
		opened, err = m.dial(disk)
	} else {
		opened, err = openReplicaFile(disk, place, true)
	}
	if err != nil && m.remote() {
		return r, startWithout(disk, place, err)
	} else if err != nil {
		return r, err
	}
	r.open, err = disk.pair.admit(opened, place, true)
	if err != nil {
		return r, err
	}
	if err := disk.pair.bind(place); err != nil {
		return r, errors.Join(err, r.open.Close())
	}
	return r, nil
}

func startWithout(disk Disk, place string, reason error) error {
	if err := disk.pair.acceptDisk(disk.pair.snapshot().Replica, place); err != nil {
		return err
	}
	disk.Log.Warn("the mirror starts without its replica", "error", reason)
	return disk.pair.bind(place)
}

// adopt makes a replica with some fingerprint the disk's own, in the place of any other.
func (p *pair) adopt(place string, found fingerprint) error {
	if err := p.checkNames(); err != nil {
		return err
	}
	switch old := p.known.Place; {
	case old == "":
	case missing(old) && p.snapshot().Replaced:
		p.disk.Log.Warn("the disk has been replaced or changed, and its replica is missing; it is mirrored as it is",
			"replica", old)
	case missing(old):
		p.disk.Log.Warn("the replica is missing, so a new one is made", "replica", old)
	case p.snapshot().Replaced:
		return p.errReplaced(old)
	default:
		p.disk.Log.Warn("the disk gets a new replica, and the old one is no longer kept up to date", "old", old)
	}
	if err := p.update(func(s *pairState) { s.Replica, s.Replaced = &found, false }); err != nil {
		return err
	}
	return p.bind(place)
}

// checkNotLost refuses to make a missing disk anew while a replica or a cache may hold what is left of it.
func checkNotLost(disk Disk) error {
	mirrored, err := disk.findNotes(mirroredNote)
	if err != nil {
		return err
	}
	for _, n := range mirrored {
		if n.isAbout(disk) && !missing(n.Place) {
			return fmt.Errorf("%s is missing, and its replica %s may be all that is left of it; "+
				"copy that to its place or, to start anew, remove %v", disk.path, n.Place, mirrored)
		}
	}
	owed, err := disk.findNotes(owedNote)
	if len(owed) > 0 {
		return fmt.Errorf("%s is missing, and the cache %s may hold writes to it; "+
			"put it back or, to start anew, remove %v", disk.path, owed[0].Place, owed)
	}
	return err
}

func createReplica(disk Disk, path string) (r replica, err error) {
	if _, err := os.Stat(filepath.Dir(path)); err != nil {
		return r, err
	}
	blank := fingerprint{Blank: true}
	if disk.pair != nil {
		if err := disk.pair.adopt(path, blank); err != nil {
			return r, err
		}
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return r, err
	}
	disk.created(path)
	if err := errors.Join(file.Close(), syncFolderOf(path)); err != nil {
		return r, err
	}
	r.blank = true
	r.open, err = openReplicaFile(disk, path, true)
	if err == nil && disk.pair != nil {
		r.open = disk.pair.track(r.open, blank, true)
	}
	return r, err
}

// openReplicaFile grows a file only at the start, and only if it is empty or is the disk's own replica.
func openReplicaFile(disk Disk, path string, starting bool) (Filter, error) {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() { // a link has been put in its place
		return nil, rawdisk.Foreign(path)
	}
	file, size, err := rawdisk.OpenAlone(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s has gone, so %w; put it back, or restart to make a new one", path, errMismatch)
	} else if err != nil {
		return nil, err
	}
	switch {
	case size >= disk.Size:
	case starting && (size == 0 || disk.pair.isReplica(NewFile(file, 0, false), size)):
		err = file.Truncate(disk.Size)
	default:
		err = fmt.Errorf("%s has been cut short, or is another file, so %w; move it away", path, errMismatch)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return newNamedFile(file, disk.Direct), nil
}

// isReplica reports whether a file that is smaller than the disk is its replica from before the disk grew.
func (p *pair) isReplica(file Filter, size int64) bool {
	known := p.snapshot().Replica
	if known == nil {
		return true
	}
	same, _ := known.matches(file, size) // what cannot be read is not known to match
	return same
}

// temporaryReplica makes a replica in a file without a name, so it cannot be reopened once it is lost.
func temporaryReplica(disk Disk, folder string) (replica, error) {
	file, err := rawdisk.Scratch(folder)
	if err != nil {
		return replica{}, err
	}
	if err := file.Truncate(disk.Size); err != nil {
		return replica{}, errors.Join(err, file.Close())
	}
	gone := func() (Filter, error) { return nil, fs.ErrClosed }
	return replica{open: NewFile(file, 0, disk.Direct), blank: true, reopen: gone}, nil
}

func (m *Mirror) dial(disk Disk) (Filter, error) {
	address, err := nbd.ParseURI(m.To)
	if err != nil {
		return nil, err
	}
	client, err := nbd.Dial(address)
	if err != nil {
		return nil, err
	}
	if client.Size < disk.Size {
		err = fmt.Errorf("%s has %v, and the disk %v", m.To, node.Bytes(client.Size), node.Bytes(disk.Size))
		return nil, errors.Join(err, client.Close())
	}
	return client, nil
}

// adoptExport takes an NBD export that is new to the disk as its replica, with the checks that a raw device gets.
func (m *Mirror) adoptExport(disk Disk) (r replica, err error) {
	if !slices.Contains(m.DestroyData, m.To) {
		return r, rawdisk.Permitted(m.To, nil)
	}
	export, err := m.dial(disk)
	if err != nil {
		return r, err
	}
	r.open, r.givenUp = export, true
	err = rawdisk.Blank(m.To, readerAt{export}, export.(*nbd.Client).Size)
	if err == nil && disk.pair != nil {
		r.open, err = disk.pair.adoptExport(export, m.To)
	}
	if err != nil {
		return r, errors.Join(err, export.Close())
	}
	return r, nil
}

// adoptExport never copies a blank disk over data. The disk may have been lost with its notes,
// while destroy_data is still on the command line from the first start.
func (p *pair) adoptExport(export Filter, place string) (Filter, error) {
	if err := export.Flush(); err != nil {
		return nil, err
	}
	found, err := survey(export, p.disk.Size)
	if err != nil {
		return nil, err
	}
	if !found.Blank && p.fingerprint().Blank {
		return nil, fmt.Errorf("%s is blank and %s holds data, which may be all that is left of a disk, so %w; "+
			"copy it to the disk's place, or export a blank", p.disk.path, place, errMismatch)
	}
	return p.track(export, found, true), p.adopt(place, found)
}

type readerAt struct{ Filter }

func (r readerAt) ReadAt(p []byte, offset int64) (int, error) { return len(p), r.Read(p, offset) }
