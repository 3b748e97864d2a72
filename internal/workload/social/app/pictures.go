package app

import (
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"net/http"
	"slices"
	"strconv"

	"tilemark/internal/workload"
	"tilemark/internal/workload/kit/dataset"
	"tilemark/internal/workload/kit/serve"
)

// size is one of a picture's images.
type size int

const (
	thumbnail size = iota
	display

	sizes = iota
)

var imageNames = [sizes]string{thumbnail: "thumbnail.jpg", display: "display.jpg"}

// imageSum is the length and checksum that an image must have.
type imageSum struct{ bytes, crc int64 }

func sumOf(image []byte) imageSum {
	return imageSum{int64(len(image)), int64(crc32.Checksum(image, workload.CRCTable))}
}

// picture is the images of a person or an event.
type picture struct {
	id     pictureID
	images [sizes]imageSum
}

// valuesAfter appends the values of pictureColumns.
func (p picture) valuesAfter(values ...any) []any {
	return append(values, p.id,
		p.images[thumbnail].bytes, p.images[thumbnail].crc,
		p.images[display].bytes, p.images[display].crc)
}

// fieldsAfter appends the places into which pictureColumns are scanned.
func (p *picture) fieldsAfter(fields ...any) []any {
	return append(fields, &p.id,
		&p.images[thumbnail].bytes, &p.images[thumbnail].crc,
		&p.images[display].bytes, &p.images[display].crc)
}

// link returns the image of a size, or else the thumbnail.
func (p picture) link(z size) workload.Image {
	if p.images[z].bytes == 0 {
		z = thumbnail
	}
	url := "/images/" + strconv.FormatInt(int64(p.id), 10) + "/" + imageNames[z]
	return workload.Image{URL: url, Bytes: p.images[z].bytes, CRC: uint32(p.images[z].crc)}
}

// upload returns the number of an uploaded picture's pack.
func (id pictureID) upload() int { return int(id - firstStepID) }

// readImage calls a function with a reader of an image, or returns fs.ErrNotExist.
func (a *App) readImage(id pictureID, z size, read func(*io.SectionReader) error) error {
	if id >= firstStepID {
		return a.uploads.Read(id.upload(), int(z), read)
	}
	return a.loaded.Read(int((id-1)/picturesPerTown), int((id-1)%picturesPerTown)*sizes+int(z), read)
}

// storePicture returns once an upload's images are on disk.
func (a *App) storePicture(id pictureID, images [sizes][]byte) (picture, error) {
	p := picture{id: id}
	var contents []dataset.Content
	for z, image := range images {
		p.images[z] = sumOf(image)
		contents = append(contents, dataset.Content{Slot: z, Bytes: int64(len(image))})
	}
	pack, parts := a.uploads.LayOut(nil, contents)
	for z, image := range images {
		copy(parts[z], image)
	}
	return p, a.uploads.Store(id.upload(), pack)
}

func (a *App) serveImage(w http.ResponseWriter, r *http.Request) error {
	id, err := serve.PathID(r)
	z := slices.Index(imageNames[:], r.PathValue("name"))
	if err != nil || z < 0 {
		return serve.ErrNoRoute
	}
	err = a.readImage(pictureID(id), size(z), func(image *io.SectionReader) error {
		if err := serve.JPEG.Send(w, image); err != nil {
			a.faults.Report(r.Pattern, err)
		}
		return nil
	})
	if errors.Is(err, fs.ErrNotExist) {
		return serve.ErrNoRoute
	}
	return err
}
