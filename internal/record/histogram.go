package record

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"time"
)

// Bucket counts the samples whose latency is at most Top, and within 1% of it.
type Bucket struct {
	Top   time.Duration
	Count int64
}

// Histogram is a latency distribution: its occupied buckets, in rising order.
// Merging loses nothing, which is why percentiles are never averaged.
type Histogram []Bucket

// Count returns the number of samples.
func (h Histogram) Count() int64 { return h.Above(-1) }

// Above returns the number of samples slower than d.
func (h Histogram) Above(d time.Duration) (n int64) {
	for i := len(h) - 1; i >= 0 && h[i].Top > d; i-- {
		n += h[i].Count
	}
	return n
}

// Allowed returns how many of n samples may lie above the percentile.
func (p Percentile) Allowed(n int64) int64 {
	// The nudge keeps 0.1% of 1,000 from rounding down to 0.
	return int64(math.Floor(p.Tail()*float64(n) + 1e-7))
}

// At returns the latency at a percentile, by nearest rank. An empty histogram has none.
func (h Histogram) At(p Percentile) (time.Duration, bool) {
	if len(h) == 0 {
		return 0, false
	}
	spare := p.Allowed(h.Count())
	for i := len(h) - 1; i > 0; i-- {
		spare -= h[i].Count
		if spare < 0 {
			return h[i].Top, true
		}
	}
	return h[0].Top, true
}

// Merge returns a histogram with the samples of both, and changes neither.
func (h Histogram) Merge(other Histogram) Histogram {
	if len(h) == 0 {
		return other
	}
	if len(other) == 0 {
		return h
	}
	merged := make(Histogram, 0, max(len(h), len(other))+8)
	for len(h) > 0 && len(other) > 0 {
		switch a, b := h[0], other[0]; {
		case a.Top < b.Top:
			merged = append(merged, a)
			h = h[1:]
		case a.Top > b.Top:
			merged = append(merged, b)
			other = other[1:]
		default:
			merged = append(merged, Bucket{a.Top, a.Count + b.Count})
			h, other = h[1:], other[1:]
		}
	}
	return append(append(merged, h...), other...)
}

// add merges other into a histogram that shares its buckets with no one. Late in a window nearly all
// buckets exist, so unlike Merge it costs little more than the length of other.
func (h *Histogram) add(other Histogram) {
	from := 0
	for _, b := range other {
		at, found := slices.BinarySearchFunc((*h)[from:], b.Top, func(own Bucket, top time.Duration) int {
			return cmp.Compare(own.Top, top)
		})
		from += at
		if found {
			(*h)[from].Count += b.Count
		} else {
			*h = slices.Insert(*h, from, b)
		}
	}
}

// MarshalText writes base64 of two unsigned varints a bucket: the microseconds
// from the previous bucket's top to this one's, and the count.
func (h Histogram) MarshalText() ([]byte, error) {
	raw := make([]byte, 0, 3*len(h))
	var previous int64
	for _, b := range h {
		raw = binary.AppendUvarint(raw, uint64(b.Top.Microseconds()-previous))
		raw = binary.AppendUvarint(raw, uint64(b.Count))
		previous = b.Top.Microseconds()
	}
	return base64.RawStdEncoding.AppendEncode(nil, raw), nil
}

// UnmarshalText reads what MarshalText writes.
func (h *Histogram) UnmarshalText(text []byte) error {
	raw, err := base64.RawStdEncoding.AppendDecode(nil, text)
	if err != nil {
		return errDamagedHistogram
	}
	const largest = 1 << 40 // 12 days in microseconds; keeps sums from overflowing
	buckets := make(Histogram, 0, len(raw)/2)
	var top uint64
	for len(raw) > 0 {
		step, n := binary.Uvarint(raw)
		if n <= 0 || step > largest || step == 0 && len(buckets) > 0 {
			return errDamagedHistogram
		}
		count, m := binary.Uvarint(raw[n:])
		top += step
		if m <= 0 || count == 0 || count > largest || top > largest {
			return errDamagedHistogram
		}
		buckets = append(buckets, Bucket{time.Duration(top) * time.Microsecond, int64(count)})
		raw = raw[n+m:]
	}
	*h = buckets
	return nil
}

var errDamagedHistogram = errors.New("damaged histogram")
