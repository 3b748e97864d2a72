package iofilter

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"tilemark/internal/node"
	"tilemark/internal/storage/rawdisk"
)

const (
	storeMagic  = "tilemark cache 1\n"
	cacheSuffix = ".cache"
	// The header's block is followed by one with the count of flushes, and by a register with the disk's fingerprint.
	flushesAt, fingerprintAt = Block, 2 * Block
	mostSlots                = 1 << 28
)

// storeHeader follows the magic, as a line of JSON.
type storeHeader struct {
	// Disk is its full name. It is empty for a temporary one.
	Disk  string `json:"disk"`
	Size  int64  `json:"size"`
	Slots int64  `json:"slots"`
	// ID is new at each start of a write-back cache. Without one, the store has no count and no fingerprint.
	ID string `json:"id,omitempty"`
	// Folder is where the store was then.
	Folder string `json:"folder,omitempty"`
}

// readHeader returns the zero value if a store is blank, damaged or a temporary disk's.
func readHeader(file Filter, path string) (storeHeader, error) {
	block := make([]byte, Block)
	err := file.Read(block, 0)
	if err != nil && !errors.Is(err, errCutShort) {
		return storeHeader{}, err
	}
	var found storeHeader
	text, ours := bytes.CutPrefix(block, []byte(storeMagic))
	valid := ours && json.NewDecoder(bytes.NewReader(text)).Decode(&found) == nil
	if !valid || found.Disk == "" || found.Slots <= 0 || found.Slots > mostSlots {
		return storeHeader{}, nil
	}
	found.Disk = follow(found.Disk, found.Folder, filepath.Dir(path))
	return found, nil
}

// openStore returns an empty store, and the link through which the cache must reach the disk.
func (c *Cache) openStore(disk Disk, next Filter) (*pageStore, Filter, error) {
	path, err := disk.placeOf(c.On, cacheSuffix)
	if err != nil {
		return nil, nil, err
	}
	file, room, err := c.openFile(disk, path)
	if err != nil {
		return nil, nil, err
	}
	s := &pageStore{
		file: NewFile(file, 0, disk.Direct), start: tableStart(room > 0),
		slots: int64(c.SizeFor(node.Bytes(disk.Size)) / pageSize),
	}
	err = recoverStore(disk, *s, path, next)
	if err == nil {
		err = s.layOut(file, room)
	}
	if err == nil {
		next, err = c.bind(s, disk, path, next)
	}
	if err != nil {
		return nil, nil, errors.Join(fmt.Errorf("%s: %w", path, err), file.Close())
	}
	return s, next, nil
}

func tableStart(device bool) int64 {
	if device {
		return rawdisk.Margin
	}
	return pageSize
}

// openFile returns a device with its size, or a file that is ours.
func (c *Cache) openFile(disk Disk, path string) (file *os.File, room int64, err error) {
	info, err := os.Stat(path)
	switch {
	case disk.nameless(c.On):
		file, err = rawdisk.Scratch(filepath.Dir(path))
		return file, 0, err
	case err == nil && rawdisk.IsDevice(info):
		return rawdisk.Claim(path, c.DestroyData)
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return nil, 0, err
	case err != nil:
		// It is ours from the moment that it has its name.
		if _, err := os.Lstat(path); err == nil {
			return nil, 0, rawdisk.Foreign(path)
		}
		if err := writeAtomically(path, storeMagic+string(make([]byte, Block-len(storeMagic)))); err != nil {
			return nil, 0, err
		}
		disk.created(path)
	}
	if file, _, err = rawdisk.OpenAlone(path); err != nil {
		return nil, 0, err
	}
	magic := make([]byte, len(storeMagic))
	if _, err := file.ReadAt(magic, 0); err != nil || string(magic) != storeMagic {
		return nil, 0, errors.Join(rawdisk.Foreign(path), file.Close())
	}
	return file, 0, nil
}

// layOut empties a store, and leaves its header blank. Room is the size of a device, and 0 for a file.
func (s *pageStore) layOut(file *os.File, room int64) error {
	if err := s.writeHeader(nil); err != nil {
		return err
	}
	if room == 0 {
		if err := rawdisk.Reserve(file, s.place(s.slots)); err != nil {
			return err
		}
	} else if s.place(s.slots)+rawdisk.Margin > room {
		return fmt.Errorf("it has only %v; lower the cache's size", node.Bytes(room))
	}
	return s.clear()
}

// bind gives an empty store to a disk. Under write-back, the store learns the disk's fingerprint and the disk
// gets its notes, in that order, so that a crash leaves no note without its store.
func (c *Cache) bind(s *pageStore, disk Disk, path string, next Filter) (Filter, error) {
	header := storeHeader{Size: disk.Size, Slots: s.slots}
	if disk.persistent() {
		header.Disk = disk.fullName()
	}
	if !disk.persistent() || c.Mode != WriteBack {
		return next, s.writeHeader(&header)
	}
	header.ID, header.Folder = rand.Text(), filepath.Dir(path)
	found, err := disk.survey()
	if err != nil {
		return nil, err
	}
	content, err := newRegister(found)
	if err != nil {
		return nil, err
	}
	err = errors.Join(s.file.Write(formatCount(0), flushesAt), s.file.Write(content, fingerprintAt), s.file.Flush())
	if err != nil {
		return nil, err
	}
	if err := s.writeHeader(&header); err != nil {
		return nil, err
	}
	s.owed, err = disk.writeNotes(owedNote, note{ID: header.ID, Place: path})
	return &tracker{Filter: next, current: found, save: s.fingerprints().store}, err
}

func (s *pageStore) fingerprints() *register[fingerprint] {
	return &register[fingerprint]{file: s.file, start: fingerprintAt}
}

// writeHeader writes the header, or a blank one for nil.
func (s *pageStore) writeHeader(header *storeHeader) error {
	var line []byte
	if header != nil {
		line, _ = json.Marshal(header) // it has only strings and numbers
	}
	block := make([]byte, Block)
	if copy(block[copy(block, storeMagic):], line) < len(line) {
		return errors.New("the paths of the disk and its cache are too long")
	}
	if err := s.file.Write(block, 0); err != nil {
		return err
	}
	return s.file.Flush()
}
