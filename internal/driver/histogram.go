package driver

import (
	"math/bits"
	"time"

	"tilemark/internal/record"
)

// histogram counts microseconds in HdrHistogram's buckets for two significant digits: 128 to each
// doubling, which is within 0.8%. It is read every second, and that library allocates for each empty bucket.
type histogram struct {
	counts []int64
	// occupied is the number of counts above zero.
	occupied int
}

const (
	longestLatency = 24 * time.Hour
	// precision is the bits of a latency that are kept after its leading one.
	precision = 7
)

func (h *histogram) add(d time.Duration) {
	micros := uint64(min(max(d, 0), longestLatency).Microseconds())
	dropped := max(0, bits.Len64(micros)-precision-1)
	i := dropped<<precision + int(micros>>dropped)
	if i >= len(h.counts) {
		h.counts = append(h.counts, make([]int64, i+1-len(h.counts))...)
	}
	h.counts[i]++
	if h.counts[i] == 1 {
		h.occupied++
	}
}

// take returns what was added since the last take.
func (h *histogram) take() record.Histogram {
	if h.occupied == 0 {
		return nil
	}
	buckets := make(record.Histogram, 0, h.occupied)
	for i := 0; len(buckets) < h.occupied; i++ {
		if count := h.counts[i]; count > 0 {
			dropped := max(0, i>>precision-1)
			top := (i-dropped<<precision+1)<<dropped - 1
			buckets = append(buckets, record.Bucket{Top: time.Duration(top) * time.Microsecond, Count: count})
			h.counts[i] = 0
		}
	}
	h.occupied = 0
	return buckets
}
