package micro

import (
	"context"
	"encoding/json"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"tilemark/internal/workload"
)

const (
	webConnections = 100
	bodySize       = 1_000_000
	// The server's filePath gives and takes a body, and its countPath says how much it has taken.
	filePath, countPath = "/file", "/count"
)

// body returns the content that is transferred. It is random, so that it does not compress.
var body = sync.OnceValue(func() []byte {
	content := make([]byte, bodySize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content) // it never fails
	return content
})

// transfer is the bytes that have arrived in some time.
type transfer struct {
	Bytes   int64         `json:"bytes"`
	Elapsed time.Duration `json:"elapsed_ns"`
}

// counter counts bytes as they arrive, since whole bodies on a hundred connections would arrive in waves.
type counter struct {
	since time.Time
	bytes atomic.Int64
}

func (c *counter) Write(p []byte) (int, error) {
	c.bytes.Add(int64(len(p)))
	return len(p), nil
}

func (c *counter) read() transfer { return transfer{c.bytes.Load(), time.Since(c.since)} }

var buffers = sync.Pool{New: func() any { return new([128 << 10]byte) }}

// drain reports whether a whole body arrived.
func (c *counter) drain(from io.Reader) (bool, error) {
	buffer := buffers.Get().(*[128 << 10]byte)
	defer buffers.Put(buffer)
	n, err := io.CopyBuffer(c, from, buffer[:])
	return n == bodySize, err
}

func (*Settings) serveWeb(_ context.Context, env workload.JobEnv) (workload.Task, error) {
	listener, err := env.Listen()
	if err != nil {
		return nil, err
	}
	received, mux := &counter{since: time.Now()}, http.NewServeMux()
	// The client reports whatever fails.
	mux.HandleFunc("GET "+filePath, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(bodySize))
		w.Header().Set("Content-Type", "application/octet-stream")
		_, _ = w.Write(body())
	})
	mux.HandleFunc("POST "+filePath, func(w http.ResponseWriter, r *http.Request) {
		if whole, _ := received.drain(r.Body); !whole {
			w.WriteHeader(http.StatusBadRequest)
		}
	})
	mux.HandleFunc("GET "+countPath, func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(received.read())
	})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: env.Job.Deadline}
	go func() { _ = server.Serve(listener) }()
	return workload.TaskFunc(func(context.Context) (workload.Output, error) {
		return workload.Output{}, server.Close()
	}), nil
}
