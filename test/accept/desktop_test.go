//go:build accept && linux

package accept

import (
	"fmt"
	"image/png"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"tilemark/internal/record"
)

func desktops(settings ...string) []string { return append([]string{"desktop"}, sets(settings...)...) }

var hastyDesktop = []string{"load.users=1", "workload={kind: desktop, think: 1s, timeout: 10s, passes: 1}"}

var officePipes = fmt.Sprintf("/tmp/OSL_PIPE_%d_*", os.Getuid())

func desktopOperation(t *testing.T, step record.Step, name string) record.Operation {
	t.Helper()
	i := slices.IndexFunc(step.Operations, func(op record.Operation) bool { return op.Name == name && op.Due > 0 })
	if i < 0 {
		t.Fatalf("there is no %s", name)
	}
	return step.Operations[i]
}

// applications returns the processes that work in the run's desktops, and have a word in their command line.
func (r *running) applications(word string) (pids []int) {
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		folder, _ := os.Readlink(process + "/cwd")
		if words, _ := os.ReadFile(process + "/cmdline"); strings.HasPrefix(folder, r.scratch+"/") && strings.Contains(string(words), word) {
			pid, _ := strconv.Atoi(filepath.Base(process))
			pids = append(pids, pid)
		}
	}
	return pids
}

// atLaunch does something once an application has started for the nth time.
func (r *running) atLaunch(n int, word string, do func(pid int, home string)) {
	go func() {
		for was := false; r.t.Context().Err() == nil; time.Sleep(50 * time.Millisecond) {
			pids := r.applications(word)
			if len(pids) > 0 && !was {
				if n--; n == 0 {
					home, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", pids[0]))
					do(pids[0], home)
					return
				}
			}
			was = len(pids) > 0
		}
	}()
}

func TestLabADesktopShowsAFreezeAndOutlivesACrashAndADialog(t *testing.T) {
	litter, _ := filepath.Glob(officePipes)
	r := start(t, []string{build(t)}, desktops(hastyDesktop...)...)
	r.atLaunch(2, "report.pdf", func(pid int, _ string) {
		time.Sleep(700 * time.Millisecond) // it is on the screen, and its user is thinking
		_ = syscall.Kill(pid, syscall.SIGSTOP)
		time.Sleep(3 * time.Second)
		_ = syscall.Kill(pid, syscall.SIGCONT)
	})
	r.atLaunch(2, "video.mjpeg", func(pid int, _ string) { _ = syscall.Kill(pid, syscall.SIGKILL) })
	// Its next copy is damaged, and LibreOffice asks what to do.
	r.atLaunch(1, "sheet.ods", func(_ int, home string) { _ = os.Truncate(filepath.Join(home, "sheet.ods"), 5000) })
	result, _ := r.end(1)
	step := result.Summary.Steps[0]
	frozen, other := desktopOperation(t, step, "ScrollPDF"), desktopOperation(t, step, "Type")
	// On a slow machine the freeze can come while it still opens.
	if longest := max(*frozen.Max, *desktopOperation(t, step, "OpenPDF").Max); longest < 2000 || *other.Max > 2000 {
		t.Errorf("the frozen application took %v, and another %v", longest, *other.Max)
	}
	t.Logf("RESULT ScrollPDF took %v", *frozen.Max)
	for _, op := range step.Operations {
		broken := op.Name == "PlayVideo" || op.Name == "OpenSheet"
		if op.Class == record.Group || op.Name == "Recalculate" || op.Name == "SaveSheet" {
			continue
		} else if broken && (op.Failed != 1 || *op.Max < 10_000 || *op.Max > 11_000) || !broken && (op.Failed > 0 || op.OK == 0) {
			t.Errorf("%+v", op)
		}
		if file, err := os.Open(filepath.Join(r.out, "steps/001/desktop-1/pass-2-"+op.Name+".png")); broken {
			if picture, bad := png.Decode(file); err != nil || bad != nil || picture.Bounds().Dx() != 1280 {
				t.Errorf("the screenshot of %s: %v, %v", op.Name, err, bad)
			}
		}
	}
	if slices.Contains(step.Cause.Rules, record.AuditRule) {
		t.Error(step.Reasons)
	}
	if now, _ := filepath.Glob(officePipes); len(now) > len(litter) || r.applications("") != nil {
		t.Errorf("left behind: %v, %v", now, r.applications(""))
	}
}

func TestADocumentThatLosesItsTextFailsTheAudit(t *testing.T) {
	r := start(t, []string{build(t)}, desktops(hastyDesktop...)...)
	r.atLaunch(2, "text.odt", func(_ int, home string) {
		saved, _ := filepath.Glob(home + "/work/[1-7]-text.odt")
		_ = exec.Command("cp", home+"/text.odt", saved[0]).Run()
	})
	if result, _ := r.end(1); !strings.Contains(result.Summary.Reasons[0], "Saves that are not in the documents: 2") {
		t.Error(result.Summary.Reasons)
	}
}

