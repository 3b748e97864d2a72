package runfolder

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"tilemark/internal/record"
	"tilemark/internal/support/textfile"
)

// addStep grows a summary as a run does: at the end of its steps, among its metrics, and inside a repeat.
func addStep(s *record.Summary, operations int, random *rand.Rand) {
	step := record.Step{Number: len(s.Steps) + 1}
	for i := range operations {
		of := record.Subject{Operation: fmt.Sprint("é}, <", i)}
		metric := record.NewMetric("p50", of, record.Milliseconds, record.Lower, random.Float64())
		step.Metrics = append(step.Metrics, metric)
	}
	s.Steps = append(s.Steps, step)
	s.Metrics = slices.Insert(s.Metrics, random.IntN(len(s.Metrics)+1), step.Metrics...)
	s.Metrics[0].Value = random.Float64()
	s.Repeats = []record.Repeat{{Metrics: s.Metrics}}
}

func wantSummary(t *testing.T, path string, want record.Summary) {
	t.Helper()
	run, err := Read(path)
	must(t, err)
	got, err := EncodeSummary(run.Summary)
	must(t, err)
	wanted, err := EncodeSummary(want)
	must(t, err)
	if !bytes.Equal(got, wanted) {
		t.Fatalf("read a summary of %d steps that is not the one of %d", len(run.Summary.Steps), len(want.Steps))
	}
}

type countedFile struct {
	file
	written *int
}

func (f countedFile) Write(data []byte) (int, error) {
	*f.written += len(data)
	return f.file.Write(data)
}

func TestWhatIsWrittenGrowsWithTheSteps(t *testing.T) {
	f, written := started(t), 0
	f.disk = func(path string, flag int) (file, error) {
		opened, err := realDisk(path, flag)
		return countedFile{opened, &written}, err
	}
	var s record.Summary
	random := rand.New(rand.NewPCG(1, 1))
	for n := range 30 {
		addStep(&s, 200, random)
		must(t, f.UpdateSummary(s))
		if n%9 == 2 {
			wantSummary(t, f.Dir(), s) // as after kill -9
		}
	}
	must(t, f.FlushSummary())
	kept, err := os.ReadFile(filepath.Join(f.Dir(), SummaryFile))
	must(t, err)
	whole, err := EncodeSummary(s)
	must(t, err)
	if left := names(t, f.Dir()); !bytes.Equal(kept, whole) || !slices.Equal(left, []string{lockFile, SummaryFile}) {
		t.Errorf("summary.json is not whole and alone: %d bytes of %d, among %v", len(kept), len(whole), left)
	}
	if written > 3*len(kept) {
		t.Errorf("%d bytes were written to keep %d", written, len(kept))
	}
}

// journalled returns a folder whose second step is only in the journal.
func journalled(t *testing.T) (f *Folder, s record.Summary, journal string) {
	t.Helper()
	f = started(t)
	random := rand.New(rand.NewPCG(2, 2))
	for _, operations := range []int{800, 10} {
		addStep(&s, operations, random)
		must(t, f.UpdateSummary(s))
	}
	journal = filepath.Join(f.Dir(), journalFile)
	_, err := os.Stat(journal)
	must(t, err)
	return f, s, journal
}

func TestAJournalSurvivesAFullDiskAndAResumption(t *testing.T) {
	f, s, _ := journalled(t)
	later := s
	later.Name = "later"
	full := fillable(f)
	*full = true
	if f.UpdateSummary(later) == nil || f.FlushSummary() == nil {
		t.Error("a full disk took a summary")
	}
	wantSummary(t, f.Dir(), s)

	must(t, f.Close())
	resumed, _, err := Reopen(f.Dir())
	must(t, err)
	defer resumed.Close()
	must(t, resumed.UpdateSummary(later))
	wantSummary(t, f.Dir(), later)
}

func TestAJournalThatOutlivedItsSummaryChangesNothing(t *testing.T) {
	f, s, journal := journalled(t)
	stale, err := os.ReadFile(journal)
	must(t, err)
	s.Complete = true
	must(t, f.UpdateSummary(s))
	must(t, f.Seal())
	must(t, os.WriteFile(journal, stale, fileMode))
	wantSummary(t, f.Dir(), s)
	_, changes := Run{Dir: f.Dir()}.Changes()
	if !slices.Equal(changes, []string{"summary.journal has been added since the run."}) {
		t.Errorf("changes: %q", changes)
	}
}

func TestADamagedJournalIsNamed(t *testing.T) {
	f, _, journal := journalled(t)
	beyond := fmt.Sprintf(`{"base": %q, "delta": [{"from": 1, "bytes": 99999999}]}`+"\n", f.journal.base)
	for _, content := range []string{"{\n", beyond} {
		must(t, os.WriteFile(journal, []byte(content), fileMode))
		_, err := Read(f.Dir())
		wantInputError(t, err, "summary.journal: line 1 is damaged")
	}
}

func TestEveryFileHasALimit(t *testing.T) {
	read := func(r Run) error { _, err := Read(r.Dir); return err }
	records := func(r Run) error { _, err := readAts(r, 1); return err }
	for _, c := range []struct {
		name  string
		limit textfile.Limit
		read  func(Run) error
	}{
		{SummaryFile, summaryLimit, read},
		{journalFile, summaryLimit, read},
		{StudyFile, studyLimit, func(r Run) error { _, err := r.Study(); return err }},
		{"steps/001/plan.json", documentLimit, func(r Run) error { _, err := r.Plans(); return err }},
		{"steps/001/account.json", documentLimit, func(r Run) error { _, err := r.Account(1); return err }},
		{"steps/001/seconds.jsonl", streamLimit, records},
		{"steps/001/seconds.jsonl", lineLimit, records},
		{HashesFile, documentLimit, func(r Run) error { _, changes := r.Changes(); return inputErrorf("", "%v", changes) }},
	} {
		run := Run{Dir: t.TempDir()}
		path := filepath.Join(run.Dir, c.name)
		must(t, os.MkdirAll(stepDir(run.Dir, 1), dirMode))
		must(t, os.WriteFile(path, nil, fileMode))
		must(t, os.Truncate(path, int64(c.limit)+1)) // a hole, which takes no room
		wantInputError(t, c.read(run), "than the limit of "+c.limit.String())
		must(t, os.Remove(path))
		must(t, syscall.Mkfifo(path, fileMode))
		wantInputError(t, c.read(run), "is not a plain file")
	}
}
