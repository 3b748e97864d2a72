package serve

import (
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"sync"
)

// Content is the fixed headers of a kind of reply. All replies of the kind share the slices.
type Content struct{ mediaType, caching []string }

// NewContent takes the values of Content-Type and Cache-Control.
func NewContent(mediaType, caching string) Content {
	return Content{[]string{mediaType}, []string{caching}}
}

// The usual kinds of reply.
var (
	HTML = NewContent("text/html; charset=utf-8", "no-cache")
	JSON = NewContent("application/json", "no-store")
	JPEG = NewContent("image/jpeg", "public, max-age=86400")
)

func (c Content) writeHeader(w http.ResponseWriter, status int, length int64) {
	h := w.Header()
	h["Content-Type"] = c.mediaType
	h["Cache-Control"] = c.caching
	h["Content-Length"] = []string{strconv.FormatInt(length, 10)}
	w.WriteHeader(status)
}

// Write sends a whole reply.
func (c Content) Write(w http.ResponseWriter, status int, body []byte) {
	c.writeHeader(w, status, int64(len(body)))
	_, _ = w.Write(body) // a client that has left is no fault of the site
}

// fileChunk holds any small image whole, and bounds the memory that a slow download ties up.
type fileChunk [128 << 10]byte

var fileChunks = sync.Pool{New: func() any { return new(fileChunk) }}

// Send replies with part of a file. It returns only the file's errors, after
// which the reply falls short of its length, and nothing more may be written.
func (c Content) Send(w http.ResponseWriter, file *io.SectionReader) error {
	c.writeHeader(w, http.StatusOK, file.Size())
	buffer := fileChunks.Get().(*fileChunk)
	defer fileChunks.Put(buffer)
	for left := file.Size(); left > 0; {
		chunk := buffer[:min(left, int64(len(buffer)))]
		if _, err := io.ReadFull(file, chunk); err != nil {
			return err
		}
		if _, err := w.Write(chunk); err != nil {
			break // the client has left
		}
		left -= int64(len(chunk))
	}
	return nil
}

// WriteJSON sends a reply of status 200, or returns an error having written nothing.
func WriteJSON[Reply any](w http.ResponseWriter, reply Reply) error {
	body, err := json.Marshal(reply)
	if err == nil {
		JSON.Write(w, http.StatusOK, body)
	}
	return err
}

func writeProblem(w http.ResponseWriter, p *Problem) {
	if p.Status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	body, _ := json.Marshal(p) // a string always encodes
	JSON.Write(w, p.Status, body)
}
