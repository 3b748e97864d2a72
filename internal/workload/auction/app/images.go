package app

import (
	"errors"
	"io"
	"io/fs"
	"net/http"
	"strconv"
	"strings"

	"tilemark/internal/workload"
	"tilemark/internal/workload/kit/serve"
)

func imageURL(id int64) string {
	url := append(make([]byte, 0, 48), "/"+imageFolder+"/"...)
	url = append(strconv.AppendInt(url, int64(blockOfImage(id)), 10), '/')
	return string(append(strconv.AppendInt(url, id, 10), ".jpg"...))
}

func (i imageRow) link() workload.Image {
	if i.id == 0 {
		return workload.Image{}
	}
	return workload.Image{URL: imageURL(i.id), Bytes: i.bytes, CRC: uint32(i.crc)}
}

func (a *App) serveImage(w http.ResponseWriter, r *http.Request) error {
	id, err := strconv.ParseInt(strings.TrimSuffix(r.PathValue("name"), ".jpg"), 10, 64)
	if err != nil || id < 0 || r.URL.Path != imageURL(id) {
		return serve.ErrNoRoute
	}
	err = a.images.read(r.Context(), id, func(image *io.SectionReader) error {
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
