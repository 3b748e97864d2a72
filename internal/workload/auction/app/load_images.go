package app

import (
	"context"
	"hash/crc32"

	"tilemark/internal/workload"
	"tilemark/internal/workload/kit/datagen"
)

// imageRow describes an image.
type imageRow struct{ id, bytes, crc int64 }

// writeImages creates a block's pack. The buffer is kept from one call to the next.
func (a *App) writeImages(ctx context.Context, b block, buffer *[]byte) ([]imageRow, error) {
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

	p := layOut(*buffer, images)
	*buffer = p.whole
	for i, part := range p.parts {
		s.Image(part)
		if a.sample {
			paint(part, a.seed, images[i].id)
		}
		images[i].crc = int64(crc32.Checksum(part, workload.CRCTable))
	}
	return images, a.images.put(ctx, p)
}
