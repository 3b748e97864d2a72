//go:build accept

// Package accept holds the long checks that scripts/accept runs against the real binary.
package accept

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"tilemark/internal/record"
	"tilemark/internal/result"
)

// build returns the path of a fresh binary.
func build(t *testing.T) string {
	t.Helper()
	binary := filepath.Join(t.TempDir(), "tilemark")
	if output, err := exec.Command("go", "build", "-o", binary, "tilemark/cmd/tilemark").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return binary
}

// outFolder returns where a run is to be kept: under $TILEMARK_ACCEPT_RESULTS, or else only for the check.
func outFolder(t *testing.T) string {
	t.Helper()
	if keep := os.Getenv("TILEMARK_ACCEPT_RESULTS"); keep != "" {
		return filepath.Join(keep, filepath.Base(t.Name())+time.Now().Format("-20060102-150405"))
	}
	return filepath.Join(t.TempDir(), "out")
}

// run runs a study, which must end with the given exit code, and returns its result and how long it took.
func run(t *testing.T, binary string, code int, args ...string) (result.Run, time.Duration) {
	t.Helper()
	out := outFolder(t)
	cmd := exec.CommandContext(t.Context(), binary, append([]string{"run", "--out", out}, args...)...)
	cmd.Stdout, cmd.Stderr = t.Output(), t.Output()
	began := time.Now()
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != code {
		t.Fatalf("want exit %d: %v", code, err)
	}
	return read(t, out), time.Since(began).Round(time.Second)
}

func read(t *testing.T, dir string) result.Run {
	t.Helper()
	r, err := result.Read(dir)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// usage returns what the nodes, or the drivers, consumed in a step.
func usage(step record.Step, drivers bool) (sum record.Usage) {
	for _, u := range step.Usage {
		if u.Driver == drivers {
			sum.CPUs, sum.CPULimit, sum.Memory = sum.CPUs+u.CPUs, sum.CPULimit+u.CPULimit, sum.Memory+u.Memory
		}
	}
	return sum
}
