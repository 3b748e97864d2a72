package driver

import (
	"container/heap"
	"sync"
	"time"
)

// pacer wakes a window's sleepers on time. Go's own timers wake an idle program up to a millisecond late,
// which would be part of every paced latency. Its times are offsets from the start, by the wall clock.
type pacer struct {
	start time.Time
	timer preciseTimer

	mu sync.Mutex
	// lead is how long before a sleeper is due the timer expires.
	lead     time.Duration
	sleepers sleepers
	stopped  bool
}

// preciseTimer is a timer for one waiting goroutine, which others may set.
type preciseTimer interface {
	// set replaces any earlier setting. A duration that is not positive expires at once.
	set(d time.Duration)
	// onExpiry calls a function whenever the timer has expired, and perhaps at other times, until it is closed.
	onExpiry(do func())
	close()
}

// A CPU takes time to wake, so the timer is set early, and the pacer spins through what is left. The lead settles
// where one wake in four is early, which keeps the spinning to a few microseconds a wake.
const (
	leadUp      = 250 * time.Nanosecond
	leadDown    = 3 * leadUp
	longestLead = 100 * time.Microsecond
)

// sleeper is a goroutine that waits to hear whether its time has come, or the pacer has stopped.
type sleeper struct {
	until time.Duration
	woken chan<- bool
}

// sleep reports whether it slept until the offset, and the pacer did not stop first.
// The channel is the caller's own, and has room for one value.
func (p *pacer) sleep(until time.Duration, woken chan bool) bool {
	p.mu.Lock()
	if p.stopped {
		p.mu.Unlock()
		return false
	}
	// Unlike heap.Push, this allocates nothing.
	p.sleepers = append(p.sleepers, sleeper{until, woken})
	heap.Fix(&p.sleepers, len(p.sleepers)-1)
	if p.sleepers[0].woken == woken {
		p.setTimer()
	}
	p.mu.Unlock()
	return <-woken
}

// setTimer needs p.mu held, and a sleeper.
func (p *pacer) setTimer() { p.timer.set(p.sleepers[0].until - p.lead - time.Since(p.start)) }

// run wakes sleepers until quiet is closed, and then all who are left.
func (p *pacer) run(quiet <-chan struct{}) {
	var waking sync.WaitGroup
	waking.Go(func() { p.timer.onExpiry(p.wakeDue) })
	<-quiet
	p.mu.Lock()
	p.stopped = true
	for _, s := range p.sleepers {
		s.woken <- false
	}
	p.sleepers = nil
	p.mu.Unlock()
	p.timer.close()
	waking.Wait()
}

// wakeDue wakes those whose time has come, and never anyone before it.
func (p *pacer) wakeDue() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.sleepers) == 0 {
		return
	}
	now := time.Since(p.start)
	switch first := p.sleepers[0].until; {
	case first <= now:
		p.lead = min(p.lead+leadUp, longestLead)
	case first <= now+p.lead:
		p.lead = max(p.lead-leadDown, 0)
		for now < first {
			now = time.Since(p.start)
		}
	}
	for len(p.sleepers) > 0 && p.sleepers[0].until <= now {
		p.sleepers[0].woken <- true
		heap.Pop(&p.sleepers)
	}
	if len(p.sleepers) > 0 {
		p.setTimer()
	}
}

// sleepers is a heap, with the one who is due first on top.
type sleepers []sleeper

func (s *sleepers) Len() int           { return len(*s) }
func (s *sleepers) Less(i, j int) bool { return (*s)[i].until < (*s)[j].until }
func (s *sleepers) Swap(i, j int)      { (*s)[i], (*s)[j] = (*s)[j], (*s)[i] }
func (s *sleepers) Push(x any)         { *s = append(*s, x.(sleeper)) }

// Pop returns nothing, since a value would have to be allocated.
func (s *sleepers) Pop() any {
	*s = (*s)[:len(*s)-1]
	return nil
}
