package iofilter

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
)

// recovery is a store as it is found at a start.
type recovery struct {
	pageStore
	header storeHeader
	disk   Disk
}

// recoverStore writes back what a crash left. It changes nothing unless the store and the disk belong together.
func recoverStore(disk Disk, s pageStore, path string, next Filter) error {
	header, err := readHeader(s.file, path)
	if err != nil {
		return err
	}
	s.slots, s.owed = header.Slots, disk.owed
	r := recovery{s, header, disk}
	entries, err := r.recorded()
	if errors.Is(err, errCutShort) {
		return r.refuse("has been cut short")
	} else if err != nil {
		return err
	}
	if err := r.checkNotes(path, len(entries) > 0); err != nil || header.Disk == "" {
		return err
	}
	// If the store is a copy, the original keeps its notes.
	r.owed = slices.DeleteFunc(slices.Clone(r.owed), func(n note) bool {
		return !samePlace(n.Place, path) && !missing(n.Place)
	})
	if len(entries) == 0 {
		return r.releaseEmpty()
	}
	if next, err = r.checkDisk(next); err != nil {
		return err
	}
	if err := r.checkPages(entries); err != nil {
		return err
	}
	disk.Log.Info("writing back what the cache held", "pages", len(entries))
	return r.settle(disk, next)
}

// checkNotes refuses a store that lacks the writes that the disk is owed.
func (r recovery) checkNotes(path string, dirty bool) error {
	for _, n := range r.owed {
		own := n.ID == r.header.ID && r.header.Disk != ""
		if n.ID == "" { // the first format knows its cache only by name
			own = own && (samePlace(n.Place, path) || missing(n.Place) && dirty)
		}
		switch {
		case !own && !samePlace(n.Place, path):
			return errOwed(r.disk, r.owed)
		case r.header.Disk == "":
			return fmt.Errorf("it should hold the latest writes to %s, and is empty or damaged; "+
				"put the right cache back or, to give them up, remove %v", r.disk.Name, r.owed)
		case !own || n.flushes > r.countedFlushes():
			return fmt.Errorf("it should hold the latest writes to %s, and is another cache or an older copy; "+
				"put the right one back or, to give them up, remove %v", r.disk.Name, r.owed)
		}
	}
	return nil
}

// countedFlushes returns the store's count of flushes, or 0 if it cannot be read.
func (r recovery) countedFlushes() int64 {
	text := formatCount(0)
	if r.file.Read(text, flushesAt) != nil {
		return 0
	}
	count, _ := parseCount(string(text))
	return count
}

// releaseEmpty removes the notes of a store that holds no writes. It warns if they were another disk's.
func (r recovery) releaseEmpty() error {
	if len(r.owed) == 0 || r.header.ID == "" {
		return release(r.disk, r.owed)
	}
	found, err := r.fingerprints().load()
	if err == nil && !holds(r.disk.path, found, r.disk.Size) {
		r.disk.Log.Warn("the disk has been replaced or changed since its cache was last used; the cache held no writes")
	}
	return release(r.disk, r.owed)
}

// refuse says why the store's writes are not written back.
func (r recovery) refuse(reason string) error {
	giveUp := "remove or clear the cache"
	if len(r.owed) > 0 {
		giveUp += fmt.Sprintf(", and remove %v", r.owed)
	}
	return fmt.Errorf("it holds writes to %s, and %s; "+
		"serve the disk that they were made to with it or, to give them up, %s", r.header.Disk, reason, giveUp)
}

// checkDisk refuses another disk than the store's. It returns the link through which to write back.
func (r recovery) checkDisk(next Filter) (Filter, error) {
	disk, other := r.disk, r.refuse(r.disk.path+" is another disk, a blank or an older copy")
	if disk.New || !disk.persistent() || r.header.Size != disk.Size {
		return nil, other
	}
	if r.header.ID == "" {
		// The first format knows its disk only by name.
		moved := missing(r.header.Disk) && filepath.Base(r.header.Disk) == disk.Name
		if len(r.owed) == 0 || r.header.Disk != disk.fullName() && !moved {
			return nil, r.refuse(disk.path + " has no note of them")
		}
		return next, nil
	}
	saved := r.fingerprints()
	found, err := saved.load()
	if errors.Is(err, errNoValue) {
		return nil, r.refuse(err.Error())
	} else if err != nil {
		return nil, err
	}
	same, err := found.matches(disk.file, disk.Size)
	if err != nil {
		return nil, err
	} else if !same {
		return nil, other
	}
	if original := originalOf(disk, r.header, found); original != "" {
		return nil, r.refuse(fmt.Sprintf("that disk is %s, unless you remove it", original))
	}
	return &tracker{Filter: next, current: found, save: saved.store}, nil
}

// checkPages refuses to undo what has been written to the disk without the cache. Where the table does not say
// what the disk should hold, the disk's content is kept aside.
func (r recovery) checkPages(entries []entry) error {
	if err := checkTable(entries, r.disk.Size); err != nil {
		return err
	}
	aside := &displaced{disk: r.disk, from: r.disk.path}
	defer aside.close()
	onDisk, cached := make([]byte, pageSize), make([]byte, pageSize)
	for _, e := range entries {
		offset := e.page * pageSize
		length := min(pageSize, r.disk.Size-offset)
		err := errors.Join(r.disk.file.Read(onDisk[:length], offset), r.read(cached[:length], e.slot, 0))
		if err != nil {
			return err
		}
		if e.base == unknownBase {
			if err := aside.keep(onDisk[:length], cached[:length], offset); err != nil {
				return err
			}
		} else if e.base != baseOf(onDisk[:length]) {
			return r.refuse(fmt.Sprintf("%s has other data at byte %d than it had when they were made",
				r.disk.path, offset))
		}
	}
	return nil
}
