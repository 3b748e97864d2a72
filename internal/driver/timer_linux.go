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
	return t
}

// set must not be called after close. It cannot fail before that, since its arguments are valid.
func (t *timerFile) set(d time.Duration) {
	setting := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(max(d, 1)))} // zero would disarm it
	_, _, _ = unix.RawSyscall6(unix.SYS_TIMERFD_SETTIME, t.fd, 0, uintptr(unsafe.Pointer(&setting)), 0, 0, 0)
}

// onExpiry never reads the file. The poller is told of each expiry, and setting the timer clears the last.
func (t *timerFile) onExpiry(do func()) {
	_ = t.raw.Read(func(uintptr) bool { // it ends with an error when the file is closed
		do()
		return false
	})
}

func (t *timerFile) close() { t.file.Close() }
