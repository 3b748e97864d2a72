package iofilter

import (
	"slices"
	"sync"
)

// span is the units from its first up to its end.
type span struct{ first, end int64 }

// spanOf returns the units of a size that some bytes touch.
func spanOf(offset int64, length int, unit int64) span {
	return span{offset / unit, (offset + int64(length) + unit - 1) / unit}
}

// spans locks parts of a disk. The zero value has none locked.
type spans struct {
	mu    sync.Mutex
	freed sync.Cond
	held  []span
}

func (s *spans) busy(wanted span) bool {
	return slices.ContainsFunc(s.held, func(h span) bool { return h.first < wanted.end && wanted.first < h.end })
}

func (s *spans) lock(wanted span) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.busy(wanted) {
		if s.freed.L == nil {
			s.freed.L = &s.mu
		}
		s.freed.Wait()
	}
	s.held = append(s.held, wanted)
}

func (s *spans) tryLock(wanted span) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	free := !s.busy(wanted)
	if free {
		s.held = append(s.held, wanted)
	}
	return free
}

func (s *spans) unlock(held span) {
	s.mu.Lock()
	defer s.mu.Unlock()
	last := len(s.held) - 1
	s.held[slices.Index(s.held, held)] = s.held[last]
	s.held = s.held[:last]
	s.freed.Broadcast()
}
