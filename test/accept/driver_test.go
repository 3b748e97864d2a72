//go:build accept && linux

package accept

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"
)

const (
	benchWindow = 10 * time.Second
	benchRounds = 3
	benchRate   = 10_000
)

var onFirstCPU = []string{"taskset", "-c", "0"}

// effort is the requests that a tool made, and the CPU of all its processes from start to exit.
type effort struct {
	requests float64
	cpu      time.Duration
}

func effortOf(process *os.ProcessState, requests float64) effort {
	return effort{requests, process.UserTime() + process.SystemTime()}
}

func (e effort) microseconds() float64 { return float64(e.cpu.Microseconds()) / e.requests }
func (e effort) perSecond() float64    { return e.requests / benchWindow.Seconds() }

// beyond returns what a longer run did more than a shorter one, which leaves out the cost of starting and ending.
func (e effort) beyond(shorter effort) effort {
	return effort{e.requests - shorter.requests, e.cpu - shorter.cpu}
}

func withTilemark(t *testing.T, command []string, url, keys, load string, window time.Duration) effort {
	r := start(t, command, studyOf(t, url, "cycle: 0s, "+keys, load, window.String()))
	err := r.Wait()
	step := read(t, r.out).Summary.Steps[0]
	// Back to back, the driver is the bottleneck on purpose, and rightly says so.
	if err != nil && !strings.Contains(step.Reasons[0], "the throughput is the driver's limit") {
		t.Fatal(err, step.Reasons)
	}
	return effortOf(r.ProcessState, float64(step.Operations[0].OK))
}

func peer(t *testing.T, input string, command ...string) ([]byte, *os.ProcessState) {
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), t.Output()
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%q: %v", command, err)
	}
	return output, cmd.ProcessState
}

func withWrk(t *testing.T, url string, window time.Duration) effort {
	output, process := peer(t, "", append(onFirstCPU, "wrk", "-t1", "-c64", "-d"+window.String(), "--latency", url)...)
	count := regexp.MustCompile(`Requests/sec: +([\d.]+)`).FindSubmatch(output)
	if count == nil || strings.Contains(string(output), "Non-2xx") {
		t.Fatalf("wrk said:\n%s", output)
	}
	perSecond, _ := strconv.ParseFloat(string(count[1]), 64)
	return effortOf(process, perSecond*window.Seconds())
}

// withVegeta counts only the attack, which keeps no bodies, and not the making of its report.
func withVegeta(t *testing.T, url string) effort {
	results := filepath.Join(t.TempDir(), "results")
	_, process := peer(t, "GET "+url, append(onFirstCPU, "vegeta", "attack", "-max-body=0", "-max-workers=64",
		fmt.Sprint("-rate=", benchRate), "-duration="+benchWindow.String(), "-output="+results)...)
	output, _ := peer(t, "", "vegeta", "report", "-type=json", results)
	var report struct{ Requests, Success float64 }
	if err := json.Unmarshal(output, &report); err != nil || report.Success < 1 {
		t.Fatalf("vegeta said: %s", output)
	}
	return effortOf(process, report.Requests)
}

// versus runs two tools in turn, and returns the median ratio of a figure.
func versus(t *testing.T, what string, figure func(effort) float64, ours, theirs func() effort) float64 {
	var ratios []float64
	for range benchRounds {
		a, b := figure(ours()), figure(theirs())
		t.Logf("RESULT %s: %.1f against %.1f", what, a, b)
		ratios = append(ratios, a/b)
	}
	slices.Sort(ratios)
	t.Logf("RESULT %s: median ratio %.2f", what, ratios[benchRounds/2])
	return ratios[benchRounds/2]
}

func TestDriverAgainstPeers(t *testing.T) {
	binary, nginx := build(t), startNginx(t)
	pinned := append(slices.Clone(onFirstCPU), binary)
	const keys = "operations: [{limit: {p99: 1s}}]"
	ours := func(path, load string) func() effort {
		return func() effort { return withTilemark(t, pinned, nginx+path, keys, load, benchWindow) }
	}
	if versus(t, "µs of CPU a request, back to back, against wrk", effort.microseconds,
		ours("/1k", "{users: 64}"), func() effort { return withWrk(t, nginx+"/1k", benchWindow) }) > 1.2 {
		t.Error("the target is at most 1.2")
	}
	further := func(tool func(window time.Duration) effort) func() effort {
		return func() effort { return tool(benchWindow).beyond(tool(time.Second)) }
	}
	if versus(t, "µs of CPU for each further request, back to back, against wrk", effort.microseconds,
		further(func(d time.Duration) effort { return withTilemark(t, pinned, nginx+"/1k", keys, "{users: 64}", d) }),
		further(func(d time.Duration) effort { return withWrk(t, nginx+"/1k", d) })) > 1.1 {
		t.Error("the target is at most 1.1")
	}
	if versus(t, "µs of CPU a request, at a fixed rate, against vegeta", effort.microseconds,
		ours("/1k", fmt.Sprintf("{rate: %d}", benchRate)), func() effort { return withVegeta(t, nginx+"/1k") }) >= 0.5 {
		t.Error("the target is under 0.5")
	}
	if versus(t, "1 MiB replies a second, against wrk", effort.perSecond,
		ours("/1m", "{users: 64}"), func() effort { return withWrk(t, nginx+"/1m", benchWindow) }) < 0.9 {
		t.Error("the target is at least 0.9")
	}
}

