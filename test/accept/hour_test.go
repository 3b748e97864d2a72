//go:build accept && linux

package accept

import (
	"io/fs"
	"math"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/prometheus/procfs"
)

// mostMemory returns the most that each process has of its own during a minute. That covers a round of garbage collection.
func mostMemory(t *testing.T, pids map[string]int) map[string]float64 {
	t.Helper()
	most := map[string]float64{}
	for range 60 {
		<-time.After(time.Second)
		for name, pid := range pids {
			process, _ := procfs.NewProc(pid)
			status, err := process.NewStatus()
			if err != nil {
				t.Fatalf("the %s: %v", name, err)
			}
			most[name] = max(most[name], float64(status.RssAnon+status.VmSwap))
		}
	}
	return most
}

func TestAnHoursStep(t *testing.T) {
	binary := build(t)
	r := start(t, []string{binary}, sets("load.users=1000", "timing.measure=60m")...)
	r.awaitSeconds(5)
	began, pids := time.Now(), map[string]int{"controller": r.Process.Pid, "driver": r.agent("driver-1")}
	<-time.After(9 * time.Minute)
	early := mostMemory(t, pids)
	<-time.After(59*time.Minute - 5*time.Second - time.Since(began))
	for name, late := range mostMemory(t, pids) {
		if t.Logf("RESULT the %s had %.1f MB at 10 minutes, and %.1f MB at 60", name, early[name]/1e6, late/1e6); math.Abs(late/early[name]-1) > 0.1 {
			t.Error("that differs by over 10%")
		}
	}
	r.end(0)
	var size int64
	_ = filepath.Walk(r.out, func(_ string, info fs.FileInfo, _ error) error { size += info.Size(); return nil })
	began = time.Now()
	page, err := exec.Command(binary, "report", r.out, "--format", "html").Output()
	took := time.Since(began)
	if t.Logf("RESULT the folder has %.1f MB; its report of %d KB took %v", float64(size)/1e6, len(page)/1000, took); err != nil || size > 50e6 || took > 2*time.Second {
		t.Errorf("that is over 50 MB or 2 s: %v", err)
	}
}
