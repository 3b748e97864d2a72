//go:build linux

package local

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"tilemark/internal/node"
	"tilemark/internal/platform"
	"tilemark/internal/platform/platformtest"
)

// controller starts a real controller with one node, and returns once that listens.
func (s *site) controller(binary string, run node.RunID) (*exec.Cmd, greeting) {
	command := exec.Command(binary, "controller", s.datastore, string(s.board), string(run))
	command.Stderr = os.Stderr
	_, err := command.StdinPipe()
	must(s.t, err)
	stdout, err := command.StdoutPipe()
	must(s.t, err)
	must(s.t, command.Start())
	s.t.Cleanup(func() {
		_ = command.Process.Kill()
		_ = command.Wait()
		must(s.t, platform.DestroyRun(context.Background(), s.open(), run))
	})
	var hello greeting
	must(s.t, json.NewDecoder(stdout).Decode(&hello))
	return command, hello
}

func TestControllerPausedThenKilled(t *testing.T) {
	s, run := newSite(t), platformtest.NewRun()
	controller, hello := s.controller(self, run)
	cleaner, longAgo := s.open(), time.Now().Add(-time.Hour)

	must(t, controller.Process.Signal(unix.SIGSTOP))
	must(t, os.Chtimes(filepath.Join(folderPath(s.datastore, run), labelFile), longAgo, longAgo))
	for _, resource := range s.list(cleaner) {
		stale := resource
		stale.Live = false
		if err := cleaner.Destroy(t.Context(), stale); !resource.Live || !errors.Is(err, errLive) {
			t.Errorf("destroying %+v of a paused run: %v", resource, err)
		}
	}
	if !alive(hello.PID) {
		t.Fatal("the paused run lost its node")
	}

	must(t, controller.Process.Kill())
	wantError(t, controller.Wait(), "killed")
	if left := s.list(cleaner); len(left) == 0 || slices.ContainsFunc(left, func(r platform.Resource) bool { return r.Live }) {
		t.Errorf("straight after the kill, List = %+v", left)
	}
	must(t, await(t.Context(), func() bool { return !alive(hello.PID) })) // the agent goes by itself
	if !alive(hello.Service) {
		t.Error("the service was meant to be left for the cleaner")
	}
	must(t, platform.DestroyRun(t.Context(), cleaner, run))
	if alive(hello.Service) {
		t.Error("the service of a dead run survives cleaning")
	}
	s.wantGone(run)
}

func TestDeletedBinaryAndLowSoftLimit(t *testing.T) {
	content, err := os.ReadFile(self)
	must(t, err)
	binary := filepath.Join(t.TempDir(), "tilemark.copy")
	must(t, os.WriteFile(binary, content, 0o700))
	_, hello := newSite(t).controller(binary, platformtest.NewRun())
	if exists(binary) || hello.Descriptors < 899 {
		t.Errorf("the binary exists: %v; the agent may open %d of 900 descriptors", exists(binary), hello.Descriptors)
	}
}

// deadRun makes the folder of a dead run with a given journal.
func (s *site) deadRun(run node.RunID, entries ...entry) string {
	path := folderPath(s.datastore, run)
	writeFile(s.t, filepath.Join(path, labelFile), fmt.Sprintf(`{"tilemark_run":%q,"locked":true}`, run))
	text := `{"cgroup":"/cut/sho`
	for _, e := range entries {
		line, err := json.Marshal(e)
		must(s.t, err)
		text += "\n" + string(line)
	}
	writeFile(s.t, filepath.Join(path, journalFile), text)
	return path
}

func TestLookAlikesAreUntouched(t *testing.T) {
	s, elsewhere := newBareSite(t), newBareSite(t)
	in := func(run node.RunID, file string) string { return filepath.Join(folderPath(s.datastore, run), file) }
	target := elsewhere.deadRun("link")
	must(t, os.Symlink(target, in("link", "")))
	writeFile(t, in("unlabelled", "notes"), "")
	writeFile(t, in("starting", labelFile), "")
	writeFile(t, in("file", ""), "")
	must(t, os.Rename(s.deadRun("original"), in("renamed", "")))
	writeFile(t, in("linkedlabel", "notes"), "")
	must(t, os.Symlink(filepath.Join(elsewhere.deadRun("linkedlabel"), labelFile), in("linkedlabel", labelFile)))
	writeFile(t, in("pipe", "notes"), "")
	must(t, unix.Mkfifo(in("pipe", labelFile), 0o600))
	runs := []node.RunID{"link", "unlabelled", "starting", "file", "renamed", "linkedlabel", "pipe"}
	if os.Geteuid() == 0 {
		must(t, os.Chown(s.deadRun("theirs"), 65534, 65534))
		runs = append(runs, "theirs")
	}

	p := s.open()
	if listed := s.list(p); len(listed) > 0 {
		t.Errorf("List = %v", listed)
	}
	for _, run := range runs {
		err := p.Destroy(t.Context(), platform.Resource{Run: run, Kind: kindFolder, ID: in(run, "")})
		if !errors.Is(err, errUnlabelled) || !exists(in(run, "")) {
			t.Errorf("destroying %s: %v", run, err)
		}
		if err := p.Lease(t.Context(), run, nil); !errors.Is(err, os.ErrExist) || !exists(in(run, "")) {
			t.Errorf("leasing %s: %v", run, err)
		}
	}
	if !exists(filepath.Join(target, journalFile)) {
		t.Error("the target of a link was emptied")
	}
}

