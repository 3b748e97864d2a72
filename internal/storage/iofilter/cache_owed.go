package iofilter

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"tilemark/internal/storage/rawdisk"
)

// findOwed returns the notes of the caches that may hold what a disk lacks. It refuses the disk unless the
// chain's cache, which is nil if there is none, could be the one. recoverStore then makes sure of it.
func findOwed(disk Disk, cache *Cache) (notes, error) {
	owed, err := disk.findNotes(owedNote)
	if err != nil {
		return nil, err
	}
	if len(owed) == 0 && !disk.New {
		owed = owedByContent(disk).withCopies(owedNote)
	}
	if len(owed) == 0 {
		return nil, forgetLabel(disk)
	}
	if cache == nil {
		return nil, errOwed(disk, owed)
	}
	path, err := disk.placeOf(cache.On, cacheSuffix)
	if err != nil {
		return nil, err
	}
	if missing(path) {
		return nil, errOwed(disk, owed)
	}
	return owed, nil
}

func errOwed(disk Disk, owed notes) error {
	holder := owed[len(owed)-1].Place
	if missing(holder) {
		return fmt.Errorf("the latest writes to %s may be only in the cache %s, which is missing; "+
			"put it back, name its new place as cache.on or, to give them up, remove %v", disk.Name, holder, owed)
	}
	return fmt.Errorf("the latest writes to %s may be only in the cache %s; "+
		"serve it once more with that as cache.on or, to give them up, remove %v", disk.Name, holder, owed)
}

// owedByContent finds the notes of a disk that has a new name and no label, by the fingerprint in each cache.
func owedByContent(disk Disk) (owed notes) {
	for _, n := range disk.otherNotes(owedNote) {
		found, dirty := peekAtStore(n.Place, disk.Size)
		if !dirty {
			continue
		}
		same, _ := found.matches(disk.file, disk.Size) // a disk that cannot be read fails its clients too
		switch {
		case !same:
		case n.isAbout(disk) || !holds(n.Disk, found, disk.Size):
			owed = append(owed, n)
		case !found.Blank:
			disk.Log.Warn("this looks like a copy of a disk whose latest writes are only in its cache; "+
				"if so it lacks them, so serve that disk with its cache and copy it again",
				"of", n.Disk, "cache", n.Place)
		}
	}
	return owed
}

// peekAtStore returns the fingerprint in a store that is not in use, and holds writes to a disk of some size.
func peekAtStore(path string, size int64) (found fingerprint, dirty bool) {
	file, _, err := rawdisk.OpenAlone(path)
	if err != nil {
		return found, false
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return found, false
	}
	s := pageStore{file: NewFile(file, 0, false), start: tableStart(rawdisk.IsDevice(info))}
	header, err := readHeader(s.file, path)
	if err != nil || header.ID == "" || header.Size != size {
		return found, false
	}
	s.slots = header.Slots
	entries, unread := s.recorded()
	found, err = s.fingerprints().load()
	return found, errors.Join(unread, err) == nil && len(entries) > 0
}

// holds reports whether the file or device at a path has a fingerprint.
func holds(path string, wanted fingerprint, size int64) bool {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() && !rawdisk.IsDevice(info) {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	same, _ := wanted.matches(NewFile(file, 0, false), size) // what cannot be read is not known to match
	return same
}

// forgetLabel warns of a label whose notes have gone, and removes it. That is how a cache's writes are given up.
func forgetLabel(disk Disk) error {
	labelled := labelOf(disk.path, owedNote)
	if labelled.ID == "" {
		return nil
	}
	disk.Log.Warn("the notes of the disk's write-back cache have gone; "+
		"without that cache, it may lack its latest writes", "notes", labelled.Notes)
	return rawdisk.RemoveLabel(disk.file.file, owedNote.labelName())
}

// originalOf returns another file that has a better claim to a store than the disk has, or "".
func originalOf(disk Disk, header storeHeader, found fingerprint) string {
	if !samePlace(header.Disk, disk.fullName()) && labelOf(header.Disk, owedNote).ID == header.ID {
		return header.Disk
	}
	if labelOf(disk.path, owedNote).ID == header.ID {
		return ""
	}
	if !samePlace(header.Disk, disk.fullName()) && holds(header.Disk, found, disk.Size) {
		return header.Disk
	}
	folder := filepath.Dir(disk.fullName())
	entries, _ := os.ReadDir(folder) // one that cannot be listed has none to offer
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		if labelOf(path, owedNote).ID == header.ID && holds(path, found, disk.Size) {
			return path
		}
	}
	return ""
}

// release removes what says that a disk is owed writes.
func release(disk Disk, owed notes) error {
	if !disk.persistent() {
		return nil
	}
	if err := rawdisk.RemoveLabel(disk.file.file, owedNote.labelName()); err != nil {
		return err
	}
	return owed.remove()
}
