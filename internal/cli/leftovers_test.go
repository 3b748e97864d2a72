package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// killedWhileSwitched returns a desk whose run was killed between a "before" and an "after" that has a secret.
func killedWhileSwitched(t *testing.T) *desk {
	d := newDesk(t)
	d.switchable("repeat: 1")
	study := strings.Replace(d.read("s.yaml"), "  - name: quick\n", "", 1)
	d.write("s.yaml", strings.Replace(study, "switch, off", "switch, off, '${KEY}'", 1))
	d.env = []string{"KEY=variable-secret"}
	p := d.start("run", "s.yaml", "--out", "out", "--set", "timing.measure=2s")
	p.await("step 1:")
	if err := p.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	p.end(-1)
	return d
}

func (d *desk) expectDiary(want string) {
	d.t.Helper()
	if got := d.read("diary"); got != want {
		d.t.Errorf("the hooks ran as %q, want %q", got, want)
	}
}

const switchedOn, switchedOnAndOff = "on slow 1\n", "on slow 1\noff slow 1\n"

func TestCleanRunsADeadRunsAfterOnce(t *testing.T) {
	t.Parallel()
	d := killedWhileSwitched(t)
	marks, _ := filepath.Glob(filepath.Join(d.scratch, "tilemark-switched-*", "mark.json"))
	if len(marks) != 1 {
		t.Fatalf("marks: %v", marks)
	}
	if mark, err := os.ReadFile(marks[0]); err != nil || strings.Contains(string(mark), "secret") {
		t.Errorf("the mark holds %s: %v", mark, err)
	}
	d.start("clean", "s.yaml", "--dry-run").end(0, "Would remove the setting of variant slow")
	d.start("clean").end(4, `"before" of its variant slow in force`, "out/study.yaml")
	d.start("run", "s.yaml", "--set", "variants.0.after=[sh, switch, other]").end(4, "in force")
	d.expectDiary(switchedOn)

	d.start("clean", "s.yaml").end(0, "Removed the setting of variant slow")
	d.start("clean", "s.yaml").end(0, "Nothing to remove.")
	d.expectDiary(switchedOnAndOff)
	d.expectNothingLeft()
	d.start("run", "--resume", "out").end(0)
	d.expectDiary(switchedOnAndOff + switchedOnAndOff)
}

func TestAResumeLeavesCleanNoAfterToRun(t *testing.T) {
	t.Parallel()
	d := killedWhileSwitched(t)
	if err := os.Rename(filepath.Join(d.dir, "out"), filepath.Join(d.dir, "moved")); err != nil {
		t.Fatal(err)
	}
	d.start("run", "--resume", "moved").end(0)
	d.start("clean", "s.yaml").end(0)
	d.expectDiary(switchedOnAndOff + switchedOnAndOff)
	d.expectNothingLeft()
}

func TestANewRunIsNotMeasuredUnderADeadRunsSetting(t *testing.T) {
	t.Parallel()
	d := killedWhileSwitched(t)
	if err := os.RemoveAll(filepath.Join(d.dir, "out")); err != nil {
		t.Fatal(err)
	}
	p := d.start("run", "s.yaml", "--out", "out").end(0, `Its "after" has been run.`)
	d.expectDiary(switchedOnAndOff + switchedOnAndOff)
	if strings.Contains(p.stderr.String(), "-secret") {
		t.Error(p.stderr.String())
	}
}

func TestCleanRemovesOnlyADeadSamplesData(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	p := d.start("serve", "mail")
	d.eventually("it has data", func() bool {
		files, _ := filepath.Glob(filepath.Join(d.scratch, "tilemark-sample-*", "data", "*"))
		return len(files) > 0
	})
	d.start("clean").end(0, "Nothing to remove.")
	if err := p.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	p.end(-1)
	d.start("clean", "--dry-run").end(0, "Would remove sample data")
	d.start("clean").end(0, "Removed sample data")
	d.expectNothingLeft()
}
