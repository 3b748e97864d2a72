package dataset

import (
	"context"
	"encoding/binary"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"
)

// Packs is a folder with one file for each block, which holds all of the block's images or messages.
// A file for each of those would make a quarter of a million, and removing them can take a minute.
//
// A pack starts with an entry for each slot: the offset and length of what
// it holds, as 32-bit little-endian numbers. An empty slot has length 0.
type Packs struct {
	Dir string
	// Slots is the number in each pack.
	Slots int
}

// EntrySize is the bytes that a pack takes for each slot.
const EntrySize = 8

const packSuffix = ".pack"

// Content is the place and the size of one thing in a pack.
type Content struct {
	Slot  int
	Bytes int64
}

// Path returns the file of a block.
func (p Packs) Path(block int) string { return filepath.Join(p.Dir, strconv.Itoa(block)+packSuffix) }

// LayOut reuses a buffer for a pack, and returns the pack and the part of it that each of its contents is to fill.
func (p Packs) LayOut(buffer []byte, contents []Content) (pack []byte, parts [][]byte) {
	offset := int64(p.Slots * EntrySize)
	size := offset
	for _, c := range contents {
		size += c.Bytes
	}
	if int64(cap(buffer)) < size {
		buffer = make([]byte, size)
	}
	pack = buffer[:size]
	clear(pack[:offset])
	for _, c := range contents {
		entry := pack[c.Slot*EntrySize:]
		binary.LittleEndian.PutUint32(entry, uint32(offset))
		binary.LittleEndian.PutUint32(entry[4:], uint32(c.Bytes))
		parts = append(parts, pack[offset:offset+c.Bytes])
		offset += c.Bytes
	}
	return pack, parts
}

// Read calls a function with a reader of a slot's content, or returns fs.ErrNotExist if the slot is empty.
func (p Packs) Read(block, slot int, read func(*io.SectionReader) error) error {
	// O_NONBLOCK means nothing to a regular file, but saves package os four system calls.
	pack, err := os.OpenFile(p.Path(block), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer pack.Close()
	var entry [EntrySize]byte
	if _, err := pack.ReadAt(entry[:], int64(slot)*EntrySize); err != nil {
		return err
	}
	offset, length := binary.LittleEndian.Uint32(entry[:]), binary.LittleEndian.Uint32(entry[4:])
	if length == 0 {
		return fs.ErrNotExist
	}
	return read(io.NewSectionReader(pack, int64(offset), int64(length)))
}

// Remove removes the packs of a block and all later ones, and reports whether there were any.
func (p Packs) Remove(ctx context.Context, from int) (removed bool, err error) {
	return RemoveFiles(ctx, p.Dir, func(name string) bool {
		n, err := strconv.Atoi(strings.TrimSuffix(name, packSuffix))
		return err == nil && n >= from
	})
}

// removers is how many files are removed at once.
// A file system that discards freed space waits for the disk at each file.
const removers = 16

// RemoveFiles removes those of a folder's files that are unwanted, and reports whether there were any.
func RemoveFiles(ctx context.Context, dir string, unwanted func(name string) bool) (removed bool, err error) {
	files, err := os.ReadDir(dir)
	if err != nil {
		return false, err
	}
	var group errgroup.Group
	group.SetLimit(removers)
	for _, file := range files {
		if !unwanted(file.Name()) {
			continue
		}
		removed = true
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return os.Remove(filepath.Join(dir, file.Name()))
		})
	}
	return removed, group.Wait()
}
