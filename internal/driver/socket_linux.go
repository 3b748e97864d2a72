package driver

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// socket is a connection that reads and writes without telling Go's
// scheduler. The calls never block, so the scheduler has no need to know, and
// telling it wakes a monitor thread that took a quarter of a driver's CPU.
type socket struct {
	net.Conn
	raw            syscall.RawConn
	reader, writer transfer
	// stallDeadline becomes the deadline of a write that has to wait, and then stalled is set until that write ends.
	stallDeadline time.Time
	stalled       bool
}

// transfer is a read or a write under way.
type transfer struct {
	call   uintptr
	buffer []byte
	done   int
	errno  syscall.Errno
	// nonblocking makes it fail with EAGAIN where it would wait.
	nonblocking bool
	// stalled, if not nil, is called before it waits.
	stalled func()
	// lender, if not nil, gives the buffer for each attempt.
	lender Lender
	// attempt is the method value of try, which would otherwise be allocated for each call.
	attempt func(fd uintptr) bool
}

func wrap(conn net.Conn) (net.Conn, error) {
	raw, err := conn.(syscall.Conn).SyscallConn()
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	s := &socket{Conn: conn, raw: raw, reader: transfer{call: unix.SYS_READ}, writer: transfer{call: unix.SYS_WRITE}}
	s.reader.attempt, s.writer.attempt = s.reader.try, s.writer.try
	return s, nil
}

// try makes the system call, and returns false if it must wait for the socket.
func (t *transfer) try(fd uintptr) bool {
	if t.lender == nil {
		return t.syscall(fd)
	}
	t.buffer = t.lender.Lend()
	ended := t.syscall(fd)
	t.buffer = nil
	if t.done == 0 {
		t.lender.Reclaim()
	}
	return ended
}

func (t *transfer) syscall(fd uintptr) bool {
	for {
		n, _, errno := unix.RawSyscall(t.call, fd, uintptr(unsafe.Pointer(&t.buffer[0])), uintptr(len(t.buffer)))
		switch errno {
		case unix.EINTR:
		case unix.EAGAIN:
			if t.nonblocking {
				t.errno = errno
			} else if t.stalled != nil {
				t.stalled()
			}
			return t.nonblocking
		case 0:
			t.done = int(n)
			return true
		default:
			t.errno = errno
			return true
		}
	}
}

func (s *socket) transfer(t *transfer, op string, wait func(func(uintptr) bool) error, p []byte) (int, error) {
	t.buffer, t.done, t.errno = p, 0, 0
	err := wait(t.attempt)
	t.buffer = nil
	if err != nil {
		err = errors.Unwrap(err) // a *net.OpError that says "raw-read"
	} else if t.errno != 0 {
		err = os.NewSyscallError(op, t.errno)
	}
	if err != nil {
		return 0, &net.OpError{Op: op, Net: "tcp", Addr: s.RemoteAddr(), Err: err}
	}
	return t.done, nil
}

// Read is for one goroutine at a time.
func (s *socket) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	return s.read(p)
}

// ReadBorrowing implements BorrowingReader.
func (s *socket) ReadBorrowing(lender Lender) (int, error) {
	s.reader.lender = lender
	n, err := s.read(nil)
	s.reader.lender = nil
	return n, err
}

func (s *socket) read(p []byte) (int, error) {
	n, err := s.transfer(&s.reader, "read", s.raw.Read, p)
	if n == 0 && err == nil {
		return 0, io.EOF
	}
	return n, err
}

// Write is for one goroutine at a time.
func (s *socket) Write(p []byte) (written int, err error) {
	for n := 0; written < len(p) && err == nil; written += n {
		n, err = s.transfer(&s.writer, "write", s.raw.Write, p[written:])
	}
	if s.stalled {
		s.stalled = false
		_ = s.SetWriteDeadline(time.Time{}) // if this fails, the socket is closed
	}
	return written, err
}

func (s *socket) stall() {
	s.stalled = true
	_ = s.SetWriteDeadline(s.stallDeadline) // if this fails, the socket is closed, which ends the wait too
}

// SetStallDeadline takes the place of SetWriteDeadline, for the goroutine that writes. It sets a timer only
// if a write has to wait, which few do.
func SetStallDeadline(conn net.Conn, deadline time.Time) error {
	s, ok := socketOf(conn)
	if !ok {
		return conn.SetWriteDeadline(deadline)
	}
	if s.writer.stalled == nil {
		s.writer.stalled = s.stall
	}
	s.stallDeadline = deadline
	return nil
}

// socketOf returns the socket under any TLS.
func socketOf(conn net.Conn) (*socket, bool) {
	if secure, ok := conn.(interface{ NetConn() net.Conn }); ok {
		conn = secure.NetConn()
	}
	s, ok := conn.(*socket)
	return s, ok
}

// StillOpen reports, without waiting, whether an idle connection can take a
// request: the server has neither closed it nor spoken out of turn.
func StillOpen(conn net.Conn) bool {
	s, ok := socketOf(conn)
	if !ok {
		return true
	}
	s.reader.nonblocking = true
	defer func() { s.reader.nonblocking = false }()
	_, err := conn.Read(make([]byte, 1))
	return errors.Is(err, unix.EAGAIN)
}

// Unacknowledged returns how many of the bytes that were written the server has yet to acknowledge.
// After its orderly close, those are bytes that it never saw.
func Unacknowledged(conn net.Conn) (bytes int) {
	if s, ok := socketOf(conn); ok {
		_ = s.raw.Control(func(fd uintptr) { // on an error, no byte is known to be unacknowledged
			if queued, err := unix.IoctlGetInt(int(fd), unix.SIOCOUTQ); err == nil {
				bytes = queued
			}
		})
	}
	return bytes
}

// deferPortChoice leaves the source port to connect, which can reuse ports that bind cannot.
func deferPortChoice(_, _ string, socket syscall.RawConn) error {
	var set error
	err := socket.Control(func(fd uintptr) {
		set = unix.SetsockoptInt(int(fd), unix.IPPROTO_IP, unix.IP_BIND_ADDRESS_NO_PORT, 1)
	})
	return errors.Join(err, set)
}
