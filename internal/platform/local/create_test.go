//go:build linux

package local

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
	"k8s.io/utils/cpuset"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/placement"
)

func TestWhatAnAgentIsGiven(t *testing.T) {
	for name, value := range map[string]string{"SHOP_TOKEN": "secret", "GOGC": "1", "GOMAXPROCS": "9", "TZ": "UTC", "TILEMARK_TEST_X": "y"} {
		t.Setenv(name, value)
	}
	s := newBareSite(t)
	p := s.open()
	run := s.lease(p, app("a", 1))
	_, sibling := s.create(p, run, driver("driver"))
	_, hello := s.create(p, run, app("a", 1))

	folder := folderPath(s.datastore, run)
	if id := hello.Identity; id.Bind != "127.0.0.1" || id.Data != filepath.Join(folder, "a", "data") || hello.DataEntries != 0 {
		t.Errorf("identity %+v, with %d entries in its data", id, hello.DataEntries)
	}
	if info, err := os.Stat(folder); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the run's folder: %v, %v", info, err)
	}
	if name := readText("/proc/" + strconv.Itoa(hello.PID) + "/comm"); name != "tilemark" || !slices.Equal(hello.Args, []string{os.Args[0], "agent"}) {
		t.Errorf("process %q with arguments %q", name, hello.Args)
	}
	for variable, want := range map[string]bool{
		"SHOP_TOKEN=secret": false, "GOGC=1": false, "GOMAXPROCS=9": false, "GOMAXPROCS=1": true, "TZ=UTC": true, "TILEMARK_TEST_X=y": true,
	} {
		if slices.Contains(hello.Env, variable) != want {
			t.Errorf("%s is in the environment: %v, want %v", variable, !want, want)
		}
	}
	if group, err := unix.Getpgid(hello.PID); err != nil || group != hello.PID {
		t.Errorf("process %d is in group %d (%v)", hello.PID, group, err)
	}

	siblingPipe, err := os.Readlink("/proc/" + strconv.Itoa(sibling.PID) + "/fd/0")
	must(t, err)
	descriptors, err := filepath.Glob("/proc/" + strconv.Itoa(hello.PID) + "/fd/*")
	must(t, err)
	for _, descriptor := range descriptors {
		if open, _ := os.Readlink(descriptor); open == siblingPipe || filepath.Dir(open) == folder {
			t.Errorf("the agent inherited %s", open)
		}
	}
}

// wantThreads checks the CPUs and nice value of every thread of a process.
func wantThreads(t *testing.T, pid int, cpus cpuset.CPUSet, nice int) {
	t.Helper()
	threads, err := procfs.AllThreads(pid)
	must(t, err)
	for _, thread := range threads {
		if got, err := affinity(thread.PID); err == nil && (got.String() != cpus.String() || niceOf(thread.PID) != nice) {
			t.Errorf("thread %d of %d is on %v at nice %d, want %v at %d", thread.PID, pid, got, niceOf(thread.PID), cpus, nice)
		}
	}
}

// severalCPUs returns the CPUs that we may use, and the one that a lone node gets, if a driver can have another.
func severalCPUs(t *testing.T, p *Platform) (all, first cpuset.CPUSet) {
	cpus, err := p.processors()
	must(t, err)
	l := newLayout(cpus, false)
	if l.Capacity() < 2 {
		t.Skip("this takes two CPUs")
	}
	return cpus.topology.CPUs(), l.With([]node.Spec{app("a", 1)}, cpuset.New()).Exclusive()
}

func TestNodeAndDriverAreKeptApart(t *testing.T) {
	s := newBareSite(t)
	p, nice := s.open(), niceOf(os.Getpid())
	all, own := severalCPUs(t, p)
	run := s.lease(p, app("a", 1), driver("driver"))
	load, loadHello := s.create(p, run, driver("driver"))
	created, hello := s.create(p, run, app("a", 1))

	wantThreads(t, hello.PID, own, nice)
	described := created.Describe()
	if hello.StartCPUs != 1 || hello.MaxProcs != 1 || !strings.HasPrefix(described.Held, "pinned to CPU "+own.String()+" (1 thread of 1 ") {
		t.Errorf("the node started on %d CPUs with GOMAXPROCS %d, and is %s", hello.StartCPUs, hello.MaxProcs, described.Held)
	}
	if got := described.Placement; got == nil || !slices.Equal(got.CPUs, own.List()) || got.Cores != 1 || got.Threads != 1 {
		t.Errorf("its placement is %+v", got)
	}
	rest, err := affinity(loadHello.PID)
	must(t, err)
	if own.IsSubsetOf(rest) || loadHello.StartCPUs != rest.Size() || load.Describe().CPUs != float64(rest.Size()) {
		t.Errorf("the driver is on %v, started on %d, and is described as %+v", rest, loadHello.StartCPUs, load.Describe())
	}
	if ours, _ := affinity(os.Getpid()); !ours.Equals(all) {
		t.Errorf("the controller is now on %v", ours)
	}
}

