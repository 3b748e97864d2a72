package telemetry

import (
	"time"

	"tilemark/internal/record"
)

// reading is what a source shows at one moment.
type reading struct {
	// totals only grow, and are given as amounts a second. levels are given as they are.
	totals, levels map[record.Counter]float64
	// shares are given as the growth of one total over that of another.
	shares map[record.Counter][2]float64
	// links holds the seconds that each link, in each direction, would have needed for its bytes.
	links []float64
}

func newReading() *reading {
	return &reading{
		totals: map[record.Counter]float64{},
		levels: map[record.Counter]float64{},
		shares: map[record.Counter][2]float64{},
	}
}

// total sets a counter's total to the number that follows a key in a text, if the text has the key.
func (r *reading) total(counter record.Counter, text []byte, key string, scale float64) {
	if value, ok := keyed(text, key); ok {
		r.totals[counter] = value * scale
	}
}

// pressures gives the name of the kernel's file for each counter of pressure.
var pressures = map[record.Counter]string{
	record.CPUPressure: "cpu", record.MemoryPressure: "memory", record.DiskPressure: "io",
}

// Sampler turns what a kernel counts into amounts for the time between one call and the next.
type Sampler struct {
	files      *files
	sources    []func(*reading)
	last, next *reading
	at         time.Time
}

func newSampler(f *files, sources ...func(*reading)) *Sampler {
	return &Sampler{files: f, sources: sources, last: newReading(), next: newReading()}
}

// Sample returns the counters since the last call, and the seconds that they cover. The first call returns none.
func (s *Sampler) Sample(now time.Time) (values map[record.Counter]float64, seconds float64) {
	last, next := s.last, s.next
	clear(next.totals)
	clear(next.levels)
	clear(next.shares)
	next.links = next.links[:0]
	for _, read := range s.sources {
		read(next)
	}
	first, seconds := s.at.IsZero(), now.Sub(s.at).Seconds()
	s.last, s.next = next, last
	s.at = now
	if first || seconds <= 0 {
		return nil, 0
	}
	values = make(map[record.Counter]float64, len(next.totals)+len(next.levels)+len(next.shares)+1)
	for counter, total := range next.totals {
		// A total falls when a disk goes,
		// or for the moment in which a process is neither alive nor counted by its parent.
		if before, known := last.totals[counter]; known && total >= before {
			values[counter] = record.Round((total - before) / seconds)
		}
	}
	for counter, level := range next.levels {
		values[counter] = record.Round(level)
	}
	for counter, pair := range next.shares {
		if before, known := last.shares[counter]; known && pair[1] > before[1] && pair[0] >= before[0] {
			values[counter] = record.Round((pair[0] - before[0]) / (pair[1] - before[1]))
		}
	}
	for i := range min(len(next.links), len(last.links)) {
		values[record.LinkBusy] = max(values[record.LinkBusy], record.Round((next.links[i]-last.links[i])/seconds))
	}
	return values, record.Round(seconds)
}

// Close lets go of its files.
func (s *Sampler) Close() { s.files.close() }
