package exporter

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"tilemark/internal/record"
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("tilemark_"+name, help, labels, nil)
}

// The label is "workload_instance", because Prometheus has its own use for "instance".
var (
	operations = describe("operations_total", "Finished operations. The outcome is ok, or the class of failure.",
		"workload_instance", "operation", "outcome")
	latency = describe("latency_seconds", "Time from when an operation was due to its last byte.",
		"workload_instance", "operation")
	lag        = describe("driver_lag_seconds", "How late the drivers started the operations of windows.")
	stall      = describe("driver_stall_seconds", "How late the drivers woke for a steady beat.")
	steps      = describe("steps_total", "Finished steps.", "verdict")
	phase      = describe("phase", "1 for what the run is doing.", "phase")
	step       = describe("step", "The number of the step under way.")
	load       = describe("load", "The load of the step under way; for a path, its peak.", "unit")
	throughput = describe("throughput_per_second", "Successful operations in the latest second.")
	limit      = describe("limit_seconds", "The latency that an operation must keep at a percentile.",
		"workload_instance", "operation", "percentile")
	measured = describe("window_latency_seconds", "The latency at a limited percentile, in the window so far.",
		"workload_instance", "operation", "percentile")
)

func (e *Exporter) collect(out chan<- prometheus.Metric) {
	e.mu.Lock()
	defer e.mu.Unlock()
	counter := func(d *prometheus.Desc, n int64, labels ...string) {
		out <- prometheus.MustNewConstMetric(d, prometheus.CounterValue, float64(n), labels...)
	}
	for instance, tallies := range e.totals {
		for _, t := range tallies {
			if e.groups[[2]string{instance, t.Operation}] {
				continue
			}
			counter(operations, t.OK(), instance, t.Operation, "ok")
			for _, f := range t.Failures {
				counter(operations, f.Count, instance, t.Operation, string(f.Class))
			}
			out <- histogram(latency, t.Distribution(), instance, t.Operation)
		}
	}
	out <- histogram(lag, e.lag)
	out <- histogram(stall, e.stall)
	for _, verdict := range []record.Verdict{record.Pass, record.Fail, record.Invalid} {
		counter(steps, int64(e.verdicts[verdict]), string(verdict))
	}
	e.collectStatus(func(d *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(d, prometheus.GaugeValue, value, labels...)
	})
}

func (e *Exporter) collectStatus(gauge func(*prometheus.Desc, float64, ...string)) {
	s := e.status
	if s.Phase != "" {
		gauge(phase, 1, string(s.Phase))
	}
	if s.Step != nil {
		gauge(step, float64(s.Step.Number))
	}
	if s.Step != nil && s.Step.Job == "" {
		gauge(load, s.Step.Load.Amount(), string(s.Step.Load.Axis().Unit()))
	}
	if s.Throughput != nil {
		gauge(throughput, *s.Throughput)
	}
	for _, op := range s.Operations {
		for _, l := range op.Limits {
			gauge(limit, float64(l.Limit)/1000, op.Instance, op.Name, l.Percentile.String())
			if l.Measured != nil {
				gauge(measured, float64(*l.Measured)/1000, op.Instance, op.Name, l.Percentile.String())
			}
		}
	}
}

// bounds are the buckets' upper ends, in seconds.
var bounds = []float64{0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60}

func histogram(d *prometheus.Desc, h record.Histogram, labels ...string) prometheus.Metric {
	var sum float64
	for _, b := range h {
		sum += b.Top.Seconds() * float64(b.Count)
	}
	count, buckets := h.Count(), map[float64]uint64{}
	for _, bound := range bounds {
		buckets[bound] = uint64(count - h.Above(time.Duration(bound*float64(time.Second))))
	}
	return prometheus.MustNewConstHistogram(d, uint64(count), sum, buckets, labels...)
}
