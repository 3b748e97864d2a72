package iofilter

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	defaultThreshold = 30 * time.Millisecond
	// fewestOutstanding is how narrow the window gets, so that a threshold which the device cannot meet does not
	// stop it.
	fewestOutstanding = 4
	// The window is reconsidered after a round, which has at least so many requests.
	shortestRound = 16
	// costUnit is the size up to which a request costs one share.
	costUnit = 64 << 10
)

// Shares divides the device below it between its chain's disks, while that answers more slowly than a threshold.
//
// It limits the outstanding requests to a window, which narrows until the latency is back at the threshold. Those that
// wait go by start-time fair queueing, so a disk gains nothing by having been idle, and what it does not use goes to
// the others.
type Shares struct {
	Threshold time.Duration `study:"threshold,min=10us,max=1min"`
	// Weights holds the weights of disks by name. Any other disk has a weight of 1.
	Weights map[string]int `study:"weights,min=1,max=1_000_000"`

	mu sync.Mutex
	// window is 0 while there is no limit.
	window      float64
	outstanding int
	// now is the start tag of the latest request to be let through. waiting is in order of tags.
	now     float64
	waiting []waiter
	round   round
}

type waiter struct {
	tag  float64
	wake chan struct{}
}

// round is what has been seen since the window was last considered.
type round struct {
	requests, peak int
	latency        time.Duration
	first          *shareholder
	// several is true once a second disk has asked for something.
	several bool
}

func (s *Shares) String() string {
	parts := []string{fmt.Sprint("over ", s.Threshold)}
	for _, name := range slices.Sorted(maps.Keys(s.Weights)) {
		parts = append(parts, fmt.Sprintf("%s %d", name, s.Weights[name]))
	}
	return strings.Join(parts, ", ")
}

// Attach implements Settings.
func (s *Shares) Attach(disk Disk, next Filter) (Filter, error) {
	weight := float64(cmp.Or(s.Weights[disk.Name], 1))
	return &shareholder{Filter: next, shares: s, weight: weight, counts: disk.Counts}, nil
}

type shareholder struct {
	Filter
	shares *Shares
	weight float64
	counts *Counts
	// finish is the tag at which its next request can start. It and unfinished are guarded by the shares' lock.
	finish     float64
	unfinished int
}

func (h *shareholder) Read(p []byte, offset int64) error {
	defer h.leave(h.enter(len(p)))
	return h.Filter.Read(p, offset)
}

func (h *shareholder) Write(p []byte, offset int64) error {
	defer h.leave(h.enter(len(p)))
	return h.Filter.Write(p, offset)
}

// enter waits until a request may go to the device, and returns that time.
func (h *shareholder) enter(size int) time.Time {
	s := h.shares
	s.mu.Lock()
	h.unfinished++
	if s.window == 0 {
		h.finish = s.now // what a disk took while there was plenty is not held against it
	}
	tag := max(s.now, h.finish)
	h.finish = tag + max(1, float64(size)/costUnit)/h.weight
	if len(s.waiting) == 0 && s.hasRoom() {
		s.admit(tag)
		s.mu.Unlock()
		h.counts.passed.Add(1)
		return time.Now()
	}
	w := waiter{tag, make(chan struct{})}
	at, _ := slices.BinarySearchFunc(s.waiting, tag, func(other waiter, tag float64) int {
		return cmp.Or(cmp.Compare(other.tag, tag), -1) // a request goes after those with the same tag
	})
	s.waiting = slices.Insert(s.waiting, at, w)
	s.mu.Unlock()
	h.counts.held.Add(1)
	<-w.wake
	return time.Now()
}

func (s *Shares) hasRoom() bool { return s.window == 0 || s.outstanding < int(s.window) }

func (s *Shares) admit(tag float64) {
	s.now = max(s.now, tag)
	s.outstanding++
	s.round.peak = max(s.round.peak, s.outstanding)
}

func (h *shareholder) leave(entered time.Time) {
	s, latency := h.shares, time.Since(entered)
	s.mu.Lock()
	defer s.mu.Unlock()
	r := &s.round
	r.first = cmp.Or(r.first, h)
	r.requests++
	r.latency += latency
	// A disk of little weight may wait through a whole round.
	r.several = r.several || r.first != h || s.outstanding+len(s.waiting) > h.unfinished
	s.outstanding--
	h.unfinished--
	if r.requests >= max(shortestRound, r.peak) {
		s.window = s.nextWindow()
		s.round = round{peak: s.outstanding}
	}
	for len(s.waiting) > 0 && s.hasRoom() {
		s.admit(s.waiting[0].tag)
		close(s.waiting[0].wake)
		s.waiting = slices.Delete(s.waiting, 0, 1)
	}
}

// nextWindow moves half way to the window at which a saturated device would answer at the threshold.
func (s *Shares) nextWindow() float64 {
	r := s.round
	slack := float64(s.Threshold) * float64(r.requests) / float64(max(r.latency, 1))
	switch peak := float64(r.peak); {
	case !r.several:
		return 0
	case slack < 1:
		return max(fewestOutstanding, min(cmp.Or(s.window, peak), peak+1)*(1+slack)/2)
	case s.window > 2*peak:
		return 0
	}
	return s.window * (1 + min(slack, 3)) / 2
}
