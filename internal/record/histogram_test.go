package record_test

import (
	"encoding/json"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"tilemark/internal/record"
)

func histogramOf(samples []time.Duration) (h record.Histogram) {
	counts := map[time.Duration]int64{}
	for _, s := range samples {
		counts[s]++
	}
	for _, top := range slices.Sorted(maps.Keys(counts)) {
		h = append(h, record.Bucket{Top: top, Count: counts[top]})
	}
	return h
}

func TestMergedPercentilesAreThoseOfThePooledSamples(t *testing.T) {
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 0))
		var pooled []time.Duration
		var merged record.Histogram
		for range 1 + r.IntN(5) {
			part := make([]time.Duration, 1+r.IntN(500))
			for i := range part {
				part[i] = time.Duration(r.IntN(300)) * time.Microsecond
			}
			var stored record.Histogram
			text, _ := json.Marshal(histogramOf(part))
			if err := json.Unmarshal(text, &stored); err != nil {
				t.Fatal(err)
			}
			pooled, merged = append(pooled, part...), merged.Merge(stored)
		}
		slices.Sort(pooled)
		for _, p := range []record.Percentile{1, 50, 90, 99, 99.9, 100} {
			rank := int(math.Ceil(float64(p)*float64(len(pooled))/100 - 1e-9))
			if got, _ := merged.At(p); got != pooled[rank-1] {
				t.Fatalf("seed %d: %v is %v, want %v", seed, p, got, pooled[rank-1])
			}
		}
	}
}

func TestAnEmptyHistogramHasNoPercentile(t *testing.T) {
	if d, ok := record.Histogram(nil).At(50); ok {
		t.Errorf("got %v", d)
	}
}

func TestDamagedHistogramsAreRefused(t *testing.T) {
	for _, text := range []string{"!", "AQ", "AQA", "AQEAAQ", "////////////AQE"} {
		var h record.Histogram
		if err := h.UnmarshalText([]byte(text)); err == nil {
			t.Errorf("%q was read as %v", text, h)
		}
	}
}

func TestFiguresReadWell(t *testing.T) {
	for got, want := range map[string]string{
		record.Load{Users: 6400}.String(): "6,400 users", record.Load{Users: 1}.String(): "1 user",
		record.Load{Rate: 0.5}.String(): "0.5 ops/s", record.Load{Tiles: 2.6}.String(): "2.6 tiles",
		record.Millis(0.4219).String(): "0.422 ms", record.Millis(999.7).String(): "1 s", record.Millis(2150).String(): "2.15 s",
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAddingTalliesAgreesWithMergeAndLeavesThemAlone(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	var sum record.Tally
	var want, first, firstCopy record.Histogram
	for i := range 200 {
		var h record.Histogram
		for top := time.Duration(1 + r.IntN(40)); top < 300; top += time.Duration(1 + r.IntN(90)) {
			h = append(h, record.Bucket{Top: top, Count: 1 + r.Int64N(5)})
		}
		if i == 0 {
			first, firstCopy = h, slices.Clone(h)
		}
		sum.Add(record.Tally{Latency: h})
		if want = want.Merge(h); !slices.Equal(sum.Latency, want) || !slices.Equal(first, firstCopy) {
			t.Fatalf("after %d: %v, want %v", i, sum.Latency, want)
		}
	}
}
