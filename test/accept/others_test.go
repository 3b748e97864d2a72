//go:build accept && linux

package accept

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"tilemark/internal/record"
)

// beside runs a shell loop under a name of its own until the test ends.
func beside(t *testing.T, name, loop string) {
	t.Helper()
	program := exec.CommandContext(t.Context(), "bash", "-c", "echo -n "+name+" > /proc/self/comm; "+loop)
	if err := program.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = program.Wait() })
}

// The run and the loops are kept to two CPUs, or the loops would find spare ones.
func TestSearchesBesideTwoBusyLoops(t *testing.T) {
	command := []string{"taskset", "-c", "0,1", build(t)}
	for range 2 {
		beside(t, "busy-loop", "taskset -p -c 0,1 $$ > /dev/null; while :; do :; done")
	}
	for _, study := range []string{"auction", "tiles"} {
		r, took := start(t, command, study).end(3)
		t.Logf("RESULT %s, after %v: %q", study, took, r.Summary.Reasons)
		if !strings.Contains(strings.Join(r.Summary.Reasons, " "), `"busy-loop"`) {
			t.Error("the result does not name the loops")
		}
		if slices.ContainsFunc(r.Summary.Steps, func(step record.Step) bool { return step.Verdict == record.Fail }) {
			t.Error("a step failed, as if by the platform's fault")
		}
	}
}

// Three programs each work for 2 ms in 50.
func TestADesktopsBackgroundTripsNothing(t *testing.T) {
	const flicker = `exec 3<> <(:); while :; do until=$((${EPOCHREALTIME/[.,]} + 2000)); ` +
		`while ((${EPOCHREALTIME/[.,]} < until)); do :; done; read -t 0.048 -u 3; done`
	binary := build(t)
	for _, name := range []string{"browser", "compositor", "chat"} {
		beside(t, name, flicker)
	}
	timing := []string{"--set", "timing={ramp: 1s, warmup: 2s, measure: 10s}"}
	check := func(args ...string) {
		running := start(t, []string{binary}, append(args, timing...)...)
		_ = running.Wait() // some of these loads are meant to miss
		step := read(t, running.out).Summary.Steps[0]
		t.Logf("RESULT %v after %v: %s, beside %+v", args, time.Since(running.began).Round(time.Second), step.Verdict, step.Others)
		if len(step.Others) == 0 || strings.Contains(strings.Join(step.Reasons, " "), "Other programs") {
			t.Error(step.Reasons)
		}
	}
	check("store", "--set", "workload.think=0s", "--set", "load={users: 9}")
	check("auction", "--set", "load={users: 1000}")
	check("social", "--set", "load={users: 3000}")
	check("tiles", "--set", "load={tiles: 4}")
}
