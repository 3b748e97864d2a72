package service

import (
	"os"
	"os/user"
	"strconv"
	"syscall"
	"time"

	"tilemark/internal/node"
)

// Owner is one of the system's users, with its group.
type Owner struct{ UID, GID int }

func ownerNamed(name string) (Owner, error) {
	account, err := user.Lookup(name)
	if err != nil {
		return Owner{}, err
	}
	uid, _ := strconv.Atoi(account.Uid) // both are numbers on Unix
	gid, _ := strconv.Atoi(account.Gid)
	return Owner{uid, gid}, nil
}

// Chown makes a file the owner's.
func (o Owner) Chown(path string) error { return os.Chown(path, o.UID, o.GID) }

// openAsRoot is like open, for a service that starts as root and whose workers switch to its own users.
func openAsRoot(home Home, program node.Program) (*Service, error) {
	s, err := open(home, program)
	if err != nil {
		return nil, err
	}
	return s, os.Chmod(home.Dir, 0o755)
}

// stopWithWorkers is like Stop, for programs whose workers can outlive them.
// Once it returns, no worker touches a file any more.
func (s *Service) stopWithWorkers() {
	var workers []*os.Process
	s.mu.Lock()
	for _, r := range s.running {
		for _, pid := range r.Family()[1:] {
			// This is a handle, so it cannot refer to a later process with the same id.
			if worker, err := os.FindProcess(pid); err == nil {
				workers = append(workers, worker)
			}
		}
	}
	s.mu.Unlock()
	s.Stop()
	for _, worker := range workers {
		_ = worker.Kill() // most have ended
	}
	giveUp := time.Now().Add(5 * time.Second)
	for _, worker := range workers {
		// In a container, orphans become our children. Elsewhere init waits for them, so we can only poll.
		if _, err := worker.Wait(); err != nil {
			for worker.Signal(syscall.Signal(0)) == nil && time.Now().Before(giveUp) {
				time.Sleep(5 * time.Millisecond)
			}
			_ = worker.Release() // it only closes the handle
		}
	}
}

// output returns what the running programs have printed.
func (s *Service) output() (text []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.running {
		text = append(text, r.Output()...)
	}
	return text
}