func TestALostAffinityIsRestoredWithTheLease(t *testing.T) {
	s := newBareSite(t)
	p := s.open()
	all, own := severalCPUs(t, p)
	run := s.lease(p, app("a", 1), driver("driver"))
	_, hello := s.create(p, run, app("a", 1))
	must(t, confine([]int{hello.PID}, share{Share: placement.Share{CPUs: all}}))
	must(t, p.Lease(t.Context(), run, nil))
	wantThreads(t, hello.PID, own, niceOf(os.Getpid()))
}

func TestDriversAvoidWhatAnotherPlatformPinned(t *testing.T) {
	s := newBareSite(t)
	p := s.open()
	_, pinned := severalCPUs(t, p)
	run := s.lease(p, driver("early"))
	_, early := s.create(p, run, driver("early"))
	must(t, p.Capabilities().Avoid(run, pinned))
	_, late := s.create(p, run, driver("late"))
	for _, pid := range []int{early.PID, late.PID} {
		if got, err := affinity(pid); err != nil || pinned.IsSubsetOf(got) {
			t.Errorf("a driver is on %v (%v)", got, err)
		}
	}
}

// Over ssh, the nodes and the drivers on one host are two runs in two processes, which meet only on the board.
func TestDriversOverSSHAvoidTheNodesOnTheirHost(t *testing.T) {
	s := newBareSite(t)
	nodes, drivers := s.open(), s.open()
	nodes.overSSH, drivers.overSSH = true, true
	all, own := severalCPUs(t, nodes)
	tested := s.lease(nodes, app("a", 1))
	driving := s.lease(drivers, driver("driver"))
	_, load := s.create(drivers, driving, driver("driver"))
	if got, err := affinity(load.PID); err != nil || own.IsSubsetOf(got) {
		t.Errorf("the node is on %v, and the driver on %v (%v)", own, got, err)
	}

	// Once the nodes share all CPUs, so do the drivers.
	must(t, nodes.Lease(t.Context(), tested, []node.Spec{app("b", node.CPUs(all.Size()))}))
	must(t, drivers.Lease(t.Context(), driving, nil))
	wantThreads(t, load.PID, all, niceOf(os.Getpid()))
}

func TestLaterNodesMoveThoseThatRun(t *testing.T) {
	s := newBareSite(t)
	p, nice := s.open(), niceOf(os.Getpid())
	all, own := severalCPUs(t, p)
	run := s.lease(p, driver("driver"))
	_, load := s.create(p, run, driver("driver"))
	wantThreads(t, load.PID, all, nice)

	// Its service leaves the process group, as PostgreSQL's processes do.
	first, firstHello := s.create(p, run, app("daemon", 1))
	t.Cleanup(func() { must(t, processGroup(firstHello.Service).kill()) })
	wantThreads(t, load.PID, p.leaseOf(run).layout.ShareOf(driver("driver")).CPUs.Difference(own), nice)

	_, second := s.create(p, run, app("b", node.CPUs(all.Size())))
	lowered := min(nice+10, 19)
	wantThreads(t, load.PID, all, nice)
	wantThreads(t, second.PID, all, lowered)
	wantThreads(t, firstHello.PID, all, lowered)
	wantThreads(t, firstHello.Service, all, lowered)
	if held := first.Describe().Held; !strings.Contains(held, "lower priority") || niceOf(os.Getpid()) != nice {
		t.Errorf("the first node is %s", held)
	}

	_, err := p.Create(t.Context(), node.Spec{Name: "c", Role: "db", CPUs: 1, Reserve: true}, node.Identity{Run: run, Node: "c"})
	wantError(t, err, "cannot reserve", "nodes.db.reserve")
}

