package app

import (
	"hash/crc32"

	"tilemark/internal/workload"
	"tilemark/internal/workload/datagen"
	"tilemark/internal/workload/dataset"
)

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

	contents := make([]dataset.Content, len(images))
	for i, image := range images {
		contents[i] = dataset.Content{Slot: int(image.id % packSlots), Bytes: image.bytes}
	}
	var parts [][]byte
	*buffer, parts = a.packs.LayOut(*buffer, contents)
	for i, part := range parts {
		s.Image(part)
		images[i].crc = int64(crc32.Checksum(part, workload.CRCTable))
	}
	return images, datagen.WriteFile(a.packs.Path(int(b)), *buffer)
}
