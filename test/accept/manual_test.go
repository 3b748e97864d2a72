//go:build accept && linux

package accept

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"
)

// workedExample saves the study of that name from the manual's first page.
func workedExample(t *testing.T, name string) string {
	t.Helper()
	page, err := os.ReadFile("../../docs/first-run.md")
	block := regexp.MustCompile("(?s)```yaml\n(name: " + name + "\n.*?)```").FindSubmatch(page)
	path := filepath.Join(t.TempDir(), name+".yaml")
	if block == nil || os.WriteFile(path, block[1], 0o600) != nil {
		t.Fatalf("there is no study %q: %v", name, err)
	}
	return path
}

func TestTheManualSizesAServer(t *testing.T) {
	r, took := run(t, build(t), 0, workedExample(t, "size"))
	for _, step := range r.Summary.Steps {
		used := usage(t, step, false)
		t.Logf("RESULT %d users took %.2f CPUs and %d MiB; the run took %v", step.Users, used.CPUs, used.Memory>>20, took)
	}
}

func TestTheManualComparesNetworksInLab(t *testing.T) {
	containers := dockerLab(t)
	r, took := run(t, build(t), 0, workedExample(t, "network"))
	containers.expectOnly(t)
	if t.Logf("RESULT %d comparisons in %v", len(r.Summary.Comparisons), took); len(r.Summary.Comparisons) == 0 {
		t.Error("nothing was compared")
	}
}

func TestTheManualGatesAPipeline(t *testing.T) {
	taking := func(d time.Duration) string {
		return serve(t, func(_ http.ResponseWriter, r *http.Request) { hold(r, d) })
	}
	t.Setenv("MAIN_URL", taking(40*time.Millisecond))
	for exit, change := range []time.Duration{41 * time.Millisecond, 43 * time.Millisecond} {
		t.Setenv("CHANGE_URL", taking(change))
		_, took := run(t, build(t), exit, workedExample(t, "gate"), "--gate")
		t.Logf("RESULT %v against 40ms exits with %d, after %v", change, exit, took)
	}
}
