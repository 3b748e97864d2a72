// Package exporter serves a run's live figures to Prometheus.
package exporter

import (
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"tilemark/internal/live/progress"
	"tilemark/internal/record"
)

// Exporter is a progress.Display that passes everything on to another, and keeps the figures for scrapes.
type Exporter struct {
	progress.Display
	server   *http.Server
	listener net.Listener

	mu         sync.Mutex
	status     progress.Status
	totals     map[string]record.Tallies // by instance
	lag, stall record.Histogram
	// groups holds the operations that only count others again, by instance and name.
	groups   map[[2]string]bool
	verdicts map[record.Verdict]int
}

// Listen serves /metrics on HOST:PORT.
func Listen(address string, next progress.Display) (*Exporter, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	e := &Exporter{
		Display:  next,
		listener: listener,
		totals:   map[string]record.Tallies{},
		groups:   map[[2]string]bool{},
		verdicts: map[record.Verdict]int{},
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(prometheus.CollectorFunc(e.collect))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.Handle("GET /{$}", http.RedirectHandler("/metrics", http.StatusFound))
	e.server = &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go e.server.Serve(listener) //nolint:errcheck // it ends only with Close, and a run outlives its exporter
	return e, nil
}

// URL returns where the figures are.
func (e *Exporter) URL() string { return "http://" + e.listener.Addr().String() + "/metrics" }

// Close stops serving.
func (e *Exporter) Close() error { return e.server.Close() }

// Update implements progress.Display.
func (e *Exporter) Update(status progress.Status) {
	e.mu.Lock()
	e.status = status
	for _, op := range status.Operations {
		if op.Class == record.Group {
			e.groups[[2]string{op.Instance, op.Name}] = true
		}
	}
	e.mu.Unlock()
	e.Display.Update(status)
}

// Finished implements progress.Display.
func (e *Exporter) Finished(step record.Step) {
	e.mu.Lock()
	e.verdicts[step.Verdict]++
	e.mu.Unlock()
	e.Display.Finished(step)
}

// Record adds a second to the run's totals, whether or not it lies in a window.
func (e *Exporter) Record(second record.Second) {
	e.mu.Lock()
	defer e.mu.Unlock()
	totals := e.totals[second.Instance]
	totals.Add(second.Measured...)
	totals.Add(second.Unmeasured...)
	e.totals[second.Instance] = totals
	e.lag = e.lag.Merge(second.Lag)
	e.stall = e.stall.Merge(second.Stall)
}
