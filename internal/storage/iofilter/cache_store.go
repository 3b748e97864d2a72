package iofilter

import (
	"encoding/binary"
	"fmt"

	"tilemark/internal/storage/iofilter/nbd"
)

// pageStore is a cache's file: a header, a table and the slots. The table has a word for each slot, which is 0
// unless its page was dirty at a flush. Then its low bits are one more than the page's number, and the rest its base.
type pageStore struct {
	file Filter
	// start is where the table begins.
	start, slots int64
	// owed holds the notes that exist while the store may hold what the disk lacks.
	owed notes
	// flushes is counted in the store and in those notes, which tells an older copy of the store from the latest.
	flushes int64
}

const (
	noPage   = -1
	wordSize = 8
	pageBits = 40
)

// base is a checksum of what the disk holds in the place of a dirty page.
type base uint32

// unknownBase is that of a page that may be partly written back, and of all pages in the first format.
const unknownBase base = 0

func baseOf(page []byte) base { return base(max(1, checksum(page)>>(pageBits-32))) }

// entry is a word of the table.
type entry struct {
	slot, page int64
	base       base
}

func (s *pageStore) tableSize() int64 { return (s.slots*wordSize + pageSize - 1) / pageSize * pageSize }

// place returns where a slot begins or, given the number of slots, where the last ends.
func (s *pageStore) place(slot int64) int64 { return s.start + s.tableSize() + slot*pageSize }

func (s *pageStore) read(p []byte, slot, within int64) error {
	return s.file.Read(p, s.place(slot)+within)
}

func (s *pageStore) write(p []byte, slot, within int64) error {
	return s.file.Write(p, s.place(slot)+within)
}

func (s *pageStore) record(e entry) error {
	word := uint64(e.base)<<pageBits | uint64(e.page+1)
	return s.file.Write(binary.LittleEndian.AppendUint64(nil, word), s.start+e.slot*wordSize)
}

// recorded returns the entries of the dirty pages.
func (s *pageStore) recorded() (entries []entry, err error) {
	part := make([]byte, pageSize)
	for slot := range s.slots {
		within := slot * wordSize % pageSize
		if within == 0 {
			if err := s.file.Read(part, s.start+slot*wordSize); err != nil {
				return nil, err
			}
		}
		if word := binary.LittleEndian.Uint64(part[within:]); word != 0 {
			entries = append(entries, entry{slot, int64(word&(1<<pageBits-1)) - 1, base(word >> pageBits)})
		}
	}
	return entries, nil
}

func checkTable(entries []entry, diskSize int64) error {
	for _, e := range entries {
		if e.page < 0 || e.page > (diskSize-1)/pageSize {
			return fmt.Errorf("its table is damaged: slot %d names page %d", e.slot, e.page)
		}
	}
	return nil
}

// forgetBases clears entries' checksums. It must precede writing recorded pages back, since a crash can leave those
// half written.
func (s *pageStore) forgetBases(entries ...entry) error {
	known := false
	for _, e := range entries {
		if e.base == unknownBase {
			continue
		}
		known = true
		if err := s.record(entry{e.slot, e.page, unknownBase}); err != nil {
			return err
		}
	}
	if !known {
		return nil
	}
	return s.file.Flush()
}

// flush makes the slots durable, and counts that.
func (s *pageStore) flush() error {
	if len(s.owed) == 0 {
		return s.file.Flush()
	}
	s.flushes++
	if err := s.file.Write(formatCount(s.flushes), flushesAt); err != nil {
		return err
	}
	if err := s.file.Flush(); err != nil {
		return err
	}
	for _, n := range s.owed {
		_ = n.setFlushes(s.flushes) // the data is durable, and a count that stays too low refuses nothing
	}
	return nil
}

// settle writes the recorded pages to the disk, and then clears the table.
func (s *pageStore) settle(disk Disk, next Filter) error {
	entries, err := s.recorded()
	if err != nil {
		return err
	}
	if err := checkTable(entries, disk.Size); err != nil {
		return err
	}
	if err := s.forgetBases(entries...); err != nil {
		return err
	}
	err = forEachParallel(span{0, int64(len(entries))}, func(i int64) error {
		offset := entries[i].page * pageSize
		whole := nbd.Buffer(int(min(pageSize, disk.Size-offset)))
		defer nbd.Release(whole)
		if err := s.read(*whole, entries[i].slot, 0); err != nil {
			return err
		}
		return next.Write(*whole, offset)
	})
	if err == nil {
		err = next.Flush()
	}
	if err != nil {
		return fmt.Errorf("writing back %d pages: %w", len(entries), err)
	}
	if err := s.clear(); err != nil {
		return err
	}
	return release(disk, s.owed)
}

func (s *pageStore) clear() error {
	if err := s.file.Write(make([]byte, s.tableSize()), s.start); err != nil {
		return err
	}
	return s.file.Flush()
}
