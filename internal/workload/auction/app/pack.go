package app

import (
	"encoding/binary"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
)

// A pack is one file with all the images of a block. A file for each image
// would make a quarter of a million, and removing those can take a minute.
//
// It starts with an entry for each of the block's image ids: the image's offset
// and length, as 32-bit little-endian numbers. An id without an image has length 0.
const (
	packSuffix    = ".pack"
	packEntries   = itemIDs * imagesPerItem
	packEntrySize = 8
)

func (a *App) packPath(b block) string {
	return filepath.Join(a.dir, imageFolder, strconv.Itoa(int(b))+packSuffix)
}

// layOutPack reuses a buffer for a pack of the images, and returns the pack and the part that each is to fill.
func layOutPack(buffer []byte, images []imageRow) (pack []byte, parts [][]byte) {
	size := int64(packEntries * packEntrySize)
	for _, image := range images {
		size += image.bytes
	}
	if int64(cap(buffer)) < size {
		buffer = make([]byte, size)
	}
	pack = buffer[:size]
	offset := int64(packEntries * packEntrySize)
	clear(pack[:offset])
	for _, image := range images {
		entry := pack[image.id%packEntries*packEntrySize:]
		binary.LittleEndian.PutUint32(entry, uint32(offset))
		binary.LittleEndian.PutUint32(entry[4:], uint32(image.bytes))
		parts = append(parts, pack[offset:offset+image.bytes])
		offset += image.bytes
	}
	return pack, parts
}

// findInPack returns an image's part of its pack, or fs.ErrNotExist.
func findInPack(pack *os.File, id int64) (*io.SectionReader, error) {
	var entry [packEntrySize]byte
	if _, err := pack.ReadAt(entry[:], id%packEntries*packEntrySize); err != nil {
		return nil, err
	}
	offset, length := binary.LittleEndian.Uint32(entry[:]), binary.LittleEndian.Uint32(entry[4:])
	if length == 0 {
		return nil, fs.ErrNotExist
	}
	return io.NewSectionReader(pack, int64(offset), int64(length)), nil
}
