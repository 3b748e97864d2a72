package cli_test

import (
	"database/sql"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"tilemark/internal/record"
	"tilemark/internal/workload/auction/app"
)

// brief returns the arguments of a short auction run into the folder "out".
func brief(load, window string, more ...string) []string {
	timing := "timing={ramp: 0s, warmup: 0s, measure: " + window + "}"
	return append([]string{"run", "--out", "out", "--set", "load=" + load, "--set", timing}, more...)
}

func TestAListOfLoads(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.start(brief("{users: [60, 30]}", "2s", "--set", "drivers.count=2")...).end(0, "2 of 2 steps passed", "Report: out/report.html")
	d.expectNothingLeft()
	s := d.summary()
	if !s.Complete || s.Verdict != record.Pass || len(s.Steps) != 2 || s.Steps[1].Users != 30 || s.Steps[1].Seconds != 2 || len(s.Setup.Nodes) != 3 {
		t.Errorf("%+v", s)
	}
	if m := s.Metrics[0]; m.Name != "throughput" || m.Of.Users != 60 || !m.Headline || m.Value <= 0 {
		t.Errorf("%+v", m)
	}
	for _, name := range []string{"report.html", "study.yaml", "steps/002/seconds.jsonl", "nodes/auction-1/agent.log", "nodes/driver-2/agent.log"} {
		if info, err := os.Stat(filepath.Join(d.dir, "out", name)); err != nil || info.Size() == 0 {
			t.Errorf("%s is missing or empty: %v", name, err)
		}
	}
	d.start(brief("{users: 30}", "1s")...).end(2, "out")
	d.start("run", "--resume", "out").end(0, "already complete")
}

func TestASearchThatReachesItsEndSaysAtLeast(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.start(brief("{find: users, from: 50, to: 60}", "2s", "--set", "timing.confirm=3s")...).end(0, "at least 60 users")
	s := d.summary()
	if m, last := s.Metrics[0], s.Steps[len(s.Steps)-1]; m.Name != "max_users" || m.Value != 60 || !m.AtLeast || last.Purpose != record.Confirm || last.Seconds != 3 {
		t.Errorf("%+v after %+v", m, last)
	}
}

func TestAnInterruptLeavesAReportAndNothingElse(t *testing.T) {
	t.Parallel()
	for _, phase := range []string{"provisioning", "loading data", "under load"} {
		d := newDesk(t)
		p := d.start(brief("{users: 300}", "10m")...)
		if phase == "under load" {
			d.awaitRecords("001", 2)
		} else {
			p.await(phase)
		}
		if err := p.Process.Signal(os.Interrupt); err != nil {
			t.Fatal(err)
		}
		p.end(130, "The run was interrupted.", "--resume", "report.html")
		d.expectNothingLeft()
		if s := d.summary(); s.Complete || s.Verdict != record.Invalid || len(s.Metrics) > 0 {
			t.Errorf("%s: %+v", phase, s)
		}
	}
}

