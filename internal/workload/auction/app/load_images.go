package app

import (
	"context"
	"hash/crc32"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sync/errgroup"

	"tilemark/internal/workload/auction/wire"
	"tilemark/internal/workload/datagen"
)

// removers is how many folders are removed at once. A file system that discards freed space waits for the disk at each file.
const removers = 16

// imageRow describes an image file.
type imageRow struct{ id, bytes, crc int64 }

// writeImages creates a block's folder of images.
func (a *App) writeImages(ctx context.Context, b block, buffer *[2 * fullImageBytes]byte) ([]imageRow, error) {
	if err := os.Mkdir(filepath.Join(a.dir, imageFolder, strconv.Itoa(int(b))), 0o755); err != nil {
		return nil, err
	}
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

	for i, image := range images {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		data := buffer[:image.bytes]
		s.Image(data)
		images[i].crc = int64(crc32.Checksum(data, wire.CRCTable))
		if err := datagen.WriteFile(a.dir+imageURL(image.id), data); err != nil {
			return nil, err
		}
	}
	return images, nil
}

// removeImages removes the folders of a block and all later ones, and reports whether there were any.
func (a *App) removeImages(ctx context.Context, from block) (removed bool, err error) {
	root := filepath.Join(a.dir, imageFolder)
	folders, err := os.ReadDir(root)
	if err != nil {
		return false, err
	}
	var group errgroup.Group
	group.SetLimit(removers)
	for _, folder := range folders {
		if n, err := strconv.Atoi(folder.Name()); err != nil || block(n) < from {
			continue
		}
		removed = true
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return os.RemoveAll(filepath.Join(root, folder.Name()))
		})
	}
	return removed, group.Wait()
}
