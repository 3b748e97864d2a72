package service

import (
	"context"
	"net"
	"regexp"
	"syscall"
	"time"

	"tilemark/internal/node"
	"tilemark/internal/support/child"
)

// launch is a program with its arguments.
type launch struct {
	program node.Program
	args    []string
	env     []string
	// stop is the quickest signal that leaves nothing behind. Nobody needs the data afterwards.
	stop syscall.Signal
	// ready is what it prints once it serves. Without it, it is ready when its port takes connections.
	ready string
	// log is the file to which it writes, if that is not its standard output.
	log string
	// root keeps our privileges for this one program.
	root bool
}

func (s *Service) command(l launch) (child.Command, error) {
	path, err := child.Find(l.program)
	c := child.Command{
		Words: append([]string{path}, l.args...), Dir: s.home.Dir, As: s.as, Stop: l.stop, Log: l.log,
		Env: append([]string{"HOME=" + s.home.Dir, "TMPDIR=" + s.home.Dir, "LC_ALL=C.UTF-8"}, l.env...),
	}
	if l.root {
		c.As = child.Ourselves
	}
	return c, err
}

// programTimeout bounds a program's run, start or reload. It is long enough for an emulated guest.
const programTimeout = 10 * time.Minute

// run runs a program to its end.
func (s *Service) run(ctx context.Context, l launch) ([]byte, error) {
	command, err := s.command(l)
	if err != nil {
		return nil, err
	}
	ctx, cancel := child.Within(ctx, programTimeout)
	defer cancel()
	return child.Run(ctx, command)
}

var versionNumber = regexp.MustCompile(`\d+(\.\d+)+`)

// detectVersion runs a program, and records the version that it prints.
func (s *Service) detectVersion(ctx context.Context, program node.Program, args ...string) error {
	text, err := s.run(ctx, launch{program: program, args: args})
	s.recordVersion(program.Name, text)
	return err
}

func (s *Service) recordVersion(name string, text []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if number := versionNumber.Find(text); number != nil {
		s.versions[name] = string(number)
	}
}

// start starts a server, and returns once it is ready.
func (s *Service) start(ctx context.Context, l launch) (*child.Process, error) {
	process, err := s.spawn(l)
	if err != nil {
		return nil, err
	}
	ctx, cancel := child.Within(ctx, programTimeout)
	defer cancel()
	return process, process.Await(ctx, func() bool {
		if l.ready != "" {
			return process.Printed(l.ready)
		}
		return accepts(s.home.Local())
	})
}

func (s *Service) spawn(l launch) (*child.Process, error) {
	command, err := s.command(l)
	if err != nil {
		return nil, err
	}
	process, err := child.Start(command)
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.running = append(s.running, &running{l.program.Name, process})
	}
	return process, err
}

func accepts(address string) bool {
	conn, err := net.DialTimeout("tcp", address, time.Second)
	return err == nil && conn.Close() == nil
}