func TestTwentyPassesOnADesktop(t *testing.T) {
	r, _ := run(t, build(t), 0, desktops("load.users=1", "workload.passes=20")...)
	for second, err := range r.Seconds(1) {
		for _, tally := range slices.Concat(second.Measured, second.Unmeasured) {
			if err != nil || tally.Failed() > 0 {
				t.Errorf("%+v, %v", tally.Failures, err)
			}
		}
	}
	if saves := desktopOperation(t, r.Summary.Steps[0], "SaveDocument"); saves.OK != 20 {
		t.Errorf("%+v", saves)
	}
}

func TestDesktopSearch(t *testing.T) {
	r, took := run(t, build(t), 0, "desktop")
	s := r.Summary
	if pictures, _ := filepath.Glob(r.Dir + "/steps/*/*/*-Close.png"); pictures != nil {
		t.Errorf("keys were lost on busy desktops: %v", pictures)
	}
	if t.Logf("RESULT %v desktops in %v", s.Metrics[0].Value, took); took > 20*time.Minute || s.Metrics[0].AtLeast {
		t.Error("there is no maximum within 20 minutes")
	}
	// Video is counted too. Memory is what each more desktop adds.
	first, most := s.Steps[0], s.Steps[s.Search.MaximumStep-1]
	cpu := usage(t, most, true).CPUs / float64(most.Users)
	memory := float64(usage(t, most, true).Memory-usage(t, first, true).Memory) / float64(most.Users-first.Users)
	if t.Logf("RESULT for each desktop, the driver needs %.1f%% of a CPU and %.1f MB (%.0f MB in all)", 100*cpu, memory/1e6, float64(usage(t, most, true).Memory)/1e6); cpu > 0.03 || !(memory < 20e6) {
		t.Error("that is over 3% or 20 MB")
	}
}

func TestTwoDesktopsOnDockerInLab(t *testing.T) {
	containers := dockerLab(t)
	r, _ := run(t, build(t), 0, desktops("platform="+containers.platform, "load.users=2")...)
	containers.expectOnly(t)
	if pictures, _ := filepath.Glob(r.Dir + "/steps/*/*/*.png"); pictures != nil {
		t.Errorf("operations failed: %v", pictures)
	}
}

// lagging passes data on, each piece a fixed time after it came.
func lagging(to, from net.Conn, delay time.Duration) {
	type piece struct {
		data []byte
		due  time.Time
	}
	pieces := make(chan piece, 4096)
	go func() {
		defer close(pieces)
		for err := error(nil); err == nil; {
			data, n := make([]byte, 64<<10), 0
			n, err = from.Read(data)
			pieces <- piece{data[:n], time.Now().Add(delay)}
		}
	}()
	for p := range pieces {
		time.Sleep(time.Until(p.due))
		_, _ = to.Write(p.data)
	}
	to.Close()
}

func TestASlowDisplayLinkShowsInGroupA(t *testing.T) {
	binary, path, medians := build(t), os.Getenv("PATH"), []record.Millis{}
	server, _ := exec.LookPath("Xtigervnc")
	for _, oneWay := range []time.Duration{0, 100 * time.Millisecond} {
		// The display listens in this folder, and its usual socket leads to our link.
		dir := t.TempDir()
		script := fmt.Sprintf("#!/bin/sh\nln -s %s/link vnc.sock\nexec %s \"$@\" -rfbunixpath %[1]s/display\n", dir, server)
		link, err := net.Listen("unix", dir+"/link")
		if err != nil || os.WriteFile(dir+"/Xtigervnc", []byte(script), 0o700) != nil {
			t.Fatal(err)
		}
		go func() {
			for near, err := link.Accept(); err == nil; near, err = link.Accept() {
				if far, err := net.Dial("unix", dir+"/display"); err == nil {
					go lagging(near, far, oneWay)
					go lagging(far, near, oneWay)
				}
			}
		}()
		t.Setenv("PATH", dir+":"+path)
		r, _ := run(t, binary, 0, desktops(append(hastyDesktop, "workload.passes=3")...)...)
		medians, _ = append(medians, *desktopOperation(t, r.Summary.Steps[0], "GroupA").P50), link.Close()
	}
	if t.Logf("RESULT the medians are %v", medians); medians[1]-medians[0] < 200 || medians[1]-medians[0] > 400 {
		t.Error("the median should rise by 200 to 400 ms")
	}
}