func TestRunsClaimDifferentCPUs(t *testing.T) {
	s := newBareSite(t)
	placed := func() (*Platform, node.RunID, cpuset.CPUSet) {
		s.datastore = canonical(t.TempDir())
		p := s.open()
		p.processors = func() (processors, error) { return machine(8, 8, 0), nil }
		run := s.lease(p, app("a", 2), driver("driver"))
		return p, run, p.leaseOf(run).layout.Exclusive()
	}
	first, firstRun, firstCPUs := placed()
	_, _, secondCPUs := placed()
	must(t, platform.DestroyRun(t.Context(), first, firstRun))
	_, _, thirdCPUs := placed()
	if got := []string{firstCPUs.String(), secondCPUs.String(), thirdCPUs.String()}; !slices.Equal(got, []string{"6-7", "4-5", "6-7"}) {
		t.Errorf("the runs got %q", got)
	}
	if s.board.announce("late").claim(secondCPUs) {
		t.Error("a claimed CPU was claimed again")
	}
}

func TestFailedStart(t *testing.T) {
	s := newSite(t)
	p := s.open()
	run := s.lease(p)
	create := func(spec node.Spec, run node.RunID) error {
		_, err := p.Create(t.Context(), spec, node.Identity{Run: run, Node: spec.Name})
		return err
	}
	err := create(app("broken", 1), run)
	wantError(t, err, "node broken", "exited with status 3 before it listened", "no space for the database")
	if lines := strings.Count(err.Error(), "\n"); lines != lastLines {
		t.Errorf("the error has %d lines of log", lines)
	}
	wantError(t, create(app("chatty", 1), run), `printed "hello there"`, "starting chatty")
	wantError(t, create(app("../a", 1), run), "DNS label")
	wantError(t, create(app("a", 1), "other"), "no lease")
	wantError(t, create(app("a", 1e6), run), "gives tilemark only")
	wantError(t, create(node.Spec{Name: "a", Host: "h"}, run), `no host "h"`)
	wantError(t, create(node.Spec{Name: "a", Datastore: t.TempDir()}, run), "not listed")
	wantError(t, p.Lease(t.Context(), "../x", nil), "lower-case")
	if slices.ContainsFunc(s.list(p), func(r platform.Resource) bool { return r.Kind == kindProcess }) {
		t.Errorf("a process remains: %v", s.list(p))
	}
}

// watched tells of each process that starts.
type watched struct {
	kernel
	started chan<- int
}

func (w watched) start(command *exec.Cmd) error {
	err := command.Start()
	if err == nil {
		w.started <- command.Process.Pid
	}
	return err
}

func TestAgentThatNeverListens(t *testing.T) {
	for _, destroy := range []bool{false, true} {
		s, started := newSite(t), make(chan int, 1)
		s.system = watched{started: started}
		p := s.open()
		run := s.lease(p)
		resources := s.list(p)
		ctx, cancel := context.WithCancel(t.Context())
		result := make(chan error)
		go func() {
			_, err := p.Create(ctx, app("mute", 1), node.Identity{Run: run, Node: "mute"})
			result <- err
		}()
		pid, want := <-started, context.Canceled
		if destroy {
			must(t, p.Destroy(t.Context(), resources[0]))
			s.wantGone(run)
			want = errEnding
		} else {
			cancel()
		}
		if err := <-result; !errors.Is(err, want) || alive(pid) {
			t.Errorf("Create returned %v, want %v; the agent is alive: %v", err, want, alive(pid))
		}
		cancel()
	}
}

func TestNodeThatEndsCanBeInspectedAndCreatedAgain(t *testing.T) {
	s := newSite(t)
	p, spec := s.open(), app("parent", 1)
	run := s.lease(p, spec)
	created, hello := s.create(p, run, spec)
	_, err := p.Create(t.Context(), spec, hello.Identity)
	wantError(t, err, "is running")

	writeFile(t, filepath.Join(hello.Identity.Data, "db"), "rows")
	_, err = ask(t.Context(), created, "exit")
	must(t, err)
	<-created.ended
	if state, err := created.Inspect(t.Context()); err != nil || state.Running || state.Exit != "exited with status 7" || string(state.Log) != "starting parent\n" {
		t.Errorf("Inspect = %+v, %v", state, err)
	}
	must(t, created.group().awaitEnd(t.Context()))
	if alive(hello.Service) {
		t.Error("the node's service outlives it")
	}

	again, hello := s.create(p, run, spec)
	if hello.DataEntries != 0 {
		t.Error("the new node has the old one's data")
	}
	writeFile(t, filepath.Join(again.folder, logFile), strings.Repeat("x", 2<<20)+"end")
	if state, err := again.Inspect(t.Context()); err != nil || len(state.Log) != 1<<20 || !strings.HasSuffix(string(state.Log), "end") {
		t.Errorf("Inspect gives %d bytes of a long log, %v", len(state.Log), err)
	}
}