func TestAKilledRunIsCleanedAndResumed(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	p := d.start(brief("{users: [30, 60]}", "4s")...)
	d.awaitRecords("001", 1)
	d.start("clean").end(0, "Nothing to remove. Left 1 live run alone.")
	d.start("run", "--resume", "out").end(2)
	d.awaitRecords("002", 1)
	if err := p.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	p.end(-1)
	d.eventually("the nodes exit by themselves", func() bool { return len(d.agents()) == 0 })
	killed := d.summary()
	if killed.Complete || len(killed.Steps) != 1 {
		t.Fatalf("%+v", killed)
	}
	d.start("clean", "--dry-run").end(0, "Would remove folder")
	d.start("clean").end(0, "Removed folder")
	d.expectNothingLeft()

	study, err := os.ReadFile(filepath.Join(d.dir, "out", "study.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	for _, edit := range [][2]string{{"- 30", "- 31"}, {"measure: 4s", "measure: 5s"}, {"drivers:", "nodes: {auction: {cpus: 2}}\ndrivers:"}} {
		d.write("out/study.yaml", strings.Replace(string(study), edit[0], edit[1], 1))
		d.start("run", "--resume", "out").end(2, "has been changed")
	}
	d.write("out/study.yaml", string(study))
	d.start("run", "--resume", "out").end(0)
	s := d.summary()
	if !s.Complete || len(s.Steps) != 2 || !s.Steps[0].Started.Equal(killed.Steps[0].Started) || s.Steps[1].Users != 60 || !slices.Contains(s.Labels, record.Resumed) {
		t.Errorf("%+v", s)
	}
	d.expectNothingLeft()
}

func (d *desk) signal(agent string, signal syscall.Signal) {
	d.t.Helper()
	pid := d.agents()[agent]
	if pid == 0 {
		d.t.Fatalf("there is no %s among %v", agent, d.agents())
	}
	if err := syscall.Kill(pid, signal); err != nil {
		d.t.Fatal(err)
	}
}

func TestACrashedNodeFailsItsStepAndEndsTheRun(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	p := d.start(brief("{users: [30, 60, 90]}", "4s")...)
	d.awaitRecords("002", 1)
	d.signal("auction-1", syscall.SIGKILL)
	p.end(4, "node auction-1 was killed by SIGKILL", "Its last log lines:", "msg=prepared step=2")
	d.expectNothingLeft()
	s := d.summary()
	if len(s.Steps) != 2 || s.Steps[0].Verdict != record.Pass || s.Steps[1].Verdict != record.Fail || s.Complete {
		t.Errorf("%+v", s)
	}
}

func TestASearchEndsAtALostWrite(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	p := d.start(brief("{find: users, from: 300}", "6s")...)
	d.awaitRecords("001", 3)
	files, _ := filepath.Glob(filepath.Join(d.scratch, "*", "auction-1", "data", app.DatabaseFile))
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: files[0], RawQuery: "_pragma=busy_timeout(10000)"}).String())
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if _, err := db.Exec("DELETE FROM items WHERE auction = 0"); err != nil { // those that users have listed
		t.Fatal(err)
	}
	p.end(1, "Data was lost or corrupted at 300 users", "no confirmed maximum")
}

func TestALostDriverMakesItsStepInvalidAndIsReplaced(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	p := d.start(brief("{users: [60, 30]}", "4s")...)
	d.awaitRecords("001", 1)
	d.signal("driver-1", syscall.SIGKILL)
	p.end(3, "A driver was lost")
	d.expectNothingLeft()
	if s := d.summary(); len(s.Steps) != 2 || s.Steps[0].Verdict != record.Invalid || s.Steps[1].Verdict != record.Pass || s.Metrics[0].Of.Users != 30 {
		t.Errorf("%+v", s)
	}
}

func TestTwoRunsAtOnceDoNotCollide(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	args := slices.Delete(brief("{users: 60}", "2s"), 1, 3)
	a, b := d.start(args...), d.start(args...)
	a.end(0)
	b.end(0)
	d.expectNothingLeft()
	if folders, _ := os.ReadDir(filepath.Join(d.dir, "results")); len(folders) != 2 {
		t.Errorf("run folders: %v", folders)
	}
}

func TestAWantOfDescriptorsIsNeverThePlatformsFault(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.shell = "ulimit -n 214"
	d.start(brief("{users: 200}", "1s")...).end(4, "cannot hold 200 users", "descriptors", "ulimit")
	if made, _ := os.ReadDir(d.dir); len(made) > 0 {
		t.Errorf("a refused run made %v", made)
	}
	// The search is interrupted between its confirmations, when nothing would make it look for room again.
	p := d.start(brief("{find: users, from: 60}", "2s", "--set", "timing.confirm=2s", "--profile", "standard")...)
	p.await("confirm")
	p.await("confirm")
	if err := p.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	p.end(130)
	d.start("run", "--resume", "out").end(3, "at least", "Not conclusive", "descriptors")
}
