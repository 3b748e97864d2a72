// Package serve is what the applications share on the server's side: listening,
// routing, replies, sessions and the reporting of faults.
package serve

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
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

// Listening is an application on the network.
type Listening struct {
	workload.Server
	server  *http.Server
	busy    Busy
	stopped chan struct{}
}

// Web has an application serve HTTP/2 and HTTP/1.1 over TLS itself. It closes the application if it cannot.
func Web(site workload.Site, application Application) (*Listening, error) {
	return listen(site, workload.HTTPS, application)
}

// Behind is like Web, for an application behind a web server. It serves plain HTTP/1.1.
func Behind(site workload.Site, application Application) (*Listening, error) {
	return listen(site, workload.HTTP, application)
}

func listen(site workload.Site, service workload.Service, application Application) (*Listening, error) {
	listener, err := Listen(site, service)
	if err != nil {
		return nil, errors.Join(err, application.Close())
	}
	h := &Listening{Server: application, stopped: make(chan struct{})}
	h.server = &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			h.busy.Begin()
			defer h.busy.End()
			application.ServeHTTP(w, r)
		}),
		TLSConfig:         &tls.Config{Certificates: []tls.Certificate{site.Certificate}, MinVersion: tls.VersionTLS13},
		ReadHeaderTimeout: time.Minute,
		// Users hang up on purpose, by the thousand, and each would otherwise log a line.
		ErrorLog: log.New(io.Discard, "", 0),
	}
	serve := h.server.Serve
	if service == workload.HTTPS {
		serve = func(l net.Listener) error { return h.server.ServeTLS(l, "", "") }
	}
	go func() {
		defer close(h.stopped)
		if err := serve(listener); !errors.Is(err, http.ErrServerClosed) {
			site.Log.Error("serving stopped", "error", err)
		}
	}()
	return h, nil
}

// Prepare implements workload.Server.
func (h *Listening) Prepare(ctx context.Context, load record.Load, step int) error {
	if err := h.busy.Drain(ctx); err != nil {
		return err
	}
	return h.Server.Prepare(ctx, load, step)
}

// Quiesce implements workload.Replica.
func (h *Listening) Quiesce(ctx context.Context) error {
	if replica, ok := h.Server.(workload.Replica); ok {
		if err := replica.Quiesce(ctx); err != nil {
			return err
		}
	}
	return h.busy.Drain(ctx)
}

// Attach implements workload.Replica. The application must implement it too.
func (h *Listening) Attach(ctx context.Context, load record.Load, step int) error {
	return h.Server.(workload.Replica).Attach(ctx, load, step)
}

// Close ends all connections, and closes the application.
func (h *Listening) Close() error {
	err := h.server.Close()
	<-h.stopped
	return errors.Join(err, h.Server.Close(), h.busy.Drain(context.Background()))
}
