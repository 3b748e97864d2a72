package app

import (
	"context"
	"hash/crc32"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"tilemark/internal/workload/auction/wire"
	"tilemark/internal/workload/datagen"
)

// removers is how many packs are removed at once. A file system that discards freed space waits for the disk at each file.
const removers = 16

// imageRow describes an image.
type imageRow struct{ id, bytes, crc int64 }

// writeImages creates a block's pack. The buffer is kept from one call to the next.
func (a *App) writeImages(b block, buffer *[]byte) ([]imageRow, error) {
	s := datagen.New(a.seed, "images", int(b))
	var images []imageRow
	add := func(item int64, slot, meanBytes int) {
		images = append(images, imageRow{id: imageID(item, slot), bytes: int64(s.Around(meanBytes))})
	}
	for i := range b.liveItems(a.seed) {
		add(b.liveItem(i), thumbnailSlot, thumbnailBytes)
		add(b.liveItem(i), fullImageSlot, fullImageBytes)
		for preview := range s.Between(fewestPreviews, mostPreviews) {
			add(b.liveItem(i), firstPreviewSlot+preview, previewBytes)
		}
	}
	for i := range a.history.items {
		add(b.pastItem(i), thumbnailSlot, thumbnailBytes)
	}

	var parts [][]byte
	*buffer, parts = layOutPack(*buffer, images)
	for i, part := range parts {
		s.Image(part)
		images[i].crc = int64(crc32.Checksum(part, wire.CRCTable))
	}
	return images, datagen.WriteFile(a.packPath(b), *buffer)
}

// removeImages removes the packs of a block and all later ones, and reports whether there were any.
func (a *App) removeImages(ctx context.Context, from block) (removed bool, err error) {
	packs, err := os.ReadDir(filepath.Join(a.dir, imageFolder))
	if err != nil {
		return false, err
	}
	var group errgroup.Group
	group.SetLimit(removers)
	for _, pack := range packs {
		n, err := strconv.Atoi(strings.TrimSuffix(pack.Name(), packSuffix))
		if err != nil || block(n) < from {
			continue
		}
		removed = true
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return os.Remove(a.packPath(block(n)))
		})
	}
	return removed, group.Wait()
}
