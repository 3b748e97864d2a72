package progress

import (
	"io"
	"sync"
	"time"

	"tilemark/internal/record"
)

// view is one way to show a run. A Screen makes one call at a time.
type view interface {
	show(facts)
	finished(record.Step)
	warn(string)
	close()
}

// Screen is the Display that people watch. It never reads from the terminal.
type Screen struct {
	stop chan struct{}

	mu      sync.Mutex
	view    view
	closed  bool
	latest  facts     // from the last Update
	updated time.Time // when that came
	entered time.Time // when its phase began
}

// New returns a Screen that keeps a live area on a terminal, and writes plain
// lines elsewhere. Colour applies only to a terminal. The caller must Close it.
func New(w io.Writer, terminal, colour bool) *Screen {
	if terminal {
		return newScreen(&live{w: w, size: sizeOf(w), colour: colour})
	}
	return newScreen(&plain{w: w})
}

func newScreen(v view) *Screen {
	s := &Screen{view: v, stop: make(chan struct{})}
	go s.keepTime()
	return s
}

// keepTime keeps the clocks moving through phases that send no updates.
func (s *Screen) keepTime() {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-s.stop:
			return
		case <-ticker.C:
			s.mu.Lock()
			s.refresh()
			s.mu.Unlock()
		}
	}
}

func (s *Screen) refresh() {
	if s.closed || s.latest.phase == "" {
		return
	}
	now := s.latest
	now.inPhase = time.Since(s.entered)
	now.left -= time.Since(s.updated)
	s.view.show(now)
}

// Update shows the run's present state.
func (s *Screen) Update(status Status) {
	next := factsOf(status)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.updated = time.Now()
	if next.phase != s.latest.phase || next.step != s.latest.step {
		s.entered = s.updated
	}
	s.latest = next
	s.refresh()
}

// Finished shows a step's verdict and its first reason.
func (s *Screen) Finished(step record.Step) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.view.finished(step)
}

// Warn shows a warning, also after Close.
func (s *Screen) Warn(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.view.warn(text)
}

// Close erases the live area and ignores later updates. It may be called twice.
func (s *Screen) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		s.closed = true
		close(s.stop)
		s.view.close()
	}
}
