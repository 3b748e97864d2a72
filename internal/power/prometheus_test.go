package power

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"tilemark/internal/record"
)

func serveMetrics(t *testing.T, text func() string) string {
	mux := http.NewServeMux()
	mux.HandleFunc("/metrics", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text()) })
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL
}

func TestPrometheusGauges(t *testing.T) {
	meter := "kind: prometheus, url: " + serveMetrics(t, func() string {
		return "# TYPE pdu_watts gauge\npdu_watts{outlet=\"1\"} 120\npdu_watts{outlet=\"2\"} 130.5\nhost_power_microwatts 9e7\nfeed 1.5\n" +
			"# TYPE wait summary\nwait_sum 1\nwait_count 1"
	})
	open(t, meter+", metric: pdu_watts, labels: {outlet: 2}").reads(130.5)
	open(t, meter+", metric: pdu_watts, sum: true").reads(250.5)
	open(t, meter+", metric: host_power_microwatts").reads(90)
	open(t, meter+", metric: feed, unit: kilowatts").reads(1500)
	refused(t, meter+", metric: pdu_watts", `choose with "labels"`)
	refused(t, meter+", metric: pdu_watts, labels: {outlet: 3}", "no series")
	refused(t, meter+", metric: pdu_wats", `did you mean "pdu_watts"`)
	refused(t, meter+", metric: wait", "neither")
	refused(t, meter+"/other, metric: feed", "404")
}

func TestAPrometheusCounterThatStartsAgain(t *testing.T) {
	var joules atomic.Int64
	b := open(t, "kind: prometheus, metric: energy, url: "+serveMetrics(t, func() string { return fmt.Sprintln("# TYPE energy counter\nenergy", joules.Load()) }))
	var readings []record.Reading
	for at := range 41 {
		if joules.Add(100); at == 20 {
			joules.Store(7)
		}
		r, err := b.ask()
		if r.At, r.Meter = float64(at), "prometheus-1"; err != nil {
			r.Failure = err.Error()
		}
		readings = append(readings, r)
	}
	meters := []record.Meter{b.meters[0].Meter}
	wantWatts(t, Judge(meters, readings, 0, 40*time.Second, nil).Meters[0], 100)
	wantAbsent(t, Judge(meters, readings, 15*time.Second, 10*time.Second, nil).Meters[0], "started again")
}
