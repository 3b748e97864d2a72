//go:build accept && linux

package accept

import (
	"bufio"
	"fmt"
	"math"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"tilemark/internal/record"
	"tilemark/internal/runfolder"
)

func TestTilesSearch(t *testing.T) {
	binary := build(t)
	r, took := run(t, binary, 0, "tiles")
	text, err := exec.Command(binary, "report", r.Dir).Output()
	if err != nil {
		t.Fatal(err)
	}
	for _, pattern := range []string{`app score [\d.]+ @ [\d.]+ tiles?`, `\w+ in tile \d+ broke first`, `There is no full score`} {
		found := regexp.MustCompile(pattern).Find(text)
		if t.Logf("RESULT %s", found); found == nil {
			t.Errorf("the report lacks %q", pattern)
		}
	}
	if t.Logf("RESULT took %v", took); took > 10*time.Minute || r.Summary.Metrics[0].Value < 1 || r.Summary.Metrics[0].AtLeast {
		t.Error("that is over 10 minutes, or no real maximum of a tile or more")
	}
}

func TestOneTile(t *testing.T) {
	running := start(t, []string{build(t)}, "tiles", "--set", "load.tiles=1", "--set", "timing.measure=5m")
	r, _ := running.end(0)
	step := r.Summary.Steps[0]
	var social, sends float64
	for _, op := range step.Operations {
		switch perMinute := float64(op.OK) * 60 / step.Seconds; {
		case op.Instance == "tile-1/social":
			social += perMinute
			expectShare(t, op)
		case op.Instance == "tile-1/mail" && op.Name == "Send":
			sends = perMinute
		}
	}
	if t.Logf("RESULT social makes %.0f operations a minute, and mail sends %.1f", social, sends); math.Abs(social/4800-1) > 0.05 || sends < 320 || sends > 330 {
		t.Error("one of those is off")
	}
	expectBursts(t, r)

	nodes, drivers, ready := usage(t, step, false), usage(t, step, true), step.Started.Sub(running.began).Round(100*time.Millisecond)
	t.Logf("RESULT ready in %v; the nodes take %d MiB and %.3f CPUs, and the driver %d MiB and %.3f CPUs: %.2f of theirs",
		ready, nodes.Memory>>20, nodes.CPUs, drivers.Memory>>20, drivers.CPUs, drivers.CPUs/nodes.CPUs)
	if ready > 30*time.Second || nodes.Memory+drivers.Memory > 1<<30 || drivers.CPUs > nodes.CPUs/3 {
		t.Error("that is over 30 s, 1 GiB or a third")
	}
}

// expectBursts checks that the store has three front ends at work for three minutes, then two, then one.
func expectBursts(t *testing.T, r runfolder.Run) {
	var orders [5]float64
	for i := range orders {
		orders[i] = float64(minute(t, r, "tile-1/store", 5+60*i).Of("Order").OK())
	}
	t.Logf("RESULT the store's orders in each minute: %v", orders)
	each := (orders[0] + orders[1] + orders[2]) / 9
	for i, frontEnds := range []float64{3, 3, 3, 2, 1} {
		if math.Abs(orders[i]/frontEnds/each-1) > 0.1 {
			t.Errorf("minute %d is not that of %v front ends", i+1, frontEnds)
		}
	}
}

// The node is stopped for 1.8 s of every 2, which takes no CPU from the others. A fifth of a tile
// sends only 22 messages in the window, so it takes that much for a miss to be beyond chance.
func TestSlowedWorkloadIsNamed(t *testing.T) {
	r := start(t, []string{build(t)}, "tiles", "--set", "load.tiles=1.2")
	r.awaitSeconds(1)
	pid := r.agent("mail-2")
	if pid == 0 {
		t.Fatal("there is no mail-2")
	}
	for range 11 {
		_ = syscall.Kill(pid, syscall.SIGSTOP) // if it fails, the step passes and the check does not
		time.Sleep(1800 * time.Millisecond)
		_ = syscall.Kill(pid, syscall.SIGCONT)
		time.Sleep(200 * time.Millisecond)
	}
	result, _ := r.end(1)
	step := result.Summary.Steps[0]
	t.Logf("RESULT %q", step.Reasons)
	for _, instance := range step.Instances {
		if (instance.Verdict == record.Fail) != (instance.Name == "tile-2/mail") || step.Cause.Instance != "tile-2/mail" {
			t.Errorf("%s: %s, with the cause %+v", instance.Name, instance.Verdict, step.Cause)
		}
	}
}

func TestPlanOfManyTiles(t *testing.T) {
	plan := exec.Command(build(t), "plan", "tiles", "--set", "load.tiles=500")
	began := time.Now()
	output, _ := plan.CombinedOutput()
	took, code := time.Since(began).Round(time.Millisecond), plan.ProcessState.ExitCode()
	if t.Logf("RESULT exit %d after %v\n%s", code, took, output); took > time.Second || code != 0 && code != 4 {
		t.Error("that is over a second, or no plan")
	}
}

// What "serve mail" prints for a person to try is run as it stands.
func TestPythonUsesServedMail(t *testing.T) {
	serve := exec.CommandContext(t.Context(), build(t), "serve", "mail")
	scratch := t.TempDir()
	serve.Env = append(os.Environ(), "TMPDIR="+scratch)
	stdout, err := serve.StdoutPipe()
	if err == nil {
		err = serve.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	var script strings.Builder
	for lines := bufio.NewScanner(stdout); lines.Scan() && !strings.Contains(lines.Text(), "Ctrl-C"); {
		if code, indented := strings.CutPrefix(lines.Text(), "  "); indented {
			fmt.Fprintln(&script, code)
		}
	}
	output, err := exec.Command("python3", "-c", script.String()).CombinedOutput()
	if t.Logf("RESULT %s", output); err != nil || !strings.Contains(string(output), "Is anyone there?") {
		t.Errorf("%v from:\n%s", err, &script)
	}
	if err := serve.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	_ = serve.Wait()
	if left, _ := os.ReadDir(scratch); serve.ProcessState.ExitCode() != 130 || len(left) > 0 {
		t.Errorf("exit %d, leaving %v", serve.ProcessState.ExitCode(), left)
	}
}
