package app

import (
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"tilemark/internal/workload/auction/wire"
)

// imageFolder is in Config.Dir, and holds the packs.
const imageFolder = "images"

// imageChunk holds any thumbnail or preview whole, and bounds the memory that a slow download ties up.
type imageChunk [128 << 10]byte

var (
	imageChunks  = sync.Pool{New: func() any { return new(imageChunk) }}
	imageContent = content{[]string{"image/jpeg"}, []string{"public, max-age=86400"}}
)

func imageURL(id int64) string {
	url := append(make([]byte, 0, 48), "/"+imageFolder+"/"...)
	url = append(strconv.AppendInt(url, int64(blockOfImage(id)), 10), '/')
	return string(append(strconv.AppendInt(url, id, 10), ".jpg"...))
}

func (i imageRow) link() wire.Image {
	if i.id == 0 {
		return wire.Image{}
	}
	return wire.Image{URL: imageURL(i.id), Bytes: i.bytes, CRC: uint32(i.crc)}
}

func (a *App) serveImage(w http.ResponseWriter, r *http.Request) error {
	id, err := strconv.ParseInt(strings.TrimSuffix(r.PathValue("name"), ".jpg"), 10, 64)
	if err != nil || id < 0 || r.URL.Path != imageURL(id) {
		return errNoRoute
	}
	var image *io.SectionReader
	// O_NONBLOCK means nothing to a regular file, but saves package os four system calls.
	pack, err := os.OpenFile(a.packPath(blockOfImage(id)), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err == nil {
		defer pack.Close()
		image, err = findInPack(pack, id)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return errNoRoute
	} else if err != nil {
		return err
	}
	imageContent.writeHeader(w, http.StatusOK, image.Size())
	if err := sendFile(w, image, image.Size()); err != nil {
		a.faults.report(r.Pattern, err) // the reply falls short of its length, which the client sees
	}
	return nil
}

// sendFile returns only the file's errors: a client that has left is no fault of the site.
func sendFile(w io.Writer, file io.Reader, size int64) error {
	buffer := imageChunks.Get().(*imageChunk)
	defer imageChunks.Put(buffer)
	for listening := true; listening && size > 0; {
		chunk := buffer[:min(size, int64(len(buffer)))]
		if _, err := io.ReadFull(file, chunk); err != nil {
			return err
		}
		_, err := w.Write(chunk)
		listening, size = err == nil, size-int64(len(chunk))
	}
	return nil
}
