package app

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"tilemark/internal/record"
	"tilemark/internal/support/child"
	"tilemark/internal/workload"
)

// server is one of a role's programs at work.
type server struct {
	role  *Role
	first bool
	*launcher
	process *child.Process
	// users is the load of the present step.
	users int
	// logs holds the output of the latest "load" and "audit", by the name of its file.
	logs map[string][]byte
}

var _ workload.Supervisor = (*server)(nil)

// Serve implements workload.Workload.
func (s *Settings) Serve(site workload.Site) (workload.Server, error) {
	role := s.role(site.Role)
	host, port, err := site.ClaimPort(s.serviceOf(role.Name), role.Port)
	if err != nil {
		return nil, fmt.Errorf(`%w; without "port", the role gets a free one as {{port}}`, err)
	}
	l, err := newLauncher(role, site, place{host: host, port: strconv.Itoa(port)})
	if err != nil {
		return nil, err
	}
	command, err := l.serving()
	if err != nil {
		return nil, err
	}
	if err := child.AdoptOrphans(); err != nil {
		return nil, err
	}
	process, err := child.Start(command)
	if err != nil {
		return nil, err
	}
	running := &server{role: role, first: site.Index == 0, launcher: l, process: process, logs: map[string][]byte{}}
	go running.keepTidy(site.Log)
	probe := readiness{Readiness: role.Ready, launcher: l, authority: "localhost"}
	if s.serviceOf(role.Name) == workload.HTTP {
		probe.authority, probe.secure = s.Origins[0].Authority, s.Origins[0].TLS != nil
	}
	if err := probe.await(site.Starting, process); err != nil {
		return nil, errors.Join(err, running.Close())
	}
	return running, nil
}

// longestLog is how much of each output is kept.
const longestLog = 1 << 20

// keepTidy keeps the program's log and its ended orphans from piling up, for as long as it runs.
func (s *server) keepTidy(log *slog.Logger) {
	for tick := time.Tick(5 * time.Second); ; {
		select {
		case <-tick:
		case <-s.process.Ended():
			return
		}
		child.ReapOrphans()
		if err := s.process.TrimLog(longestLog); err != nil {
			log.Warn("the output cannot be trimmed", "error", err)
		}
	}
}

// commandTimeout ends a "load" or an "audit" that works on for ever. One that does nothing is ended much sooner.
const commandTimeout = 6 * time.Hour

// runForStep runs one of the role's commands to its end, and keeps its output.
func (s *server) runForStep(ctx context.Context, key string, words []string) error {
	command, err := s.command(s.variables.withUsers(s.users).fillIn(words...))
	if err != nil {
		return fmt.Errorf("%w: %w", errNotStarted, err)
	}
	process, err := child.Start(command)
	if err != nil {
		return fmt.Errorf("%w: %w", errNotStarted, err)
	}
	ctx, cancel := child.Within(ctx, commandTimeout)
	defer cancel()
	err = process.Wait(ctx)
	s.logs[key+".log"] = process.Close()
	return err
}

var errNotStarted = errors.New("it cannot be run")

// Prepare implements workload.Server.
func (s *server) Prepare(ctx context.Context, load record.Load, _ int) error {
	s.users = max(load.Users, int(load.Rate))
	if err := s.Death(); err != nil || s.role.Load == nil || !s.first {
		return err
	}
	if err := s.runForStep(ctx, "load", s.role.Load); err != nil {
		return fmt.Errorf(`its "load" command: %w`, err)
	}
	return nil
}

// Audit implements workload.Server. A command that ends with an error has found a fault.
func (s *server) Audit(ctx context.Context, _ iter.Seq2[record.Write, error]) ([]string, error) {
	if s.role.Audit == nil {
		return nil, nil
	}
	switch err := s.runForStep(ctx, "audit", s.role.Audit); {
	case err == nil:
		return nil, nil
	case errors.Is(err, errNotStarted) || ctx.Err() != nil:
		return nil, fmt.Errorf(`its "audit" command: %w`, err)
	default:
		return []string{fmt.Sprintf(`In the "audit" of %s, %v`, s.role.Name, err)}, nil
	}
}

// Versions implements workload.Supervisor. Those of the user's own programs are not known.
func (*server) Versions() map[string]string { return nil }

// Death implements workload.Supervisor.
func (s *server) Death() error { return s.process.Death() }

// Files implements workload.Supervisor.
func (s *server) Files(context.Context) map[string][]byte {
	files := map[string][]byte{filepath.Base(s.log): s.process.Output()}
	maps.Copy(files, s.logs)
	for name, content := range files {
		files[name] = slices.Clone(content[max(0, len(content)-longestLog):])
	}
	return files
}

// Close implements workload.Server.
func (s *server) Close() error {
	s.process.CloseFamily()
	return nil
}
