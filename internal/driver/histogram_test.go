package driver

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"

	"tilemark/internal/record"
)

func TestBucketsAreThoseOfHdrHistogram(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	var ours histogram
	for range 20 {
		theirs := hdr.New(1, longestLatency.Microseconds(), 2)
		for range r.IntN(5000) {
			d := time.Duration(math.Pow(float64(longestLatency), r.Float64()))
			ours.add(d)
			if err := theirs.RecordValue(d.Microseconds()); err != nil {
				t.Fatal(err)
			}
		}
		var want record.Histogram
		for _, bar := range theirs.Distribution() {
			if bar.Count > 0 {
				want = append(want, record.Bucket{Top: time.Duration(bar.To) * time.Microsecond, Count: bar.Count})
			}
		}
		if got := ours.take(); !slices.Equal(got, want) {
			t.Fatalf("got %d buckets that differ from its %d", len(got), len(want))
		}
	}
}
