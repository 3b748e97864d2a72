package storage

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"tilemark/internal/importer/toolout"
	"tilemark/internal/node"
	"tilemark/internal/record"
	"tilemark/internal/workload"
	"tilemark/internal/workload/storage/pattern"
)

// runFio runs a round of a pattern as a worker does, with more lines for its last stream, and returns the worker's folder.
func runFio(t *testing.T, p pattern.Pattern, round int, more string) (dir string) {
	t.Helper()
	fio, err := exec.LookPath("fio")
	if err != nil {
		t.Skip("fio is not installed")
	}
	s := &Settings{Workers: []int{1}, FileSize: 16 * node.MiB, Patterns: []pattern.Pattern{p}}
	env := workload.JobEnv{Dir: t.TempDir(), Cache: &workload.JobCache{}}
	env.Spec.Name, env.Round, env.Job.Timing = "worker-1", round, record.Timing{Measure: 500 * time.Millisecond}
	a, err := s.openAccess(t.Context(), env)
	if err != nil {
		t.Fatal(err)
	}
	command := exec.CommandContext(t.Context(), fio, "--output-format=json+", "--output="+fioOutput, "-")
	command.Dir, command.Stdin = env.Dir, strings.NewReader(s.jobText(s.tests()[0], a, env)+more)
	if said, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, said)
	}
	return env.Dir
}

// issued returns the offset and the size of each I/O of a pattern's last stream.
func issued(t *testing.T, p pattern.Pattern, round int) (offsets, sizes []int) {
	t.Helper()
	log, err := os.ReadFile(filepath.Join(runFio(t, p, round, "write_iolog=issued\n"), "issued"))
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(log)) {
		var offset, size int
		if _, rest, found := strings.Cut(strings.Replace(line, " write ", " read ", 1), " read "); found {
			_, _ = fmt.Sscan(rest, &offset, &size)
			offsets, sizes = append(offsets, offset), append(sizes, size)
		}
	}
	if len(offsets) < 8 {
		t.Fatalf("there were only %d I/Os", len(offsets))
	}
	return offsets, sizes
}

func TestNoRoundRepeatsTheLastOnesBlocks(t *testing.T) {
	for _, name := range []string{"datacenter", "skewed", "max-iops"} {
		first, _ := issued(t, pattern.Builtin(name), 1)
		second, _ := issued(t, pattern.Builtin(name), 2)
		if slices.Equal(first[:8], second[:8]) {
			t.Errorf("two rounds of %s start with %v", name, first[:8])
		}
	}
}

func TestASequentialStreamGoesRoundItsDataInOrder(t *testing.T) {
	const size = 16 << 20
	p := pattern.Builtin("throughput").Changed(func(s *pattern.Stream) { s.Options = []string{"blockalign=512"} })
	offsets, sizes := issued(t, p, 1)
	for i, offset := range offsets[1:] {
		if want := (offsets[i] + sizes[i]) % size; offset != want || offset%sizes[i] != 0 {
			t.Fatalf("I/O %d is at %d, after one of %d at %d", i+2, offset, sizes[i], offsets[i])
		}
	}
}

func TestBlockSizesAreNotRounded(t *testing.T) {
	file, err := pattern.Parse([]byte("[a]\nrw=randrw\nbssplit=8k/50:12k/50"))
	if err != nil {
		t.Fatal(err)
	}
	if _, sizes := issued(t, file.Patterns[0], 1); !slices.Equal(sortedUnique(sizes), []int{8 << 10, 12 << 10}) {
		t.Errorf("the sizes were %v", sortedUnique(sizes))
	}
}

// A log does one thing at a time, so its writes and flushes cannot take longer than it ran.
func TestAFlushIsNotChargedWithTheWriteBeforeIt(t *testing.T) {
	p := pattern.Builtin("database")
	text, _ := os.ReadFile(filepath.Join(runFio(t, p, 1, ""), fioOutput))
	jobs, _, err := toolout.FioJobs(text)
	if err != nil {
		t.Fatal(err)
	}
	log := jobs[1]
	both := log.Write.Plus(log.Flush)
	if took := both.Mean() * record.Millis(both.Latency.Count()); len(log.Flush.Latency) == 0 || took > record.ToMillis(log.Write.Runtime)*1.02 {
		t.Errorf("%d writes and %d flushes took %v of %v", log.Write.Latency.Count(), log.Flush.Latency.Count(), took, log.Write.Runtime)
	}

	p.Streams[1].Outstanding = 4
	s := &Settings{Workers: []int{1}, Patterns: []pattern.Pattern{p}}
	figures, err := s.Conclude(workload.Evidence{
		Job: workload.Job{Name: p.Name, Point: s.tests()[0].point}, Workers: []workload.Output{{Files: map[string][]byte{fioOutput: text}}},
	})
	if err != nil || slices.ContainsFunc(figures.Metrics, func(m record.Metric) bool { return m.Of.Operation == flush }) {
		t.Errorf("flushes among several outstanding I/Os should have no figures: %v, %v", figures.Metrics, err)
	}
}
