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

// imageFolder is in Config.Dir. An image's URL is also its path from there.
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
	// Only a path that imageURL could have made reaches the file system.
	id, err := strconv.ParseInt(strings.TrimSuffix(r.PathValue("name"), ".jpg"), 10, 64)
	if err != nil || r.URL.Path != imageURL(id) {
		return errNoRoute
	}
	// O_NONBLOCK means nothing to a regular file, but saves package os four system calls.
	file, err := os.OpenFile(a.dir+r.URL.Path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return errNoRoute
	} else if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	imageContent.writeHeader(w, http.StatusOK, info.Size())
	if err := sendFile(w, file, info.Size()); err != nil {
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
