package step

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// play runs a script for each seat, and returns what they said, in order, each with its second.
func play(t *testing.T, scripts ...func(s *Seat, say func(string))) (said string) {
	synctest.Test(t, func(*testing.T) {
		var mu sync.Mutex
		var lines []string
		var all sync.WaitGroup
		began := time.Now()
		for i, seat := range NewFloor(len(scripts)) {
			all.Go(func() {
				seat.Enter()
				defer seat.Leave()
				scripts[i](seat, func(what string) {
					mu.Lock()
					lines = append(lines, fmt.Sprintf("%s@%v", what, time.Since(began).Seconds()))
					mu.Unlock()
					time.Sleep(time.Second)
				})
			})
		}
		all.Wait()
		said = strings.Join(lines, " ")
	})
	return said
}

func TestOnlyTheLoadIsRunTogether(t *testing.T) {
	repeat := func(name string) func(*Seat, func(string)) {
		return func(s *Seat, say func(string)) {
			place, of := s.Meet(0)
			say(fmt.Sprint(name, place, "/", of))
			start := s.Agree(time.Second)
			s.Together()
			time.Sleep(time.Until(start))
			say("load")
			s.Yield()
			say(name + "-audit")
			s.AwaitEnd()
			say(name + "-end")
		}
	}
	if got := play(t, repeat("a"), repeat("b")); got != "a0/2@0 b1/2@1 load@4 load@4 a-audit@5 b-audit@6 a-end@7 b-end@8" {
		t.Error(got)
	}
}

func TestOneThatIsBehindCatchesUpAloneAndOneThatLeavesIsNotWaitedFor(t *testing.T) {
	stages := func(name string, from, to int) func(*Seat, func(string)) {
		return func(s *Seat, say func(string)) {
			for stage := from; stage <= to; stage++ {
				_, of := s.Meet(stage)
				say(fmt.Sprint(name, stage, "/", of))
			}
		}
	}
	if got := play(t, stages("a", 1, 2), stages("b", 0, 1)); got != "b0/1@0 a1/2@1 b1/2@2 a2/1@3" {
		t.Error(got)
	}
}

func TestSkippingGivesTheOrderOfTheSlots(t *testing.T) {
	slots := func(name string, skips ...int) func(*Seat, func(string)) {
		return func(s *Seat, say func(string)) {
			s.Meet(0)
			for _, skip := range skips {
				s.Skip(skip)
				say(name)
			}
		}
	}
	if got := play(t, slots("a", 1, 3), slots("b", 2, 1)); got != "a@0 b@1 b@2 a@3" {
		t.Error(got)
	}
}
