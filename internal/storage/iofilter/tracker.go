package iofilter

import (
	"fmt"
	"slices"
	"sync"
)

const (
	// mostPending is how many samples a flush can add to a fingerprint.
	mostPending = 16
	// mostSums is how many contents a sampled sector may have before it is no longer sampled.
	mostSums = 4
)

// tracker is a link that keeps the saved fingerprint of the next one true, whenever a crash comes.
// A sample is added only once its data has been flushed, and is withdrawn before that is overwritten.
type tracker struct {
	Filter
	save func(fingerprint) error
	// writing gives overlapping writes an order, so that it is known which of them a sample is of.
	writing spans

	mu sync.Mutex
	// current is replaced and never changed, so save may keep it.
	current fingerprint
	// unsaved is true while what is saved may differ from current. Nothing is written until it is false.
	unsaved bool
	// pending samples the latest writes, which may not be durable.
	pending []*sample
}

func (t *tracker) fingerprint() fingerprint {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.current
}

func (t *tracker) Write(p []byte, offset int64) error {
	if len(p) == 0 {
		return nil
	}
	sectors := spanOf(offset, len(p), sectorSize)
	t.writing.lock(sectors)
	defer t.writing.unlock(sectors)
	if err := t.withdraw(p, offset); err != nil {
		return err
	}
	if err := t.Filter.Write(p, offset); err != nil {
		return err
	}
	samples := samplesOf(p, offset)
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := range samples {
		t.pending = append(t.pending, &samples[i])
	}
	t.pending = latest(t.pending, mostPending, func(s *sample) bool { return s.Zero })
	return nil
}

// withdraw makes the fingerprint hold both with a write and without it.
func (t *tracker) withdraw(p []byte, offset int64) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.pending = slices.DeleteFunc(t.pending, func(s *sample) bool { return s.overlaps(p, offset) })
	sampled := slices.ContainsFunc(t.current.Samples, func(s sample) bool { return s.overlaps(p, offset) })
	if !sampled && !t.current.Blank && !t.unsaved {
		return nil
	}
	var kept []sample
	for _, s := range t.current.Samples {
		at := s.Offset - offset
		wholeSector := s.Length == sectorSize && s.Offset%sectorSize == 0 && at >= 0 && at+sectorSize <= int64(len(p))
		switch {
		case !s.overlaps(p, offset):
			kept = append(kept, s)
		case wholeSector && len(s.Sums) < mostSums:
			s.Sums = append(slices.Clip(s.Sums), checksum(p[at:at+sectorSize]))
			kept = append(kept, s)
		}
	}
	return t.replace(kept)
}

func (t *tracker) Flush() error {
	t.mu.Lock()
	flushed := slices.Clone(t.pending)
	t.mu.Unlock()
	if err := t.Filter.Flush(); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	// Those that have been overwritten meanwhile are no longer pending.
	flushed = slices.DeleteFunc(flushed, func(s *sample) bool { return !slices.Contains(t.pending, s) })
	if len(flushed) == 0 {
		return nil
	}
	t.pending = slices.DeleteFunc(t.pending, func(s *sample) bool { return slices.Contains(flushed, s) })
	samples := slices.Clone(t.current.Samples)
	for _, s := range flushed {
		samples = slices.DeleteFunc(samples, func(old sample) bool {
			return old.Offset == s.Offset && old.Length == s.Length
		})
		samples = append(samples, *s)
	}
	return t.replace(latest(samples, mostSamples, func(s sample) bool { return s.Zero }))
}

// latest drops all but the last so many samples. Zeroes get at most a quarter of the places, so that they
// never crowd out the data.
func latest[S any](samples []S, most int, zero func(S) bool) []S {
	surplus := -most / 4
	for _, s := range samples {
		if zero(s) {
			surplus++
		}
	}
	samples = slices.DeleteFunc(samples, func(s S) bool {
		if !zero(s) {
			return false
		}
		surplus--
		return surplus >= 0
	})
	return slices.Delete(samples, 0, max(0, len(samples)-most))
}

// replace saves a new fingerprint. The caller holds mu.
func (t *tracker) replace(samples []sample) error {
	t.current = fingerprint{Samples: samples}
	err := t.save(t.current)
	t.unsaved = err != nil
	if err != nil {
		return fmt.Errorf("saving a fingerprint: %w", err)
	}
	return nil
}
