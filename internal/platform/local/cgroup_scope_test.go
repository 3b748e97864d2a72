//go:build linux

package local

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"golang.org/x/sys/unix"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/platformtest"
	"tilemark/internal/record"
)

// fakeManager is a user's systemd in a fakeV2. As the system, it refuses to move a process into its part of the tree.
type fakeManager struct {
	*fakeV2
	dir string
	// absent, ignores and undelegated make it not run, leave limits unset, and keep our own cgroup to itself.
	absent, ignores, undelegated bool

	started  atomic.Int32
	removing sync.WaitGroup
}

// newSystemdSite has this process in a login's cgroup, beside its parent, and a manager with some controllers.
func newSystemdSite(t *testing.T, controllers ...string) (*site, *fakeManager) {
	s, tree := newV2Site(t, "session.scope", os.Getppid())
	m := &fakeManager{fakeV2: tree, dir: filepath.Join(tree.root, "user@1000.service")}
	must(t, tree.mkdir(m.dir, 0o755))
	must(t, tree.control(m.dir, strings.Fields("+"+strings.Join(controllers, " +"))))
	s.system, s.manager = m, m
	t.Cleanup(m.removing.Wait)
	return s, m
}

func (m *fakeManager) set(path, value string) error {
	if filepath.Base(path) == "cgroup.procs" && strings.HasPrefix(path, m.dir) && strings.Contains(path, "/node-") {
		return unix.EACCES
	}
	return m.fakeV2.set(path, value)
}

