//go:build accept

// Package accept holds the long checks that scripts/accept runs against the real binary.
package accept

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"tilemark/internal/judge/verify"
	"tilemark/internal/record"
	"tilemark/internal/runfolder"
)

// build returns the path of a fresh binary.
func build(t *testing.T, flags ...string) string {
	t.Helper()
	built.Lock()
	defer built.Unlock()
	// Given the last one, Go sees that it need not link again.
	kept, binary := filepath.Join(built.dir, fmt.Sprint("tilemark", len(flags))), filepath.Join(t.TempDir(), "tilemark")
	for _, command := range [][]string{slices.Concat([]string{"go", "build", "-o", kept}, flags, []string{"tilemark/cmd/tilemark"}), {"cp", kept, binary}} {
		if output, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
	}
	return binary
}

// built is the folder that TestMain gives to build.
var built struct {
	sync.Mutex
	dir string
}

// outFolder returns where a run is to be kept: under $TILEMARK_ACCEPT_RESULTS, or else only for the check.
func outFolder(t *testing.T) string {
	t.Helper()
	if keep := os.Getenv("TILEMARK_ACCEPT_RESULTS"); keep != "" {
		return filepath.Join(keep, filepath.Base(t.Name())+time.Now().Format("-20060102-150405.000"))
	}
	return filepath.Join(t.TempDir(), "out")
}

// running is a run under way.
type running struct {
	*exec.Cmd
	t            *testing.T
	out, scratch string
	began        time.Time
}

// start starts a run. The command may begin with a wrapper such as taskset.
func start(t *testing.T, command []string, args ...string) *running {
	t.Helper()
	// The usual folder for temporary files may be in memory.
	scratch, err := os.MkdirTemp("/var/tmp", "accept") //nolint:usetesting // see above
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(scratch) })
	r := &running{t: t, out: outFolder(t), scratch: scratch, began: time.Now()}
	r.Cmd = exec.CommandContext(t.Context(), command[0], slices.Concat(command[1:], []string{"run", "--out", r.out}, args)...)
	r.Env, r.Stdout, r.Stderr = append(os.Environ(), "TMPDIR="+scratch), t.Output(), t.Output()
	if err := r.Start(); err != nil {
		t.Fatal(err)
	}
	return r
}

// end waits for the run, which must give an exit code, and returns its result and how long it took.
func (r *running) end(code int) (runfolder.Run, time.Duration) {
	r.t.Helper()
	if err := r.Wait(); r.ProcessState.ExitCode() != code {
		r.t.Fatalf("want exit %d: %v", code, err)
	}
	folder, took := read(r.t, r.out), time.Since(r.began).Round(100*time.Millisecond)
	if found := verify.Run(folder).Disagreements; found != nil {
		r.t.Errorf("the result does not verify:\n%s", strings.Join(found, "\n"))
	}
	return folder, took
}

// awaitSeconds waits until the first step has made so many records.
func (r *running) awaitSeconds(n int) { r.t.Helper(); r.awaitRecords(1, n) }

func (r *running) awaitRecords(step, n int) {
	r.t.Helper()
	for tick, limit := time.Tick(50*time.Millisecond), time.After(5*time.Minute); ; {
		if text, _ := os.ReadFile(filepath.Join(r.out, "steps", fmt.Sprintf("%03d", step), "seconds.jsonl")); bytes.Count(text, []byte("\n")) >= n {
			return
		}
		select {
		case <-tick:
		case <-limit:
			r.t.Fatal("no records came")
		}
	}
}

// agent returns the process of one of this run's nodes or drivers, or 0.
func (r *running) agent(name string) (pid int) {
	logs, _ := filepath.Glob("/proc/[0-9]*/fd/2")
	for _, fd := range logs {
		if log, _ := os.Readlink(fd); strings.HasPrefix(log, r.scratch+"/") && strings.HasSuffix(log, "/"+name+"/log") {
			pid, _ = strconv.Atoi(strings.Split(fd, "/")[2])
		}
	}
	return pid
}

func run(t *testing.T, binary string, code int, args ...string) (runfolder.Run, time.Duration) {
	t.Helper()
	return start(t, []string{binary}, args...).end(code)
}

func read(t *testing.T, dir string) runfolder.Run {
	t.Helper()
	r, err := runfolder.Read(dir)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// usage returns what the nodes, or the drivers, consumed in a step.
func usage(t *testing.T, step record.Step, drivers bool) (sum record.Usage) {
	t.Helper()
	for _, u := range step.Usage {
		if u.Driver == drivers {
			sum.CPUs, sum.CPULimit, sum.Memory = sum.CPUs+u.CPUs, sum.CPULimit+u.CPULimit, sum.Memory+u.Memory
		}
	}
	if sum.Memory == 0 {
		t.Fatalf("step %d has no sample of usage", step.Number)
	}
	return sum
}

// eventually polls for what gives no other sign, such as the exit of another's child.
func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for tick, limit := time.Tick(50*time.Millisecond), time.After(time.Minute); !done(); {
		select {
		case <-tick:
		case <-limit:
			t.Fatalf("still waiting until %s", what)
		}
	}
}
