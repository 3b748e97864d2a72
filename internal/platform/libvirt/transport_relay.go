package libvirt

import (
	"bytes"
	"errors"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

// relay is a program, such as ssh, whose standard input and output lead to a daemon.
type relay struct {
	net.Conn
	process *os.Process
	// exited is closed once the program has exited, and stderr is then complete.
	exited chan struct{}
	stderr bytes.Buffer
}

func startRelay(program string, args ...string) (stream, error) {
	ours, theirs, err := socketPair()
	if err != nil {
		return stream{}, err
	}
	defer theirs.Close()
	r := &relay{Conn: ours, exited: make(chan struct{})}
	command := exec.Command(program, args...)
	command.Stdin, command.Stdout, command.Stderr = theirs, theirs, &r.stderr
	command.WaitDelay = 100 * time.Millisecond
	// Without a terminal or an askpass program nothing can prompt, not even the ssh to a jump host, which is not given
	// our options. Nor does Ctrl-C reach it, and the connection is needed to clean up.
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	command.Env = append(os.Environ(), "SSH_ASKPASS_REQUIRE=never")
	err = command.Start()
	if err != nil {
		return stream{}, errors.Join(err, ours.Close())
	}
	r.process = command.Process
	go func() {
		_ = command.Wait() // its messages say more than its status
		close(r.exited)
	}()
	return stream{Conn: r, relay: r}, nil
}

func socketPair() (ours net.Conn, theirs *os.File, err error) {
	syscall.ForkLock.RLock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, err
	}
	file, theirs := os.NewFile(uintptr(fds[0]), "relay"), os.NewFile(uintptr(fds[1]), "relay")
	defer file.Close()
	ours, err = net.FileConn(file)
	if err != nil {
		return nil, nil, errors.Join(err, theirs.Close())
	}
	return ours, theirs, nil
}

// Close ends the program, and what it started, such as the ssh to a jump host.
func (r *relay) Close() error {
	err := r.Conn.Close()
	select {
	case <-r.exited:
	case <-time.After(200 * time.Millisecond):
		_ = syscall.Kill(-r.process.Pid, syscall.SIGKILL) // it fails only if they have just exited
	}
	return err
}

// messages returns, on one line, what the program printed before it exited. It is empty while the program runs.
func (r *relay) messages() string {
	select {
	case <-r.exited:
		return strings.TrimSuffix(strings.Join(strings.Fields(r.stderr.String()), " "), ".")
	case <-time.After(time.Second):
		return ""
	}
}
