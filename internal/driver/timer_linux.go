package driver

import (
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// timerFile is a timerfd in Go's poller, which it wakes as a socket would. As with a socket,
// its calls never block, and so are made without telling the scheduler.
type timerFile struct {
	file *os.File
	fd   uintptr
	raw  syscall.RawConn
	// expiries is the read that waits for the timer.
	expiries transfer
}

// newPreciseTimer returns nil if the system has no descriptor for one.
func newPreciseTimer() preciseTimer {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil
	}
	t := &timerFile{file: os.NewFile(uintptr(fd), "timer"), fd: uintptr(fd)}
	t.raw, err = t.file.SyscallConn()
	// Only a file that the poller has taken can have a deadline.
	if err != nil || t.file.SetReadDeadline(time.Time{}) != nil {
		t.close()
		return nil
	}
	t.expiries = transfer{call: unix.SYS_READ, buffer: make([]byte, 8)}
	t.expiries.attempt = t.expiries.try
	return t
}

// set must not be called after close. It cannot fail before that, since its arguments are valid.
func (t *timerFile) set(d time.Duration) {
	setting := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(max(d, 1)))} // zero would disarm it
	_, _, _ = unix.RawSyscall6(unix.SYS_TIMERFD_SETTIME, t.fd, 0, uintptr(unsafe.Pointer(&setting)), 0, 0, 0)
}

func (t *timerFile) wait() bool { return t.raw.Read(t.expiries.attempt) == nil }

func (t *timerFile) close() { t.file.Close() }
