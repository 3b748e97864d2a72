package service

import (
	"errors"
	"syscall"
	"testing"
)

func TestAShortageIsToldOnce(t *testing.T) {
	var seen shortageTracker
	log := "10:00 started\n10:01 [alert] 1024 worker_connections are not enough\n"
	if got := seen.unreported([]byte(log)); len(got) != 1 || !errors.Is(got[0], syscall.EMFILE) {
		t.Errorf("at first: %v", got)
	}
	if got := seen.unreported([]byte(log + "10:02 reloaded\n")); got != nil {
		t.Errorf("with nothing new: %v", got)
	}
	if got := seen.unreported([]byte(log + "10:03 [alert] 1024 worker_connections are not enough\n")); len(got) != 1 {
		t.Errorf("when it happens again: %v", got)
	}
}
