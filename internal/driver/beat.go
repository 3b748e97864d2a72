package driver

import (
	"context"
	"errors"
	"net"
	"os"
	"syscall"
	"time"
)

// beatInterval is short enough to see a stall of a hundredth of any sensible window.
const beatInterval = 20 * time.Millisecond

// beat keeps the window open for its length, and meanwhile records how late the
// driver is. A beat that a stall swallowed counts too.
func (s *Step) beat(ctx context.Context) {
	defer s.closeWindow()
	var e *echo
	if s.plan.Echo {
		e, _ = newEcho() // without descriptors for it, the timer alone is heard
		defer e.close()
	}
	alarm := newAlarm(s)
	var heard time.Duration
	for due := s.plan.Timing.Lead(); !s.pastWindow(due) && ctx.Err() == nil; due += beatInterval {
		if due >= heard {
			if alarm.wait(due) < due {
				continue
			}
			e.trip()
			heard = s.now()
		}
		s.recorder.stalled(heard - due)
	}
	alarm.wait(time.Duration(s.end.Load()))
}

// echo is a socket to ourselves. Timers jump the queue of a busy Go program,
// while a byte through a socket waits behind the replies that have already arrived.
type echo struct {
	ends  [2]net.Conn
	heard chan struct{}
	byte  [1]byte
}

func newEcho() (*echo, error) {
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, err
	}
	e := &echo{heard: make(chan struct{}, 1)}
	for i, fd := range fds {
		file := os.NewFile(uintptr(fd), "echo")
		conn, failed := net.FileConn(file)
		if file.Close(); failed == nil {
			e.ends[i], failed = wrap(conn)
		}
		err = errors.Join(err, failed)
	}
	if err != nil {
		e.close()
		return nil, err
	}
	go func() {
		defer close(e.heard)
		for one := make([]byte, 1); ; e.heard <- struct{}{} {
			if _, err := e.ends[1].Read(one); err != nil {
				return
			}
		}
	}()
	return e, nil
}

// trip returns once a byte has come round. A nil echo returns at once.
func (e *echo) trip() {
	if e == nil {
		return
	}
	if _, err := e.ends[0].Write(e.byte[:]); err == nil {
		<-e.heard
	}
}

func (e *echo) close() {
	for i := 0; e != nil && i < len(e.ends); i++ {
		if e.ends[i] != nil {
			e.ends[i].Close()
		}
	}
}
