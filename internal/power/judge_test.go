package power

import (
	"fmt"
	"testing"
	"time"

	"tilemark/internal/record"
)

func TestSums(t *testing.T) {
	var meters []record.Meter
	var readings []record.Reading
	add := func(covers record.Coverage, host string, w record.Watts) {
		name := fmt.Sprint("m", len(meters)+1)
		meters = append(meters, record.Meter{Name: name, Covers: covers, Host: host, Every: 1})
		for at := range 11 {
			readings = append(readings, record.Reading{Meter: name, At: float64(at), Watts: &w})
		}
	}
	add(record.CoversServer, "a", 0)
	add(record.CoversServer, "a", 200)
	add(record.CoversServer, "a", 900)
	add(record.CoversServer, "b", 300)
	add(record.CoversServer, "unused", 5000)
	add(record.CoversServer, "broken", 0)
	add(record.CoversCPU, "a", 80)
	add(record.CoversStorage, "", 400)
	add(record.CoversStorage, "", 900)
	add(record.CoversStorage, "shelf", 100)

	sums := Judge(meters, readings, 0, 10*time.Second, []string{"b", "a", "b"}).Sums
	wantAbsent(t, sums[0], "The host b has no meter of cpu power.")
	wantWatts(t, sums[1], 500)
	wantWatts(t, sums[2], 500)
	wantWatts(t, sums[3], 1000)

	sums = Judge(meters, readings, 0, 10*time.Second, []string{"a", "broken"}).Sums
	wantAbsent(t, sums[1], "The server power of broken is not known. The meter m6 gave 0 W")
	wantAbsent(t, sums[3], "broken")
	wantAbsent(t, Judge(meters, readings, 0, 10*time.Second, nil).Sums[1], "No host")
	wantAbsent(t, Judge(meters, readings, 0, time.Second/2, []string{"b"}).Sums[1], `lower "every"`)
}

func TestCounters(t *testing.T) {
	for name, c := range map[string]struct {
		joules func(at float64) float64
		reason string
	}{
		"steps as the window opens": {func(at float64) float64 { return 100*at + 200*max(at-2.5, 0) }, ""},
		"stands still":              {func(at float64) float64 { return 300 * min(at, 4) }, "stood still"},
		"is all ones":               {func(float64) float64 { return 4294967295 }, "stood still"},
		"leaps":                     {func(at float64) float64 { return 1e6 * at }, "cannot be right"},
	} {
		t.Run(name, func(t *testing.T) {
			var readings []record.Reading
			for at := range 8 {
				readings = append(readings, record.Reading{At: float64(at), Joules: new(record.Joules(c.joules(float64(at))))})
			}
			got := Judge([]record.Meter{{Every: 1}}, readings, 2500*time.Millisecond, 3*time.Second, nil).Meters[0]
			if c.reason == "" {
				wantWatts(t, got, 300)
			} else {
				wantAbsent(t, got, c.reason)
			}
		})
	}
}