func TestDoctoredJournal(t *testing.T) {
	s, tree := newV2Site(t, "")
	theirLog := filepath.Join(canonical(t.TempDir()), "a", logFile)
	writeFile(t, theirLog, "")
	log, err := os.OpenFile(theirLog, os.O_WRONLY, 0)
	must(t, err)
	defer log.Close()
	bystander := exec.Command(self, "service")
	bystander.Stderr, bystander.SysProcAttr = log, &syscall.SysProcAttr{Setpgid: true}
	must(t, bystander.Start())
	defer func() {
		must(t, bystander.Process.Kill())
		wantError(t, bystander.Wait(), "killed")
	}()
	pid := bystander.Process.Pid

	theirCgroup, plain := filepath.Join(tree.root, "database"), filepath.Join(canonical(t.TempDir()), "tilemark-dead")
	linkedCgroup := filepath.Join(tree.root, "tilemark-dead")
	must(t, tree.mkdir(theirCgroup, 0o755))
	must(t, tree.set(filepath.Join(theirCgroup, "cgroup.procs"), strconv.Itoa(pid)))
	must(t, os.Symlink(theirCgroup, linkedCgroup))
	writeFile(t, filepath.Join(plain, "cgroup.procs"), strconv.Itoa(pid))
	otherRun := newBareSite(t).deadRun("other")

	home := folderPath(s.datastore, "dead")
	s.deadRun("dead",
		entry{Node: filepath.Join(home, "reused"), Group: pid}, entry{Node: filepath.Dir(theirLog), Group: pid},
		entry{Node: filepath.Join(home, "linked"), Group: pid}, entry{Node: filepath.Join(home, "linkedlog"), Group: pid},
		entry{Cgroup: theirCgroup}, entry{Cgroup: plain}, entry{Cgroup: linkedCgroup}, entry{Cgroup: linkedCgroup + "/../database"},
		entry{Folder: plain}, entry{Folder: otherRun}, entry{Folder: home})
	writeFile(t, filepath.Join(home, "reused", logFile), "")
	must(t, os.Symlink(filepath.Dir(theirLog), filepath.Join(home, "linked")))
	must(t, os.Mkdir(filepath.Join(home, "linkedlog"), 0o700))
	must(t, os.Symlink(theirLog, filepath.Join(home, "linkedlog", logFile)))

	p := s.open()
	if listed := s.list(p); !slices.Equal(listed, []platform.Resource{{Run: "dead", Kind: kindFolder, ID: home}}) {
		t.Fatalf("List = %v", listed)
	}
	for kind, id := range map[string]string{kindProcess: processID(processGroup(pid), filepath.Dir(theirLog)), kindCgroup: theirCgroup} {
		if err := p.Destroy(t.Context(), platform.Resource{Run: "dead", Kind: kind, ID: id}); !errors.Is(err, errUnlabelled) {
			t.Errorf("destroying another's %s: %v", kind, err)
		}
	}
	must(t, platform.DestroyRun(t.Context(), p, "dead"))
	if exists(home) || !alive(pid) || !exists(theirCgroup) || !exists(plain) || !exists(otherRun) || !exists(theirLog) {
		t.Error("cleaning left the run's folder, or removed what is not the run's")
	}
}

func TestCopyOfALiveRunsFolderCannotKillIt(t *testing.T) {
	s, _ := newV2Site(t, "")
	p := s.open()
	run := s.lease(p)
	_, hello := s.create(p, run, app("a", 1))
	backup := *s
	backup.datastore = canonical(t.TempDir())
	backup.deadRun(run, readJournal(folderPath(s.datastore, run))...)
	if err := platform.DestroyRun(t.Context(), backup.open(), run); !errors.Is(err, errLive) || !alive(hello.PID) {
		t.Errorf("cleaning the copy: %v; the node is alive: %v", err, alive(hello.PID))
	}
}

// lockless is a file system without flock.
type lockless struct{ kernel }

