package child

import (
	"os"
	"slices"
	"sync"
	"syscall"
	"time"
)

// own holds the ids of the processes that Start has started, until they have been waited for.
var own = struct {
	sync.Mutex
	pids map[int]bool
}{pids: map[int]bool{}}

// startOwn starts a process, which is then never taken for an orphan.
func (p *Process) startOwn() error {
	own.Lock()
	defer own.Unlock()
	err := p.command.Start()
	if err == nil {
		own.pids[p.PID()] = true
	}
	return err
}

func (p *Process) awaitOwn() error {
	err := p.command.Wait()
	own.Lock()
	defer own.Unlock()
	delete(own.pids, p.PID())
	return err
}

// ReapOrphans frees the entries of the adopted processes that have ended, and returns the ids of the others.
func ReapOrphans() (living []int) {
	own.Lock()
	defer own.Unlock()
	for _, stat := range descendants(os.Getpid()) {
		if stat.PPID != os.Getpid() || own.pids[stat.PID] {
			continue
		}
		if ended, err := syscall.Wait4(stat.PID, nil, syscall.WNOHANG, nil); ended == 0 && err == nil {
			living = append(living, stat.PID)
		}
	}
	return living
}

// CloseFamily is Close for a program that may leave others behind, as a shell or a daemon does. Those that we have
// adopted are asked to end once it has, and are then killed.
func (p *Process) CloseFamily() {
	p.Close()
	for _, signal := range []syscall.Signal{p.stopSignal, syscall.SIGKILL} {
		var told []int
		for began := time.Now(); time.Since(began) < usualGrace; time.Sleep(10 * time.Millisecond) {
			living := ReapOrphans()
			if len(living) == 0 {
				return
			}
			for _, pid := range living {
				if !slices.Contains(told, pid) {
					told = append(told, pid)
					_ = syscall.Kill(pid, signal) // until it is reaped, its id cannot be another's
				}
			}
		}
	}
}
