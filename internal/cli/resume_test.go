package cli_test

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"tilemark/internal/record"
	"tilemark/internal/runfolder"
)

// asIfKilled makes the ended run in "out" look like one that was killed while it cleaned up.
func (d *desk) asIfKilled(change func(*record.Summary)) record.Summary {
	d.t.Helper()
	run, err := runfolder.Read(filepath.Join(d.dir, "out"))
	if err != nil {
		d.t.Fatal(err)
	}
	s := run.Summary
	s.Complete, s.Verdict = false, record.Invalid
	change(&s)
	text, err := runfolder.EncodeSummary(s)
	if err != nil {
		d.t.Fatal(err)
	}
	d.write("out/summary.json", string(text))
	if err := os.RemoveAll(filepath.Join(d.dir, "out", runfolder.HashesFile)); err != nil {
		d.t.Fatal(err)
	}
	return s
}

func TestAResumeKeepsAllThatWasKnown(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.start(brief("{users: 30}", "1s")...).end(0)
	earlier := d.asIfKilled(func(s *record.Summary) {
		s.Labels = append(s.Labels, record.Emulated)
		s.Setup.Packages = map[string]string{"fio": "3.33"}
		s.Setup.Hosts[0].Kernel = "Linux 2.6"
	})
	d.start("run", "--resume", "out").end(0, "had changed: kernel was Linux 2.6, and is Linux")
	s := d.summary()
	lost := slices.DeleteFunc(earlier.Labels, func(l record.Label) bool { return slices.Contains(s.Labels, l) })
	if len(lost) > 0 || !reflect.DeepEqual(s.Setup, earlier.Setup) || s.Setup.Hosts[0].System == nil {
		t.Errorf("lost the labels %v, and the setup\n%+v is now\n%+v", lost, earlier.Setup, s.Setup)
	}
}

func TestAResumeJudgesEarlierStepsByTodaysRules(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.switchable("repeat: 1")
	d.start("run", "s.yaml", "--out", "out", "--set", "variants=null", "--set", "repeat=2",
		"--set", "load={find: rate, from: 20, to: 20}", "--set", "timing.confirm=1s").end(0)
	d.asIfKilled(func(s *record.Summary) { s.Rules = record.CurrentRules + 1 })
	d.start("run", "--resume", "out").end(2, "upgrade tilemark")

	// The earlier rules failed one step that passes today, and ended a search that today's would not have.
	earlier := d.asIfKilled(func(s *record.Summary) {
		s.Rules = 0
		s.Steps[0].Verdict, s.Steps[0].Labels = record.Fail, []record.Label{record.NotSteady}
		s.Repeats[0].Labels = append(s.Repeats[0].Labels, record.NotSteady)
		s.Steps = s.Steps[:len(s.Steps)-1]
	})
	d.start("run", "--resume", "out").end(0, "at least 20 ops/s, the mean of 2 repeats")
	s := d.summary()
	if s.Rules != record.CurrentRules || s.Steps[0].Verdict != record.Pass || len(s.Steps) != len(earlier.Steps)+1 ||
		slices.Contains(s.Labels, record.NotSteady) {
		t.Errorf("%+v", s)
	}
}

func TestAResumedRunKeepsItsGate(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.switchable("repeat: 1")
	gated := d.start("run", "s.yaml", "--out", "out", "--gate").wait()
	d.asIfKilled(func(*record.Summary) {})
	d.start("run", "--resume", "out").end(gated)
	if s := d.summary(); gated == 0 || s.Verdict != record.Pass || !s.Gated {
		t.Errorf("the gate gave %d, and the resumed run %s, with gated %v", gated, s.Verdict, s.Gated)
	}
}
