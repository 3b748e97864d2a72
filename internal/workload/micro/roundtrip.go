package micro

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"tilemark/internal/record"
	"tilemark/internal/workload"
)

const roundTripsOutput = "round-trips.json"

// roundTrips is what one connection did in the window.
type roundTrips struct {
	Count   int64         `json:"count"`
	Elapsed time.Duration `json:"elapsed_ns"`
	P50     time.Duration `json:"p50_ns"`
	P99     time.Duration `json:"p99_ns"`
	// Swings is the sum of the differences between each trip's time and the next one's.
	Swings time.Duration `json:"swings_ns"`
	// Times counts the trips by how many nanoseconds they took.
	Times map[time.Duration]int64 `json:"times_ns"`
}

func (t roundTrips) histogram() (h record.Histogram) {
	for _, top := range slices.Sorted(maps.Keys(t.Times)) {
		h = append(h, record.Bucket{Top: top, Count: t.Times[top]})
	}
	return h
}

func (*Settings) serveEcho(_ context.Context, env workload.JobEnv) (workload.Task, error) {
	listener, err := env.Listen()
	if err != nil {
		return nil, err
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				// The wrappers hide the connection's own ways of copying, which take more system calls.
				// The client reports any failure.
				_, _ = io.CopyBuffer(struct{ io.Writer }{conn}, struct{ io.Reader }{conn}, make([]byte, 1))
			}()
		}
	}()
	return workload.TaskFunc(func(context.Context) (workload.Output, error) {
		return workload.Output{}, listener.Close()
	}), nil
}

func (*Settings) readyRoundTrips(ctx context.Context, env workload.JobEnv) (workload.Task, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", env.Peer)
	if err != nil {
		return nil, err
	}
	return workload.TaskFunc(func(ctx context.Context) (workload.Output, error) {
		defer conn.Close()
		defer context.AfterFunc(ctx, func() { conn.Close() })()
		_, err := timeRoundTrips(conn, env.Job.Timing.Warmup)
		var trips roundTrips
		if err == nil {
			trips, err = timeRoundTrips(conn, env.Job.Timing.Measure)
		}
		if err != nil {
			return workload.Output{}, fmt.Errorf("a round trip failed: %w", cmp.Or(context.Cause(ctx), err))
		}
		return outputOf(roundTripsOutput, trips)
	}), nil
}

func timeRoundTrips(conn net.Conn, window time.Duration) (trips roundTrips, err error) {
	times := hdrhistogram.New(1, int64(time.Hour), 3)
	var previous time.Duration
	sent, received := make([]byte, 1), make([]byte, 1)
	for start := time.Now(); trips.Elapsed < window; trips.Count++ {
		sent[0] = byte(trips.Count)
		if _, err := conn.Write(sent); err != nil {
			return trips, err
		}
		if _, err := io.ReadFull(conn, received); err != nil || received[0] != sent[0] {
			return trips, cmp.Or(err, errors.New("another byte came back"))
		}
		trip := time.Since(start) - trips.Elapsed
		if trips.Count > 0 {
			trips.Swings += (trip - previous).Abs()
		}
		previous = trip
		trips.Elapsed += trip
		if err := times.RecordValue(int64(trip)); err != nil {
			return trips, err
		}
	}
	trips.P50, trips.P99 = time.Duration(times.ValueAtPercentile(50)), time.Duration(times.ValueAtPercentile(99))
	trips.Times = map[time.Duration]int64{}
	for _, bar := range times.Distribution() {
		if bar.Count > 0 {
			trips.Times[time.Duration(bar.To)] = bar.Count
		}
	}
	return trips, nil
}

func concludeRoundTrips(_ *Settings, e workload.Evidence) (f workload.Figures, _ error) {
	var each [][]record.Metric
	for n, worker := range e.Workers {
		var t roundTrips
		if err := json.Unmarshal(worker.Files[roundTripsOutput], &t); err != nil || t.Count < 2 {
			return workload.Figures{}, cmp.Or(err, errTooSlow)
		}
		f.AddLatencies(workload.Source{Instance: instanceName(n, len(e.Workers))}, t.histogram())
		latency := func(name string, d time.Duration, of int64) record.Metric {
			ms := float64(d) / 1e6 / float64(of)
			return record.NewMetric(name, record.Subject{}, record.Milliseconds, record.Lower, ms)
		}
		tail := latency("p99", t.P99, 1)
		tail.Headline = true
		each = append(each, []record.Metric{
			headline(record.Throughput, record.OpsPerSecond, record.Higher, float64(t.Count)/t.Elapsed.Seconds()),
			latency(record.MeanLatency, t.Elapsed, t.Count),
			latency("p50", t.P50, 1),
			tail,
			latency("jitter", t.Swings, t.Count-1),
		})
	}
	f.Metrics = total(each)
	return f, nil
}

var errTooSlow = errors.New("almost nothing arrived in the window; check the network, or raise timing.measure")

func outputOf[Counts roundTrips | transfer](file string, counts Counts) (workload.Output, error) {
	text, err := json.MarshalIndent(counts, "", "  ")
	return workload.Output{Files: map[string][]byte{file: append(text, '\n')}}, err
}
