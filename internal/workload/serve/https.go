// Package serve puts an application's handler on the network.
package serve

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"tilemark/internal/workload"
)

// HTTPS serves HTTP/2 and HTTP/1.1 over TLS.
type HTTPS struct {
	server   *http.Server
	listener net.Listener
	inFlight atomic.Int64
	stopped  chan struct{}
}

// Listen serves a handler on a free port of the site's address.
func Listen(site workload.Site, handler http.Handler) (*HTTPS, error) {
	config := net.ListenConfig{KeepAlive: -1}
	listener, err := config.Listen(context.Background(), "tcp", net.JoinHostPort(site.Bind, "0"))
	if err != nil {
		return nil, err
	}
	return On(gatherer{listener}, site, handler), nil
}

// On serves a handler on a listener, which it then owns.
func On(listener net.Listener, site workload.Site, handler http.Handler) *HTTPS {
	h := &HTTPS{listener: listener, stopped: make(chan struct{})}
	h.server = &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			h.inFlight.Add(1)
			defer h.inFlight.Add(-1)
			handler.ServeHTTP(w, r)
		}),
		TLSConfig:         &tls.Config{Certificates: []tls.Certificate{site.Certificate}, MinVersion: tls.VersionTLS13},
		ReadHeaderTimeout: time.Minute,
		// Users hang up on purpose, by the thousand, and each would be a line.
		ErrorLog: log.New(io.Discard, "", 0),
	}
	go func() {
		defer close(h.stopped)
		if err := h.server.ServeTLS(watched{listener, site.Fault}, "", ""); !errors.Is(err, http.ErrServerClosed) {
			site.Log.Error("serving stopped", "error", err)
		}
	}()
	return h
}

// Port returns the port that is listened on.
func (h *HTTPS) Port() int { return h.listener.Addr().(*net.TCPAddr).Port }

// Drain waits until no request is being served.
func (h *HTTPS) Drain(ctx context.Context) error {
	const patience = time.Minute
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errors.New("the application is still serving the previous step's requests after a minute"))
	defer cancel()
	for h.inFlight.Load() > 0 {
		select {
		case <-time.After(10 * time.Millisecond):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// Close ends all connections.
func (h *HTTPS) Close() error {
	err := h.server.Close()
	<-h.stopped
	return err
}

// watched reports failures to accept, which the server itself would only retry.
type watched struct {
	net.Listener
	fault func(error)
}

func (w watched) Accept() (net.Conn, error) {
	conn, err := w.Listener.Accept()
	if err != nil && !errors.Is(err, net.ErrClosed) {
		w.fault(err)
	}
	return conn, err
}