// A paced operation is timed from when it was due, so a timer that wakes late would show in its latency.
func TestDriverPacedLatency(t *testing.T) {
	pinned, url := append(slices.Clone(onFirstCPU), build(t)), startNginx(t)+"/1k"
	median := func(cycle, load string) float64 {
		r := start(t, pinned, studyOf(t, url, "cycle: "+cycle+", operations: [{limit: {p99: 1s}}]", load, "4s"))
		_ = r.Wait() // back to back, the driver may rightly call itself the bottleneck
		return float64(*read(t, r.out).Summary.Steps[0].Operations[0].P50)
	}
	for _, paced := range []struct{ cycle, load string }{
		{"0s", "{rate: 100}"}, {"0s", "{rate: 2000}"}, {"100ms", "{users: 100}"},
	} {
		var excesses []float64
		for range benchRounds {
			ours, baseline := median(paced.cycle, paced.load), median("0s", "{users: 1}")
			t.Logf("RESULT median at %s: %.3f ms against %.3f back to back on one connection", paced.load, ours, baseline)
			excesses = append(excesses, ours-baseline)
		}
		slices.Sort(excesses)
		t.Logf("RESULT median at %s: %.3f ms more", paced.load, excesses[benchRounds/2])
		if excesses[benchRounds/2] > 0.1 {
			t.Error("the target is at most 0.1")
		}
	}
}

// The window is long enough for the driver to fill the memory that was planned for it, and to collect.
func TestDriverAgainstAuction(t *testing.T) {
	const users = 5000
	r := start(t, []string{build(t)}, sets(fmt.Sprint("load.users=", users), "timing.measure=1m")...)
	_ = r.Wait() // a slow machine may miss a limit at this load, and the costs still count
	step := read(t, r.out).Summary.Steps[0]
	driver, application := usage(t, step, true), usage(t, step, false)
	t.Logf("RESULT µs of CPU for a user-second: %.0f in the driver against %.0f in the application, a ratio of %.2f",
		driver.CPUs*1e6/users, application.CPUs*1e6/users, driver.CPUs/application.CPUs)
	if driver.CPUs > application.CPUs/3 {
		t.Error("the target is at most a third")
	}
	t.Logf("RESULT the driver's lag, which its collections add to, is %v at p99", *step.DriverLagP99)
	each := float64(driver.Memory) / users / 1000
	t.Logf("RESULT KB of resident memory for a user with TLS: %.0f in the driver against %.0f in the application",
		each, float64(application.Memory)/users/1000)
	if each > 80 {
		t.Error("the target is at most 80")
	}
}

// Unpacking replies is the driver's work alone, so the server takes little from a second CPU.
func TestDriverUsesEveryCPU(t *testing.T) {
	binary, url := build(t), startNginx(t)+"/zipped"
	on := func(cpus string) func() effort {
		return func() effort {
			r := start(t, []string{"taskset", "-c", cpus, binary}, studyOf(t, url, "cycle: 0s, operations: [{expect: {contains: end}}]", "{users: 16}", benchWindow.String()))
			_ = r.Wait() // the driver is the bottleneck on purpose, and may rightly call its step invalid
			return effortOf(r.ProcessState, float64(read(t, r.out).Summary.Steps[0].Operations[0].OK))
		}
	}
	if versus(t, "compressed replies a second, on two CPUs against one", effort.perSecond, on("0,1"), on("0")) < 1.5 {
		t.Error("the second CPU adds little")
	}
}

func TestDriverIdleUsers(t *testing.T) {
	r, _ := run(t, build(t), 0, studyOf(t, startNginx(t)+"/1k", "think: 10s", "{users: 10000}", "60s"))
	each := float64(usage(t, r.Summary.Steps[0], true).Memory) / 10_000 / 1000
	if t.Logf("RESULT %.1f KB of resident memory for each of 10,000 connected users, the program itself included", each); each > 20 {
		t.Error("the target is at most 20")
	}
}

// Resident memory rises and falls with each collection, and includes the program's
// own pages, which the kernel drops when it likes. So this compares peaks of the rest.
func TestDriverMemoryIsLevel(t *testing.T) {
	binary, url := build(t), startNginx(t)+"/1k"
	var peaks []float64
	for _, window := range []string{"1m", "10m"} {
		r := start(t, []string{binary}, studyOf(t, url, "cycle: 100ms", "{users: 200}", window))
		r.awaitSeconds(1)
		driver, err := procfs.NewProc(r.agent("driver-1"))
		var peak uint64
		for status, tick := (procfs.ProcStatus{}), time.Tick(time.Second); err == nil; <-tick {
			status, err = driver.NewStatus()
			peak = max(peak, status.RssAnon)
		}
		r.end(0)
		peaks = append(peaks, float64(peak)/(1<<20))
	}
	t.Logf("RESULT the driver's own memory peaks at %.1f MiB in 1 minute, and at %.1f MiB in 10", peaks[0], peaks[1])
	if peaks[0] == 0 || math.Abs(peaks[1]/peaks[0]-1) > 0.1 {
		t.Error("that is not level")
	}
}
