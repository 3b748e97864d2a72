package driver

import (
	"errors"
	"net"
	"os"
	"syscall"
	"time"
)

// heartbeatInterval is short enough to see a stall of a hundredth of any sensible window.
const heartbeatInterval = 20 * time.Millisecond

// heartbeat records how late the driver is at any time that can touch the window:
// from a timeout before it opens until its last operation has ended. A beat that
// a stall swallowed counts too.
func (w *Window) heartbeat() {
	e := w.echo()
	defer e.close()
	var timeout time.Duration
	for _, s := range w.steps {
		timeout = max(timeout, s.plan.Rules.Timeout)
	}
	alarm := newAlarm(w)
	for due := max(0, w.timing.Lead()-timeout); alarm.wait(due).load >= due; {
		e.roundTrip()
		w.stalling.Lock()
		for heard := w.now(); due <= heard; due += heartbeatInterval {
			w.stall.add(heard - due)
		}
		w.stalling.Unlock()
	}
}

// echo is a socket to ourselves. Timers jump the queue of a busy Go program,
// while a byte through a socket waits behind the replies that have already arrived.
type echo struct {
	ends  [2]net.Conn
	heard chan struct{}
	byte  [1]byte
}

// echo returns nil in simulated time, or if there are no descriptors for one.
func (w *Window) echo() (e *echo) {
	if w.sockets {
		e, _ = newEcho()
	}
	return e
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
		file.Close()
		if failed == nil {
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

// roundTrip sends a byte through the socket, and waits for it to arrive. A nil echo returns at once.
func (e *echo) roundTrip() {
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
