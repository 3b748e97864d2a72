//go:build accept && linux

package accept

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"tilemark/internal/record"
)

var twoSteps = []string{"--set", "load.users=[300, 301]", "--set", "timing={ramp: 0s, warmup: 0s, measure: 15s}"}

func TestFrozenNode(t *testing.T) {
	r := start(t, []string{build(t)}, twoSteps...)
	r.awaitSeconds(2)
	if err := syscall.Kill(r.agent("auction-1"), syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	result, took := r.end(4)
	step := result.Summary.Steps[0]
	if t.Logf("RESULT exit 4 after %v, the step %s: %s", took, step.Verdict, step.Reasons[0]); step.Verdict != record.Fail {
		t.Error("a node that hangs under load must fail its step")
	}
}

// The run gets a small file system in a mount namespace of its own, which a second process fills from within.
func TestFullDisk(t *testing.T) {
	binary := build(t)
	for _, where := range []string{"$TMPDIR", "$out"} {
		kept := filepath.Join(t.TempDir(), "kept")
		script := fmt.Sprintf(`out=$3; mkdir -p "$out"; mount -t tmpfs -o size=600m none "%[1]s"
			(sleep 24; cat /dev/zero >"%[1]s/filler" 2>/dev/null) &
			"$0" "$@"; code=$?; rm -f "%[1]s/filler"; cp -r "$out" %[2]q; exit $code`, where, kept)
		r := start(t, []string{"unshare", "--map-root-user", "--mount", "sh", "-c", script, binary}, twoSteps...)
		var said strings.Builder
		if _ = r.Wait(); r.ProcessState.ExitCode() != 4 {
			t.Fatalf("with %s full, the exit code is %d", where, r.ProcessState.ExitCode())
		}
		s := read(t, kept).Summary
		for _, step := range s.Steps {
			fmt.Fprintln(&said, step.Verdict, step.Reasons)
		}
		t.Logf("RESULT with %s full: exit 4 after %v; steps kept: %s", where, time.Since(r.began).Round(time.Second), &said)
		if left, _ := os.ReadDir(r.scratch); len(left) > 0 || len(s.Steps) == 0 || s.Steps[0].Verdict != record.Pass {
			t.Errorf("the first step is lost, or %v is left", left)
		}
		if where == "$TMPDIR" && !strings.Contains(said.String(), "is full") {
			t.Error("the step does not name the full disk")
		}
	}
}
