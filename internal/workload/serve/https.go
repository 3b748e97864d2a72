// Package serve is what the applications share on the server's side: listening,
// routing, replies, sessions and the reporting of faults.
package serve

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net/http"
	"time"

	"tilemark/internal/record"
	"tilemark/internal/workload"
)

// Application is a Server that has yet to be put on the network.
type Application interface {
	workload.Server
	http.Handler
}

// HTTPS is an application on the embedded stack, where it serves HTTP/2 and HTTP/1.1 over TLS itself.
type HTTPS struct {
	workload.Server
	server  *http.Server
	busy    Busy
	stopped chan struct{}
}

// Web puts an application on the network. It closes the application if it cannot.
func Web(site workload.Site, application Application) (*HTTPS, error) {
	listener, err := Listen(site, workload.HTTPS)
	if err != nil {
		return nil, errors.Join(err, application.Close())
	}
	h := &HTTPS{Server: application, stopped: make(chan struct{})}
	h.server = &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			h.busy.Begin()
			defer h.busy.End()
			application.ServeHTTP(w, r)
		}),
		TLSConfig:         &tls.Config{Certificates: []tls.Certificate{site.Certificate}, MinVersion: tls.VersionTLS13},
		ReadHeaderTimeout: time.Minute,
		// Users hang up on purpose, by the thousand, and each would be a line.
		ErrorLog: log.New(io.Discard, "", 0),
	}
	go func() {
		defer close(h.stopped)
		if err := h.server.ServeTLS(listener, "", ""); !errors.Is(err, http.ErrServerClosed) {
			site.Log.Error("serving stopped", "error", err)
		}
	}()
	return h, nil
}

// Prepare implements workload.Server.
func (h *HTTPS) Prepare(ctx context.Context, load record.Load, step int) error {
	if err := h.busy.Drain(ctx); err != nil {
		return err
	}
	return h.Server.Prepare(ctx, load, step)
}

// Close ends all connections, and closes the application.
func (h *HTTPS) Close() error {
	err := h.server.Close()
	<-h.stopped
	return errors.Join(err, h.Server.Close(), h.busy.Drain(context.Background()))
}
