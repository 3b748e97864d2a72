// Package service configures, tunes, starts, checks and stops production servers. Each gets
// a folder and ports of its own, and reads nothing of the system's instance. It knows no workload.
package service

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"tilemark/internal/node"
	"tilemark/internal/support/child"
)

// Home is where a service runs, and how large it may be.
type Home struct {
	// Dir is the service's folder, which is created for it.
	Dir    string
	CPUs   int
	Memory node.Bytes
	// Host and Port are where it listens.
	Host, Port string
	// Secret is its clients' password. It is left out of all that is collected.
	Secret string
}

// User is the name under which clients log in.
const User = "tilemark"

// Local returns the address at which a service is reached from its own node.
func (h Home) Local() string {
	if net.ParseIP(h.Host).IsUnspecified() {
		return net.JoinHostPort("127.0.0.1", h.Port)
	}
	return net.JoinHostPort(h.Host, h.Port)
}

// Service is one or more programs that serve together. If a function that starts one fails, it has been stopped.
type Service struct {
	home Home
	as   child.User
	// statistics reads the service's own counters, as text.
	statistics func(context.Context) ([]byte, error)
	shortages  shortageTracker

	mu sync.Mutex
	// running is in the order of starting.
	running  []*running
	versions map[string]string
	// kept holds the configuration, and the output of programs that have been stopped.
	kept map[string][]byte
}

type running struct {
	name string
	*child.Process
}

// open makes the service's folder. If we are root, what needs no privileges runs without them.
func open(home Home, program node.Program) (*Service, error) {
	s := &Service{home: home, versions: map[string]string{}, kept: map[string][]byte{}}
	path, err := child.Find(program)
	if err != nil {
		return nil, err
	}
	if os.Geteuid() == 0 && !program.Privileges.Has(node.OwnSystem) {
		s.as = child.Nobody
		if !child.Reachable(filepath.Dir(home.Dir)) || !child.Reachable(filepath.Dir(path)) {
			s.as = child.Masked
		}
	}
	if err := os.RemoveAll(home.Dir); err != nil { // an interrupted attempt may have left it
		return nil, err
	}
	return s, s.mkdir(".")
}

func (s *Service) path(name string) string { return filepath.Join(s.home.Dir, name) }

func (s *Service) chown(name string) error {
	if s.as != child.Nobody {
		return nil
	}
	return os.Chown(s.path(name), child.NobodyID, child.NobodyID)
}

func (s *Service) mkdir(name string) error {
	if err := os.MkdirAll(s.path(name), 0o700); err != nil {
		return err
	}
	return s.chown(name)
}

// writePrivate writes a file that is not collected into the run folder.
func (s *Service) writePrivate(name string, content []byte) error {
	if err := os.WriteFile(s.path(name), content, 0o600); err != nil {
		return err
	}
	return s.chown(name)
}

// writeConfig writes a file, and keeps it for the run folder.
func (s *Service) writeConfig(name, format string, args ...any) error {
	content := fmt.Appendf(nil, format, args...)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.kept[name] = content
	return s.writePrivate(name, content)
}

// setUp runs the steps in order. If one fails, it stops the service and returns the error without the secret.
func (s *Service) setUp(steps ...func() error) (*Service, error) {
	for _, step := range steps {
		if err := step(); err != nil {
			s.Stop()
			return nil, errors.New(string(s.redacted([]byte(err.Error()))))
		}
	}
	return s, nil
}

func (s *Service) redacted(text []byte) []byte {
	return bytes.ReplaceAll(text, []byte(s.home.Secret), []byte("SECRET"))
}

// Versions returns the version of each program.
func (s *Service) Versions() map[string]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.versions)
}

// Death returns nil while all its programs run, and otherwise quotes the log of the first that does not.
func (s *Service) Death() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.running {
		if err := r.Death(); err != nil {
			return errors.New(string(s.redacted([]byte(err.Error()))))
		}
	}
	return nil
}

// Stop ends all its programs, and keeps their output.
func (s *Service) Stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range slices.Backward(s.running) {
		s.kept[r.name+".log"] = append(s.kept[r.name+".log"], r.Close()...)
	}
	s.running = nil
}

// Files returns the configuration, the end of each log, and the statistics.
func (s *Service) Files(ctx context.Context) map[string][]byte {
	const longest = 1 << 20
	files := map[string][]byte{}
	if s.statistics != nil {
		text, err := s.statistics(ctx)
		files["statistics.txt"] = text
		if err != nil {
			files["statistics.txt"] = fmt.Appendln(text, "They could not be read:", err)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.Copy(files, s.kept)
	for _, r := range s.running {
		files[r.name+".log"] = slices.Concat(files[r.name+".log"], r.Output())
	}
	for name, content := range files {
		content = s.redacted(content)
		files[name] = content[max(0, len(content)-longest):]
	}
	return files
}