func (lockless) lock(*os.File, int) error { return unix.ENOLCK }

func TestLeaseWithoutLocks(t *testing.T) {
	s := newBareSite(t)
	cleaner := s.open()
	s.system = lockless{}
	p := s.open()
	run := s.lease(p)
	live := []bool{s.list(cleaner)[0].Live}
	lapsed := time.Now().Add(-platform.LeaseTerm)
	must(t, os.Chtimes(filepath.Join(folderPath(s.datastore, run), labelFile), lapsed, lapsed))
	live = append(live, s.list(cleaner)[0].Live)
	must(t, p.Lease(t.Context(), run, nil))
	if live = append(live, s.list(cleaner)[0].Live); !slices.Equal(live, []bool{true, false, true}) {
		t.Errorf("new, lapsed and renewed, the run is live: %v", live)
	}
}

func TestStartingRunIsNeverTakenForDead(t *testing.T) {
	s := newBareSite(t)
	cleaner := s.open()
	s.system = disturbed{s.system, func() error {
		if listed := s.list(cleaner); len(listed) > 0 && !listed[0].Live {
			t.Errorf("List = %v", listed)
		}
		return nil
	}}
	s.lease(s.open())
}

func TestSecondDatastoreIsFoundThroughTheJournal(t *testing.T) {
	s, second := newSite(t), canonical(t.TempDir())
	p, spec := s.open(second), node.Spec{Name: "a", Role: "app", CPUs: 1, Datastore: second}
	for _, dead := range []bool{false, true} {
		run := s.lease(p, spec)
		_, hello := s.create(p, run, spec)
		if want := filepath.Join(folderPath(second, run), "a", dataFolder); hello.Identity.Data != want {
			t.Errorf("the node's data is in %s, want %s", hello.Identity.Data, want)
		}
		cleaner := p
		if dead {
			abandon(p, run)
			cleaner = s.open()
		}
		must(t, cleaner.Destroy(t.Context(), platform.Resource{Run: run, Kind: kindFolder, ID: folderPath(s.datastore, run)}))
		if s.wantGone(run); exists(folderPath(second, run)) || alive(hello.PID) {
			t.Errorf("dead = %v: the node or its data remains", dead)
		}
	}
}

func TestFolderRemovedUnderALiveRun(t *testing.T) {
	s := newSite(t)
	p := s.open()
	run := s.lease(p)
	s.create(p, run, app("a", 1))
	must(t, os.RemoveAll(folderPath(s.datastore, run)))
	wantError(t, p.Lease(t.Context(), run, nil), "renew the lease")
	must(t, platform.DestroyRun(t.Context(), p, run))
	if s.wantGone(run); len(s.list(p)) > 0 || len(s.board.runs()) > 0 {
		t.Error("the lease has not ended")
	}
}

// fill makes files of one size in 256 folders.
func fill(t testing.TB, root string, files, size int) {
	content := string(make([]byte, size))
	for i := range files {
		writeFile(t, filepath.Join(root, strconv.Itoa(i%256), strconv.Itoa(i)), content)
	}
}

func TestInterruptedDestroyCanBeRepeated(t *testing.T) {
	s, outside := newBareSite(t), filepath.Join(t.TempDir(), "keep")
	p, home := s.open(), s.deadRun("dead")
	fill(t, filepath.Join(home, "a"), 600, 1)
	writeFile(t, outside, "")
	must(t, os.Symlink(filepath.Dir(outside), filepath.Join(home, "a", "link")))
	must(t, os.Chmod(filepath.Join(home, "a", "1"), 0o500))
	must(t, os.Chmod(filepath.Join(home, "a", "2"), 0))

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := p.Destroy(ctx, s.list(p)[0]); !errors.Is(err, context.Canceled) || len(s.list(p)) != 1 {
		t.Fatalf("an interrupted Destroy returned %v, and left %v", err, s.list(p))
	}
	must(t, p.Destroy(t.Context(), s.list(p)[0]))
	if exists(home) || !exists(outside) {
		t.Errorf("the folder exists: %v; a linked file exists: %v", exists(home), exists(outside))
	}
}

// BenchmarkRemoveScratch removes 250,000 files that hold 8 GB and have reached the disk. Run it with -benchtime 1x.
func BenchmarkRemoveScratch(b *testing.B) {
	root := b.TempDir()
	for b.Loop() {
		b.StopTimer()
		fill(b, root, 250_000, 32_000)
		dir, err := os.Open(root)
		must(b, err)
		must(b, errors.Join(unix.Syncfs(int(dir.Fd())), dir.Close()))
		b.StartTimer()
		must(b, emptyFolder(b.Context(), root))
	}
}
