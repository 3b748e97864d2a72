package app

import (
	"tilemark/internal/workload/kit/datagen"
	"tilemark/internal/workload/kit/dataset"
)

// writePictures creates a block's pack, and returns the pictures of its people and then those of its events.
// A loaded person has only a thumbnail. The buffer is kept from one call to the next.
func (a *App) writePictures(b block, buffer *[]byte) ([]picture, error) {
	s := datagen.New(a.seed, "pictures", int(b))
	pictures := make([]picture, peoplePerTown+a.events)
	var contents []dataset.Content
	add := func(i int, z size, meanBytes int) {
		contents = append(contents, dataset.Content{Slot: i*sizes + int(z), Bytes: int64(s.Around(meanBytes))})
	}
	for i := range pictures {
		pictures[i].id = b.picture(i)
		if i < peoplePerTown {
			add(i, thumbnail, portraitBytes)
		} else {
			add(i, thumbnail, thumbnailBytes)
			add(i, display, displayBytes)
		}
	}
	var parts [][]byte
	*buffer, parts = a.loaded.LayOut(*buffer, contents)
	for i, c := range contents {
		s.Image(parts[i])
		pictures[c.Slot/sizes].images[c.Slot%sizes] = sumOf(parts[i])
	}
	return pictures, datagen.WriteFile(a.loaded.Path(int(b)), *buffer)
}
