//go:build linux

package local

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/procfs"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/platformtest"
)

// site is a datastore and a board that no other test or real run shares.
type site struct {
	t         *testing.T
	datastore string
	board     board
	proc      string
	system    system
	manager   manager
}

// newSite uses the machine's real cgroups, where it has any that can be written.
func newSite(t *testing.T) *site {
	return &site{
		t: t, datastore: canonical(t.TempDir()), board: board(platformtest.NewRun()), proc: "/proc", system: kernel{},
		manager: findManager("/run", os.Geteuid()),
	}
}

// newBareSite has no cgroups, and 8 GiB of memory available.
func newBareSite(t *testing.T) *site {
	s := newSite(t)
	s.proc, s.manager = t.TempDir(), nil
	writeFile(t, filepath.Join(s.proc, "meminfo"), "MemTotal: 16777216 kB\nMemAvailable: 8388608 kB\n")
	return s
}

func (s *site) open(others ...string) *Platform {
	p := New(Settings{Datastores: append([]string{s.datastore}, others...)})
	p.board, p.proc, p.system, p.manager = s.board, s.proc, s.system, s.manager
	return p
}

// lease starts a run that is destroyed when the test ends.
func (s *site) lease(p *Platform, specs ...node.Spec) node.RunID {
	s.t.Helper()
	run := platformtest.NewRun()
	must(s.t, p.Lease(s.t.Context(), run, specs))
	s.t.Cleanup(func() { must(s.t, platform.DestroyRun(context.Background(), p, run)) })
	return run
}

func (s *site) create(p *Platform, run node.RunID, spec node.Spec) (*process, greeting) {
	s.t.Helper()
	created, err := p.Create(s.t.Context(), spec, node.Identity{Run: run, Node: spec.Name})
	must(s.t, err)
	hello, err := ask(s.t.Context(), created, "")
	must(s.t, err)
	return created.(*process), hello
}

func (s *site) list(p *Platform) []platform.Resource {
	s.t.Helper()
	resources, err := p.List(s.t.Context())
	must(s.t, err)
	return resources
}

// traces finds a run's folders, cgroups and processes without the platform's help.
func (s *site) traces(run node.RunID) []string {
	var found []string
	own := ownCgroups(s.proc)
	for _, dir := range []string{s.datastore, own.cpu.dir, own.memory.dir} {
		if dir != "" {
			matches, _ := filepath.Glob(filepath.Join(dir, "*"+string(run)+"*"))
			found = append(found, matches...)
		}
	}
	if strings.Contains(own.cpu.dir, string(run)) {
		found = append(found, own.cpu.dir)
	}
	processes, _ := procfs.AllProcs()
	for _, process := range processes {
		if log, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/2", process.PID)); strings.Contains(log, string(run)) {
			found = append(found, fmt.Sprintf("process %d", process.PID))
		}
	}
	return found
}

func (s *site) wantGone(run node.RunID) {
	s.t.Helper()
	if left := s.traces(run); len(left) > 0 {
		s.t.Errorf("these remain: %v", left)
	}
}

// abandon drops a lease without destroying anything. The agents go on, as if they had hung.
func abandon(controller platform.Platform, run node.RunID) {
	p := controller.(*Platform)
	p.endLease(p.leaseOf(run))
}

func (s *site) conformance() platformtest.Site {
	return platformtest.Site{
		Open: func(before func() error) platform.Platform {
			p := s.open()
			p.system = disturbed{s.system, before}
			return p
		},
		Abandon: abandon,
		Traces:  s.traces,
		Node:    node.Spec{Role: "app", CPUs: 1, Memory: 512 * node.MiB},
		Greet: func(conn net.Conn, want node.Identity) error {
			var hello greeting
			if err := json.NewDecoder(conn).Decode(&hello); err != nil {
				return err
			}
			if hello.Identity.Run != want.Run || hello.Identity.Node != want.Node {
				return fmt.Errorf("reached %+v, want %+v", hello.Identity, want)
			}
			return nil
		},
	}
}

func TestConformance(t *testing.T) {
	t.Run("ThisMachine", func(t *testing.T) {
		platformtest.Run(t, func(t *testing.T) platformtest.Site { return newSite(t).conformance() })
	})
	t.Run("NoCgroups", func(t *testing.T) {
		platformtest.Run(t, func(t *testing.T) platformtest.Site { return newBareSite(t).conformance() })
	})
}

// disturbed is a system that asks before each side effect that makes something.
type disturbed struct {
	system
	before func() error
}

func (d disturbed) do(effect func() error) error {
	if err := d.before(); err != nil {
		return err
	}
	return effect()
}

func (d disturbed) mkdir(path string, perm fs.FileMode) error {
	return d.do(func() error { return d.system.mkdir(path, perm) })
}

func (d disturbed) create(path string) (*os.File, error) {
	if err := d.before(); err != nil {
		return nil, err
	}
	return d.system.create(path)
}

func (d disturbed) write(file *os.File, data []byte) error {
	return d.do(func() error { return d.system.write(file, data) })
}

func (d disturbed) set(path, value string) error {
	return d.do(func() error { return d.system.set(path, value) })
}

func (d disturbed) start(command *exec.Cmd) error {
	return d.do(func() error { return d.system.start(command) })
}

// ask returns a stand-in agent's greeting, and gives it an order.
func ask(ctx context.Context, n platform.Node, order string) (greeting, error) {
	var hello greeting
	conn, err := n.Dial(ctx)
	if err != nil {
		return hello, err
	}
	defer conn.Close()
	if err := json.NewDecoder(conn).Decode(&hello); err != nil {
		return hello, err
	}
	_, err = io.WriteString(conn, order)
	return hello, err
}

func app(name node.Name, cpus node.CPUs) node.Spec {
	return node.Spec{Name: name, Role: "app", CPUs: cpus}
}

func driver(name node.Name) node.Spec { return node.Spec{Name: name, Role: node.Driver} }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeFile(t testing.TB, path, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(content), 0o600))
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func alive(pid int) bool {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return false
	}
	stat, err := process.Stat()
	return err == nil && stat.State != "Z"
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(err.Error(), part) }) {
		t.Errorf("got error %v, want one with %q", err, parts)
	}
}
