package step

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"time"
)

// Floor lets the repeats of a round stand together, each in its own goroutine, without disturbing each other.
// Only one has the floor at a time: the one that has come least far, and of those the first.
// Only under load do they all run at once, and their drivers then take turns by the clock.
type Floor struct {
	mu      sync.Mutex
	changed *sync.Cond
	seats   []*Seat
	// met holds who was at the latest stage when the first of them began it.
	met      []*Seat
	metStage int
	// start is when the latest stage's load starts.
	start time.Time
}

// Seat is one repeat's place on a floor. A nil Seat is that of a repeat which runs alone, and never waits.
type Seat struct {
	floor   *Floor
	at      position
	running bool
	// notice is how long its drivers need to be told of a start.
	notice time.Duration
}

// position is how far a repeat has come.
type position struct {
	stage, part int
	// together is true for a part that all run at once.
	together bool
}

func (p position) compare(other position) int {
	return cmp.Or(cmp.Compare(p.stage, other.stage), cmp.Compare(p.part, other.part))
}

// NewFloor returns the seats of so many repeats. Each must call Enter first, and Leave last.
func NewFloor(repeats int) []*Seat {
	f := &Floor{metStage: -1}
	f.changed = sync.NewCond(&f.mu)
	for range repeats {
		f.seats = append(f.seats, &Seat{floor: f, at: position{stage: -1}})
	}
	return slices.Clone(f.seats)
}

// Enter waits for the floor for the first time.
func (s *Seat) Enter() {
	if s != nil {
		s.floor.mu.Lock()
		defer s.floor.mu.Unlock()
		s.await()
	}
}

// Meet waits until no repeat is at an earlier stage. It returns this one's place among those at its stage, and
// their number.
func (s *Seat) Meet(stage int) (place, of int) {
	if s == nil {
		return 0, 1
	}
	s.reach(position{stage: stage})
	f := s.floor
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.metStage != stage {
		f.metStage, f.start = stage, time.Time{}
		f.met = slices.DeleteFunc(slices.Clone(f.seats), func(other *Seat) bool { return other.at.stage != stage })
	}
	return slices.Index(f.met, s), len(f.met)
}

// Yield goes on to the stage's next part, once all others have come to that too.
func (s *Seat) Yield() { s.Skip(1) }

// Skip goes on by some parts, once all others have come as far.
func (s *Seat) Skip(parts int) {
	if s != nil {
		s.reach(position{stage: s.at.stage, part: s.at.part + parts})
	}
}

// Agree returns the moment at which the load of all starts, given how much notice this one needs.
func (s *Seat) Agree(notice time.Duration) time.Time {
	if s == nil {
		return time.Now().Add(notice)
	}
	s.notice = notice
	s.Yield()
	f := s.floor
	if f.start.IsZero() {
		f.start = time.Now()
		for _, seat := range f.met {
			f.start = f.start.Add(seat.notice)
		}
	}
	return f.start
}

// Together goes on to a part that all run at once. It lasts until the next call.
func (s *Seat) Together() {
	if s != nil {
		s.reach(position{stage: s.at.stage, part: s.at.part + 1, together: true})
	}
}

// AwaitEnd waits until no repeat has a step left, so that none is measured while another is removed.
func (s *Seat) AwaitEnd() {
	if s != nil {
		s.reach(position{stage: math.MaxInt})
	}
}

// Leave gives up the seat.
func (s *Seat) Leave() {
	if s == nil {
		return
	}
	f := s.floor
	f.mu.Lock()
	defer f.mu.Unlock()
	f.seats = slices.DeleteFunc(f.seats, func(other *Seat) bool { return other == s })
	f.handOver()
}

func (s *Seat) reach(next position) {
	s.floor.mu.Lock()
	defer s.floor.mu.Unlock()
	s.at, s.running = next, false
	s.await()
}

// await needs the floor's lock.
func (s *Seat) await() {
	s.floor.handOver()
	for !s.running {
		s.floor.changed.Wait()
	}
}

// handOver gives the floor to the next, if nobody has it.
func (f *Floor) handOver() {
	if len(f.seats) == 0 || slices.ContainsFunc(f.seats, func(s *Seat) bool { return s.running }) {
		return
	}
	next := slices.MinFunc(f.seats, func(a, b *Seat) int { return a.at.compare(b.at) })
	for _, s := range f.seats {
		s.running = s == next || next.at.together && s.at == next.at
	}
	f.changed.Broadcast()
}
