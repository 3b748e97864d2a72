package driver

import (
	"sync"
	"testing"
	"time"
)

// startPacer returns a pacer on the system's timer, and the function that stops it.
func startPacer(t *testing.T) (*pacer, func()) {
	t.Helper()
	timer := newPreciseTimer()
	if timer == nil {
		t.Skip("this system has no precise timer")
	}
	p := &pacer{start: time.Now(), timer: timer, lead: longestLead}
	quiet := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() { p.run(quiet) })
	stop := sync.OnceFunc(func() {
		close(quiet)
		running.Wait()
	})
	t.Cleanup(stop)
	return p, stop
}

func TestPacerWakesEveryoneAndNobodyEarly(t *testing.T) {
	p, stop := startPacer(t)
	giveUp := time.AfterFunc(time.Minute, stop)
	defer giveUp.Stop()
	// The timer is first set for this one, and must be brought forward for the others.
	last := make(chan bool)
	go func() { last <- p.sleep(time.Hour, make(chan bool, 1)) }()
	var users sync.WaitGroup
	for user := range 20 {
		users.Go(func() {
			woken := make(chan bool, 1)
			for range 20 {
				until := time.Since(p.start) + time.Duration(user-1)*137*time.Microsecond
				slept := p.sleep(until, woken)
				if now := time.Since(p.start); !slept || now < until {
					t.Errorf("a sleep until %v gave %v at %v", until, slept, now)
				}
			}
		})
	}
	users.Wait()
	stop()
	if <-last || p.sleep(time.Hour, make(chan bool, 1)) {
		t.Error("a stopped pacer says that an hour has passed")
	}
}
