package runfolder

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"tilemark/internal/record"
)

// fullFile writes half of what it is given while the disk is full.
type fullFile struct {
	file
	full *bool
}

func (f fullFile) Write(data []byte) (int, error) {
	if !*f.full {
		return f.file.Write(data)
	}
	n, _ := f.file.Write(data[:len(data)/2])
	return n, syscall.ENOSPC
}

// fillable returns the switch that fills the folder's disk.
func fillable(f *Folder) *bool {
	full := new(false)
	f.disk = func(path string, flag int) (file, error) {
		opened, err := realDisk(path, flag)
		return fullFile{opened, full}, err
	}
	return full
}

func TestAFullDiskKeepsTheEarlierSummary(t *testing.T) {
	f := started(t)
	*fillable(f) = true
	err := f.WriteSummary(record.Summary{Name: "second"})
	if _, input := errors.AsType[*InputError](err); input || !errors.Is(err, syscall.ENOSPC) || !strings.Contains(err.Error(), SummaryFile) {
		t.Errorf("got %v, want a disk failure that names the file", err)
	}
	run, err := Read(f.Dir())
	must(t, err)
	if left := names(t, f.Dir()); run.Summary.Name != "first" || !slices.Equal(left, []string{lockFile, SummaryFile}) {
		t.Errorf("summary %q among %v", run.Summary.Name, left)
	}
}

func TestAFailedAppendLeavesNoHalfLine(t *testing.T) {
	f := started(t)
	full := fillable(f)
	w, err := f.BeginStep(record.StepPlan{Number: 1})
	must(t, err)
	for at := range 3 {
		*full = at == 1
		if err := w.Append(record.Second{At: at}); (err != nil) != *full {
			t.Errorf("append %d: %v", at, err)
		}
	}
	must(t, w.Close())
	ats, err := readAts(Run{Dir: f.Dir()}, 1)
	if err != nil || !slices.Equal(ats, []int{0, 2}) {
		t.Errorf("read %v, %v", ats, err)
	}
}

func TestWhatIsWrittenIsReadBack(t *testing.T) {
	f := started(t)
	plan := record.StepPlan{Number: f.NextStep(), Load: record.Load{Users: 5}, Timing: record.Timing{Measure: time.Minute}}
	second := record.Second{Instance: "a", At: 3, Measured: record.Tallies{{Operation: "get", Latency: record.Histogram{{Top: time.Second, Count: 2}}}}}
	must(t, f.WriteStudy([]byte("name: x\n")))
	w, err := f.BeginStep(plan)
	must(t, err)
	defer w.Close()
	must(t, w.Append(second, second))
	if _, err := f.BeginStep(plan); err == nil || f.NextStep() != 2 {
		t.Errorf("a used number gave %v, and the next is %d", err, f.NextStep())
	}
	must(t, os.Mkdir(stepDir(f.Dir(), 2), dirMode)) // a step that never got its plan

	run, err := Read(filepath.Join(f.Dir(), SummaryFile))
	must(t, err)
	study, err := run.Study()
	must(t, err)
	plans, err := run.Plans()
	must(t, err)
	var seconds []record.Second
	for s, err := range run.Seconds(1) {
		must(t, err)
		seconds = append(seconds, s)
	}
	if string(study) != "name: x\n" || !reflect.DeepEqual(plans, []record.StepPlan{plan}) || !reflect.DeepEqual(seconds, []record.Second{second, second}) {
		t.Errorf("study %q, plans %v, seconds %v", study, plans, seconds)
	}
}

func TestEmptyListsAreNotNull(t *testing.T) {
	full := record.Summary{Steps: []record.Step{{Cause: &record.Cause{}}, {Metrics: []record.Metric{{}}}}}
	for _, summary := range []record.Summary{{}, full} {
		data, err := EncodeSummary(summary)
		if err != nil || strings.Contains(string(data), "null") {
			t.Errorf("error %v, and %s", err, data)
		}
	}
	if full.Steps[0].Reasons != nil || full.Steps[0].Cause.Rules != nil || full.Steps[1].Metrics[0].Samples != nil {
		t.Error("the caller's summary was changed")
	}
}

func TestNodeFiles(t *testing.T) {
	f := started(t)
	for _, text := range []string{"a", "b"} {
		must(t, f.AppendNodeFile("web-1", "agent.log", []byte(text)))
		must(t, f.WriteNodeFile("web-1", "etc/nginx.conf", []byte(text)))
	}
	for name, want := range map[string]string{"agent.log": "ab", "etc/nginx.conf": "b"} {
		got, err := os.ReadFile(filepath.Join(f.Dir(), "nodes", "web-1", name))
		if err != nil || string(got) != want {
			t.Errorf("%s holds %q, %v; want %q", name, got, err, want)
		}
	}
	for _, path := range [][2]string{{"..", SummaryFile}, {"web-1", "../../" + SummaryFile}, {"", "log"}, {"web-1", "."}} {
		if f.WriteNodeFile(path[0], path[1], nil) == nil {
			t.Errorf("%q was accepted", path)
		}
	}
}
