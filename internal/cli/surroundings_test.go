package cli_test

import (
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"

	"tilemark/internal/record"
	"tilemark/internal/storage/rawdisk"
)

const briefStore = "workload: {kind: store, think: 0s}\nload: {users: 9}\ntiming: {ramp: 0s, warmup: 1s, measure: 3s}\n"

// It is not parallel, since it fills every CPU.
func TestAFixedLoadBesideBusyProgramsIsInvalidUnlessThatIsMeant(t *testing.T) {
	d := newDesk(t)
	if runtime.NumCPU() > 16 {
		t.Skip("it would take too many processes to fill this machine")
	}
	for range 2 * runtime.NumCPU() {
		hog := exec.CommandContext(t.Context(), "sh", "-c", "echo busy-loop > /proc/self/comm; while :; do :; done")
		if err := hog.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = hog.Wait() })
	}
	d.write("s.yaml", briefStore)
	d.alone = true
	d.start("run", "s.yaml", "--out", "out").end(3, "INVALID", "Other programs on", "busy-loop", "platform.shared: true")
	if s := d.summary(); len(s.Metrics) > 0 || s.Steps[0].Others[0].Share < 0.3 {
		t.Errorf("the run has the metrics %v, beside %+v", s.Metrics, s.Steps[0].Others)
	}

	d = newDesk(t)
	d.write("s.yaml", briefStore+"platform: {shared: true}\n")
	d.alone = true
	d.start("run", "s.yaml", "--out", "out").wait() // the driver may be late as well
	s := d.summary()
	if reasons := strings.Join(s.Steps[0].Reasons, " "); strings.Contains(reasons, "Other programs") {
		t.Error(reasons)
	}
	if !slices.Contains(s.Departures, "The study measures beside other work.") || !strings.Contains(strings.Join(s.Notes, " "), "busy-loop") {
		t.Errorf("the departures are %q, and the notes %q", s.Departures, s.Notes)
	}
}

func TestDataGoesIntoMemoryOnlyIfTheStudySaysSoAndThatDeparts(t *testing.T) {
	t.Parallel()
	if !rawdisk.InMemory("/dev/shm") {
		t.Skip("there is no tmpfs at /dev/shm")
	}
	memory, err := os.MkdirTemp("/dev/shm", "") //nolint:usetesting // it must be in memory
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(memory)
	for named, set := range map[bool]string{true: "platform.datastores=" + memory, false: "platform.kind=local"} {
		d := newDesk(t)
		d.env = []string{"TMPDIR=" + memory}
		d.write("s.yaml", "workload: mail\nload: {users: 100}\ntiming: {ramp: 0s, warmup: 0s, measure: 1s}\n")
		d.start("run", "s.yaml", "--out", "out", "--set", set).wait()
		s := d.summary()
		departs := slices.ContainsFunc(s.Departures, func(sentence string) bool { return strings.Contains(sentence, "in memory") })
		if !s.Complete || departs != named || slices.Contains(s.Labels, record.DataInMemory) != named {
			t.Errorf("with %s: %q, %q", set, s.Reasons, s.Departures)
		}
	}
}

func TestARunBesideAnotherDeparts(t *testing.T) {
	t.Parallel()
	first, second := newDesk(t), newDesk(t)
	first.write("s.yaml", "workload: mail\nload: {users: 100}\ntiming: {ramp: 0s, warmup: 0s, measure: 10m}\n")
	second.write("s.yaml", "workload: mail\nload: {users: 100}\ntiming: {ramp: 0s, warmup: 0s, measure: 1s}\n")
	live := first.start("run", "s.yaml", "--out", "out")
	first.awaitRecords("001", 1)
	second.start("run", "s.yaml", "--out", "out").wait()
	if departures := second.summary().Departures; !slices.Contains(departures, "Another run was live on the platform.") {
		t.Errorf("the departures are %q", departures)
	}
	if err := live.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	live.end(130)
}
