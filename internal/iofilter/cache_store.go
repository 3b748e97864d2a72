package iofilter

import (
	"encoding/binary"
	"fmt"

	"tilemark/internal/iofilter/nbd"
)

// pageStore is a cache's file: a header, a table and the slots. The table has a word for each slot, which
// is one more than the number of its page if that was dirty at a flush, and otherwise 0.
type pageStore struct {
	file Filter
	// start is where the table begins.
	start, slots int64
	// owed exists while the store may hold what the disk lacks.
	owed note
}

const (
	noPage   = -1
	wordSize = 8
)

func (s *pageStore) tableSize() int64 { return (s.slots*wordSize + pageSize - 1) / pageSize * pageSize }

// place returns where a slot begins or, given the number of slots, where the last ends.
func (s *pageStore) place(slot int64) int64 { return s.start + s.tableSize() + slot*pageSize }

func (s *pageStore) read(p []byte, slot, within int64) error {
	return s.file.Read(p, s.place(slot)+within)
}

func (s *pageStore) write(p []byte, slot, within int64) error {
	return s.file.Write(p, s.place(slot)+within)
}

func (s *pageStore) record(slot, page int64) error {
	return s.file.Write(binary.LittleEndian.AppendUint64(nil, uint64(page+1)), s.start+slot*wordSize)
}

// recorded returns the pairs of slot and page that the table holds.
func (s *pageStore) recorded() (pairs [][2]int64, err error) {
	table := make([]byte, s.tableSize())
	if err := s.file.Read(table, s.start); err != nil {
		return nil, err
	}
	for slot := range s.slots {
		if word := binary.LittleEndian.Uint64(table[slot*wordSize:]); word != 0 {
			pairs = append(pairs, [2]int64{slot, int64(word) - 1})
		}
	}
	return pairs, nil
}

// settle writes the recorded pages to the disk, and then clears the table.
func (s *pageStore) settle(disk Disk, next Filter) error {
	pairs, err := s.recorded()
	if err != nil {
		return err
	}
	for _, pair := range pairs {
		if pair[1] < 0 || pair[1] > (disk.Size-1)/pageSize {
			return fmt.Errorf("its table is damaged: slot %d names page %d", pair[0], pair[1])
		}
	}
	err = together(span{0, int64(len(pairs))}, func(i int64) error {
		slot, offset := pairs[i][0], pairs[i][1]*pageSize
		whole := nbd.Buffer(int(min(pageSize, disk.Size-offset)))
		defer nbd.Release(whole)
		if err := s.read(*whole, slot, 0); err != nil {
			return err
		}
		return next.Write(*whole, offset)
	})
	if err == nil {
		err = next.Flush()
	}
	if err != nil {
		return fmt.Errorf("writing back %d pages: %w", len(pairs), err)
	}
	if err := s.clear(); err != nil {
		return err
	}
	if named, err := s.owed.read(); named == "" {
		return err
	}
	return s.owed.remove()
}

func (s *pageStore) clear() error {
	if err := s.file.Write(make([]byte, s.tableSize()), s.start); err != nil {
		return err
	}
	return s.file.Flush()
}