func (m *fakeManager) startScope(unit string, properties []systemd.Property) error {
	m.started.Add(1)
	if m.absent {
		return errNoManager
	}
	dir := filepath.Join(m.dir, unit)
	errs := []error{m.mkdir(dir, 0o755)}
	var keeper int
	for _, p := range properties {
		switch {
		case p.Name == "PIDs":
			keeper = int(p.Value.Value().([]uint32)[0])
		case p.Name == "MemoryMax" && !m.ignores:
			errs = append(errs, put(dir, "memory.max", fmt.Sprint(p.Value.Value())))
		case p.Name == "CPUQuotaPerSecUSec" && !m.ignores:
			errs = append(errs, put(dir, "cpu.max", fmt.Sprint(p.Value.Value()), "1000000"))
		}
	}
	process := filepath.Join(m.proc, strconv.Itoa(keeper))
	errs = append(errs, m.attach(unit, "", keeper), os.Mkdir(process, 0o700),
		put(process, "cgroup", "0::"+strings.TrimPrefix(dir, m.root)))
	m.removing.Go(func() {
		for alive(keeper) {
			time.Sleep(time.Millisecond)
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		os.RemoveAll(dir)
	})
	return errors.Join(errs...)
}

func (m *fakeManager) attach(unit, subgroup string, pid int) error {
	return m.fakeV2.set(filepath.Join(m.dir, unit, subgroup, "cgroup.procs"), strconv.Itoa(pid))
}

func (m *fakeManager) withholds(string) bool { return m.undelegated }

func (m *fakeManager) stopCommand(string) []string { return []string{"true"} }

func (m *fakeManager) session() string { return filepath.Join(m.root, "session.scope") }

// onlyScope returns the cgroup of the one scope that there must be.
func (m *fakeManager) onlyScope(t *testing.T) string {
	t.Helper()
	found := children(m.dir)
	if len(found) != 1 {
		t.Fatalf("the scopes are %v", found)
	}
	return found[0]
}

func (m *fakeManager) wantNoScope(t *testing.T) {
	t.Helper()
	if left := children(m.dir); len(left) > 0 {
		t.Errorf("these remain: %v", left)
	}
}

var halfACPU = node.Spec{Name: "a", Role: "app", CPUs: 0.5, Memory: 256 * node.MiB}

func TestConformanceInScopes(t *testing.T) {
	platformtest.Run(t, func(t *testing.T) platformtest.Site {
		s, m := newSystemdSite(t, "cpu", "memory")
		site := s.conformance()
		site.Traces = func(run node.RunID) []string {
			scopes, _ := filepath.Glob(filepath.Join(m.dir, "*"+string(run)+"*"))
			return append(s.traces(run), scopes...)
		}
		return site
	})
}

func TestALoginGetsAScopeForItsNodesAndDrivers(t *testing.T) {
	s, m := newSystemdSite(t, "cpu", "memory")
	p, login := s.open(), words(m.session(), "cgroup.procs")
	findings := p.Check(t.Context(), "", []node.Demand{{Spec: halfACPU}})
	must(t, blockersIn(findings))
	m.wantNoScope(t)

	run := s.lease(p, halfACPU)
	_, tested := s.create(p, run, halfACPU)
	_, driving := s.create(p, run, driver("d"))
	group := folderPrefix + string(run)
	wantFiles(t, m.onlyScope(t), map[string]string{
		group + "/node-a/cgroup.procs": strconv.Itoa(tested.PID), group + "/node-a/cpu.max": "50000 100000",
		group + "/node-a/memory.max": "268435456", group + ".drivers/node-d/cgroup.procs": strconv.Itoa(driving.PID),
	})
	wantFiles(t, m.session(), map[string]string{"cgroup.procs": strings.Join(login, " ")})
	must(t, platform.DestroyRun(t.Context(), p, run))
	m.wantNoScope(t)
}

func blockersIn(findings []platform.Finding) (err error) {
	for _, f := range findings {
		if f.Severity == platform.Blocker {
			err = errors.Join(err, errors.New(f.String()))
		}
	}
	return err
}

func TestRunsAtOnceInOneProcessEachGetAScope(t *testing.T) {
	s, m := newSystemdSite(t, "cpu", "memory")
	first := s.open()
	for _, p := range []*Platform{first, s.open(), first} {
		created, _ := s.create(p, s.lease(p, halfACPU), halfACPU)
		wantFiles(t, created.cgroups.cpu.dir, map[string]string{"cpu.max": "50000 100000"})
	}
	if scopes := children(m.dir); len(scopes) != 3 {
		t.Errorf("the scopes are %v", scopes)
	}
}

func TestListingAndDescribingAskForNoScope(t *testing.T) {
	s, m := newSystemdSite(t, "cpu", "memory")
	p := s.open()
	s.list(p)
	_, err := p.Describe(t.Context())
	must(t, err)
	if started := m.started.Load(); started > 0 {
		t.Errorf("%d scopes were started", started)
	}
}

func TestOnlyMemoryIsDelegated(t *testing.T) {
	s, _ := newSystemdSite(t, "memory")
	p := s.open()
	p.uid = 1000
	wantFinding(t, p.Check(t.Context(), "", []node.Demand{{Spec: halfACPU}}), platform.CPU, platform.Blocker,
		"does not delegate the cpu controller", "Delegate=cpu memory pids", "sudo systemctl daemon-reload")

	whole := node.Spec{Name: "a", Role: "app", CPUs: 1, Memory: 256 * node.MiB}
	created, _ := s.create(p, s.lease(p, whole), whole)
	wantFiles(t, created.cgroups.memory.dir, map[string]string{"memory.max": "268435456"})
}

func TestAScopeHasTheLimitsOfOurOwnCgroup(t *testing.T) {
	s, m := newSystemdSite(t, "cpu", "memory")
	must(t, put(m.session(), "cpu.max", "75000 100000"))
	must(t, put(m.session(), "memory.max", "1073741824"))
	p := s.open()
	run := s.lease(p, halfACPU)
	wantFiles(t, m.onlyScope(t), map[string]string{"cpu.max": "750000 1000000", "memory.max": "1073741824"})

	// What the run's nodes use is counted there, and no longer in our own cgroup.
	must(t, put(m.onlyScope(t), "memory.current", "1000000000"))
	demands := []node.Demand{{Spec: halfACPU, Needs: node.Needs{Memory: 200 * node.MiB}}}
	wantFinding(t, p.Check(t.Context(), run, demands), platform.Memory, platform.Blocker, "under the limit")
}

func TestNoScopeIsTakenThatWouldChangeALimit(t *testing.T) {
	for _, test := range []struct{ cgroup, file, content string }{
		{"session.scope", "cpu.max", "75000 100000"},
		{"session.scope", "memory.max", "1073741824"},
		{"session.scope", "memory.high", "1073741824"},
		{"session.scope", "pids.max", "100"},
		{"session.scope", "io.max", "8:0 wbps=1000"},
		{"session.scope", "cpuset.mems", "0"},
		{"user@1000.service", "cpu.max", "75000 100000"},
		{"user@1000.service", "cpuset.cpus", "9999"},
	} {
		s, m := newSystemdSite(t, "cpu", "memory")
		m.ignores = true
		must(t, put(filepath.Join(m.root, test.cgroup), test.file, test.content))
		findings := s.open().Check(t.Context(), "", []node.Demand{{Spec: halfACPU}})
		wantFinding(t, findings, platform.Memory, platform.Warning, "would not have the "+test.file)
		m.wantNoScope(t)
	}
}

func TestOurOwnCgroupIsUsedOnlyIfItIsDelegated(t *testing.T) {
	for _, undelegated := range []bool{false, true} {
		s, m := newSystemdSite(t, "cpu", "memory")
		m.undelegated = undelegated
		// We are alone with a child, such as the ssh that reaches the drivers.
		child, err := (&scopes{manager: m}).startKeeper("")
		must(t, err)
		t.Cleanup(func() { must(t, child.Kill()) })
		must(t, put(m.session(), "cgroup.procs", strconv.Itoa(os.Getpid()), strconv.Itoa(child.Pid)))
		p := s.open()
		created, _ := s.create(p, s.lease(p, halfACPU), halfACPU)
		if dir := created.cgroups.cpu.dir; strings.HasPrefix(dir, m.session()) == undelegated {
			t.Errorf("undelegated is %v, and the node is in %s", undelegated, dir)
		}
	}
}

func TestACeilingWithoutACgroupIsADeparture(t *testing.T) {
	s, m := newSystemdSite(t, "cpu", "memory")
	m.absent = true
	findings := s.open().Check(t.Context(), "", []node.Demand{{Spec: halfACPU}})
	wantFinding(t, findings, platform.Memory, platform.Warning, "not enforced", "loginctl enable-linger")
	if !slices.ContainsFunc(findings, func(f platform.Finding) bool { return f.Label == record.UnenforcedCeiling }) {
		t.Errorf("no finding labels the result: %v", findings)
	}
}

func TestAScopeStaysInOurSlice(t *testing.T) {
	const manager = "/user.slice/user-1000.slice/user@1000.service"
	for _, test := range []struct {
		uid       int
		own, want string
	}{
		{0, "/system.slice/bench.service", "system.slice"},
		{0, "/user.slice/user-1000.slice/session-3.scope", "user-1000.slice"},
		{0, manager + "/app.slice/terminal.scope", "user-1000.slice"},
		{0, "/init.scope", ""},
		{1000, manager + "/app.slice/app-x.slice/terminal.scope", "app-x.slice"},
		{1000, "/user.slice/user-1000.slice/session-3.scope", ""},
		{1001, manager + "/app.slice/terminal.scope", ""},
	} {
		s := scopes{uid: test.uid, own: hierarchy{dir: "/cg" + test.own, mount: "/cg"}}
		if got := s.slice(); got != test.want {
			t.Errorf("user %d in %s gets %q, want %q", test.uid, test.own, got, test.want)
		}
	}
}

func TestAUserWithoutAManager(t *testing.T) {
	run, err := os.MkdirTemp("", "run") //nolint:usetesting // a socket's path must be short
	must(t, err)
	defer os.RemoveAll(run)
	if findManager(run, 7) != nil {
		t.Fatal("a machine without systemd has a manager")
	}
	must(t, os.MkdirAll(run+"/systemd/system", 0o700))
	if err := findManager(run, 7).startScope("a.scope", nil); !errors.Is(err, errNoManager) {
		t.Errorf("with no socket: %v", err)
	}
	must(t, os.MkdirAll(run+"/user/7/systemd", 0o700))
	stale, err := net.ListenUnix("unix", &net.UnixAddr{Name: run + "/user/7/systemd/private"})
	must(t, err)
	stale.SetUnlinkOnClose(false)
	stale.Close()
	if err := findManager(run, 7).startScope("a.scope", nil); !errors.Is(err, errNoManager) {
		t.Errorf("with a socket that is left over: %v", err)
	}
}

func TestEachSystemHasItsOwnRemedy(t *testing.T) {
	for want, change := range map[string]func(*situation){
		"sudo mount -t cgroup2":        func(s *situation) { s.own = hierarchy{} },
		"read-only":                    func(s *situation) { s.readOnly = true },
		"cgroup_enable=cpu":            func(s *situation) { s.offered = false },
		"container was not given":      func(s *situation) { s.offered, s.container = false, true },
		"sudo chown -R ann /cg/a/tile": func(s *situation) { s.own.version = 1 },
		"Log in as root, or boot":      func(s *situation) { s.own.version, s.overSSH = 1, true },
		"sudo apt-get pam\nsudo loginctl enable-linger ann": func(s *situation) {
			s.scopeErr, s.install = errNoManager, []string{"apt-get", "pam"}
		},
		"systemd gave no cgroup: no room.":  func(s *situation) { s.scopeErr = errors.New("no room") },
		"sudo tee " + delegationFile:        func(*situation) {},
		"DisableControllers":                func(s *situation) { s.uid = 0 },
		"sh tilemark run 'my study.yaml'":   func(s *situation) { s.systemd = false },
		"entry point with no other process": func(s *situation) { s.systemd, s.container = false, true },
		"with sshd in the top cgroup":       func(s *situation) { s.systemd, s.overSSH = false, true },
	} {
		s := situation{
			own: hierarchy{dir: "/cg/a", mount: "/cg", version: 2}, controller: "cpu", offered: true, systemd: true,
			uid: 1000, user: "ann", arguments: []string{"tilemark", "run", "my study.yaml"},
		}
		change(&s)
		r := s.remedy()
		if got := r.text + "\n" + strings.Join(r.commands, "\n"); !strings.Contains(got, want) {
			t.Errorf("want %q in:\n%s", want, got)
		}
	}
}
