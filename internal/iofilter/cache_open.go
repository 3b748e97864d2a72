package iofilter

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"tilemark/internal/node"
	"tilemark/internal/rawdisk"
)

const (
	storeMagic = "tilemark cache 1\n"
	// The suffixes of a cache's own file, and of the note that it may hold what the disk lacks.
	cacheSuffix, owedSuffix = ".cache", ".owed"
)

// storeHeader follows the magic, as a line of JSON.
type storeHeader struct {
	// Disk is its full name. It is empty for a temporary one.
	Disk  string `json:"disk"`
	Size  int64  `json:"size"`
	Slots int64  `json:"slots"`
}

// checkNothingOwed refuses a disk whose latest data may be in a cache other than the chain's, which is nil if it has none.
func checkNothingOwed(disk Disk, cache *Cache) error {
	owed := disk.note(owedSuffix)
	holder, err := owed.read()
	if holder == "" {
		return err
	}
	if cache != nil {
		if path, _ := disk.placeOf(cache.On, cacheSuffix); path == holder {
			return nil
		}
	}
	return fmt.Errorf("the latest writes to %s may be only in the cache %s; serve it with that cache once more or, to give them up, remove %s", disk.Name, holder, owed)
}

// openStore returns an empty store.
func (c *Cache) openStore(disk Disk, next Filter) (*pageStore, error) {
	path, err := disk.placeOf(c.On, cacheSuffix)
	if err != nil {
		return nil, err
	}
	s := &pageStore{start: pageSize, slots: int64(c.SizeFor(node.Bytes(disk.Size)) / pageSize), owed: disk.note(owedSuffix)}
	file, room, err := c.openFile(disk, path)
	if err != nil {
		return nil, err
	}
	if s.file = NewFile(file, 0, disk.Direct); room > 0 {
		s.start = rawdisk.Margin
	}
	if err := c.prepare(s, disk, path, next, func() error {
		if room == 0 {
			return rawdisk.Reserve(file, s.place(s.slots))
		} else if s.place(s.slots)+rawdisk.Margin > room {
			return fmt.Errorf("it has only %v; lower the cache's size", node.Bytes(room))
		}
		return nil
	}); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), file.Close())
	}
	return s, nil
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
		if err := writeWhole(path, storeMagic+string(make([]byte, Block-len(storeMagic)))); err != nil {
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

// prepare recovers what the store holds, and lays it out anew. At every moment its header is either blank or true.
func (c *Cache) prepare(s *pageStore, disk Disk, path string, next Filter, makeRoom func() error) error {
	header := storeHeader{Size: disk.Size, Slots: s.slots}
	if !disk.Temporary {
		header.Disk = disk.fullName()
	}
	if err := s.recover(disk, header, next); err != nil {
		return err
	}
	line, _ := json.Marshal(header) // it has only a string and numbers
	for _, step := range []func() error{func() error { return s.stamp(nil) }, makeRoom, s.clear, func() error { return s.stamp(line) }} {
		if err := step(); err != nil {
			return err
		}
	}
	if c.Mode == WriteBack {
		return s.owed.write(path)
	}
	return nil
}

func (s *pageStore) stamp(header []byte) error {
	block := make([]byte, Block)
	if copy(block[copy(block, storeMagic):], header) < len(header) {
		return errors.New("the disk's name is too long")
	}
	if err := s.file.Write(block, 0); err != nil {
		return err
	}
	return s.file.Flush()
}

// recover writes back what a crash left. It refuses a store that holds another disk's writes, or lacks those that the disk is owed.
func (s *pageStore) recover(disk Disk, own storeHeader, next Filter) error {
	holder, err := s.owed.read()
	if err != nil {
		return err
	}
	block, found := make([]byte, Block), storeHeader{}
	if err := s.file.Read(block, 0); err != nil && !errors.Is(err, errCutShort) {
		return err
	} else if err == nil && bytes.HasPrefix(block, []byte(storeMagic)) {
		_ = json.NewDecoder(bytes.NewReader(block[len(storeMagic):])).Decode(&found) // a blank one leaves it zero
	}
	const mostSlots = 1 << 28
	if found.Disk == "" || found.Slots <= 0 || found.Slots > mostSlots {
		if holder != "" {
			return fmt.Errorf("it should hold the latest writes to %s, and is empty or damaged; to give them up, remove %s", disk.Name, s.owed)
		}
		return nil
	}
	old := *s
	old.slots = found.Slots
	if holder != "" && found.Size == own.Size && found.Disk == own.Disk && !disk.New {
		return old.settle(disk, next)
	}
	if pairs, err := old.recorded(); len(pairs) > 0 {
		return fmt.Errorf("it holds writes to %s that this disk has no note of; serve that disk with it or, to give them up, remove or clear the cache", found.Disk)
	} else if err != nil || holder == "" {
		return err
	}
	return s.owed.remove()
}
