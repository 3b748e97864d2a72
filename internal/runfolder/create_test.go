package runfolder

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"tilemark/internal/record"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantInputError(t *testing.T, err error, part string) {
	t.Helper()
	if _, ok := errors.AsType[*InputError](err); !ok || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want an InputError with %q", err, part)
	}
}

// started returns a folder that has a summary, as a run's has from its start.
func started(t *testing.T) *Folder {
	t.Helper()
	f, err := Create(filepath.Join(t.TempDir(), "résultats", "first run"))
	must(t, err)
	t.Cleanup(func() { must(t, f.Close()) })
	must(t, f.WriteSummary(record.Summary{Name: "first"}))
	return f
}

func names(t *testing.T, dir string) (list []string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	must(t, err)
	for _, entry := range entries {
		list = append(list, entry.Name())
	}
	return list
}

func TestATakenPathIsRefused(t *testing.T) {
	dir := t.TempDir()
	must(t, CheckFree(dir))
	must(t, CheckFree(filepath.Join(dir, "a", "b")))
	file := filepath.Join(dir, ".hidden")
	must(t, os.WriteFile(file, nil, fileMode))
	for path, problem := range map[string]string{
		dir: "is not empty", file: "is a file", filepath.Join(file, "below"): "not a directory", "": "needs a name",
	} {
		wantInputError(t, CheckFree(path), problem)
		_, err := Create(path)
		wantInputError(t, err, problem)
	}
	if got := names(t, dir); len(got) != 1 {
		t.Errorf("the folder now holds %v", got)
	}
}

func TestOneRacerGetsAFolder(t *testing.T) {
	for range 50 {
		dir := filepath.Join(t.TempDir(), "out")
		var racers sync.WaitGroup
		won := make(chan error, 8)
		for range cap(won) {
			racers.Go(func() {
				if f, err := Create(dir); err == nil {
					won <- f.Close()
				} else {
					wantInputError(t, err, "never overwritten")
				}
			})
		}
		racers.Wait()
		if len(won) != 1 {
			t.Fatalf("%d runs got the folder", len(won))
		}
		must(t, <-won)
	}
}

func TestRunsInOneSecondGetAFolderEach(t *testing.T) {
	parent := filepath.Join(t.TempDir(), "results")
	var racers sync.WaitGroup
	for range 3 {
		racers.Go(func() {
			f, err := CreateUnder(parent, "../my café", time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC))
			if err != nil || f.Close() != nil {
				t.Errorf("no folder: %v", err)
			}
		})
	}
	racers.Wait()
	want := []string{"my-café-20260102-030405", "my-café-20260102-030405-2", "my-café-20260102-030405-3"}
	if got := names(t, parent); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestReopenLeavesAStrangeFolderAlone(t *testing.T) {
	dir := t.TempDir()
	_, _, err := Reopen(dir)
	wantInputError(t, err, "is not a run folder")
	if got := names(t, dir); len(got) > 0 {
		t.Errorf("the folder now holds %v", got)
	}
}

const roleVariable, dirVariable = "RESULT_TEST_ROLE", "RESULT_TEST_DIR"

// TestMain lets the test binary play a run, and a child that outlives that run.
// Both last until their standard input closes.
func TestMain(m *testing.M) {
	switch os.Getenv(roleVariable) {
	case "":
		os.Exit(m.Run())
	case "run":
		f, _, err := Reopen(os.Getenv(dirVariable))
		if err != nil {
			panic(err)
		}
		defer f.Close()
		w, err := f.BeginStep(record.StepPlan{Number: f.NextStep()})
		if err != nil {
			panic(err)
		}
		child := exec.Command(os.Args[0])
		child.Env, child.Stdin = append(os.Environ(), roleVariable+"=child"), os.Stdin
		if err := errors.Join(w.Append(record.Second{At: 7}), child.Start()); err != nil {
			panic(err)
		}
		fmt.Println("ready")
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func TestAKilledRunCanBeResumed(t *testing.T) {
	first := started(t)
	must(t, first.WriteSummary(record.Summary{Steps: []record.Step{{Number: 4}}}))
	must(t, first.Close())

	input, keepAlive, err := os.Pipe()
	must(t, err)
	defer input.Close()
	defer keepAlive.Close()
	process := exec.Command(os.Args[0])
	process.Env = append(os.Environ(), roleVariable+"=run", dirVariable+"="+first.Dir())
	process.Stdin = input
	output, err := process.StdoutPipe()
	must(t, err)
	must(t, process.Start())
	_, err = bufio.NewReader(output).ReadString('\n')
	must(t, err)

	_, _, err = Reopen(first.Dir())
	wantInputError(t, err, "still going")
	_, err = Read(first.Dir())
	must(t, err)

	must(t, process.Process.Kill())
	_ = process.Wait()
	temp := filepath.Join(first.Dir(), tempPrefix+"left")
	must(t, os.WriteFile(temp, nil, fileMode))
	f, run, err := Reopen(first.Dir())
	must(t, err)
	defer f.Close()

	plans, err := run.Plans()
	must(t, err)
	unfinished := slices.DeleteFunc(plans, func(plan record.StepPlan) bool {
		_, finished := run.Summary.Step(plan.Number)
		return finished
	})
	ats, err := readAts(run, 5)
	must(t, err)
	if len(unfinished) != 1 || unfinished[0].Number != 5 || !slices.Equal(ats, []int{7}) || f.NextStep() != 6 {
		t.Errorf("unfinished %v with records %v, and next step %d", unfinished, ats, f.NextStep())
	}
	if _, err := os.Stat(temp); err == nil {
		t.Error("a temporary file is left")
	}
}
