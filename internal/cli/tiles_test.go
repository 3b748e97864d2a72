package cli_test

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"tilemark/internal/record"
)

// These tests do not run in parallel: a tile's limits are tight, and the others' load would break them.

func TestTilesAreAddedAndStoppedWithoutRebuildingTheRest(t *testing.T) {
	if testing.Short() {
		t.Skip("it loads two tiles")
	}
	d := newDesk(t)
	p := d.start(brief("{tiles: [0.2, 1.2, 0.4]}", "2s", "tiles")...)
	var seen [3]map[string]int
	for i, step := range []string{"001", "002", "003"} {
		d.awaitRecords(step, 1)
		seen[i] = d.agents()
		maps.DeleteFunc(seen[i], func(name string, _ int) bool { return strings.HasPrefix(name, "driver") })
	}
	if stopped, _ := filepath.Glob(filepath.Join(d.scratch, "*", "store-2", "data")); len(stopped) > 0 {
		t.Errorf("a stopped tile keeps %v", stopped)
	}
	// Whether 1.2 tiles pass is this machine's affair.
	if code := p.wait(); code != 0 && code != 1 && code != 3 {
		t.Fatalf("exit %d:\n%s", code, &p.stderr)
	}
	d.expectNothingLeft()
	if len(seen[0]) != 5 || len(seen[1]) != 10 || !maps.Equal(seen[0], seen[2]) {
		t.Errorf("the nodes of the three steps were %v", seen)
	}
	s := d.summary()
	if got := s.Steps[1].Instances; len(got) != 10 || got[5].Name != "tile-2/auction" || got[5].Load.Users != 100 || got[5].Fraction != 0.2 {
		t.Errorf("1.2 tiles are %+v", got)
	}
	for _, step := range s.Steps {
		score, scored := step.Metric(record.AppScore)
		if scored != (step.Verdict == record.Pass) || score.Value > step.Tiles || step.Cause != nil && slices.Contains(step.Cause.Rules, record.AuditRule) {
			t.Errorf("%v: %s %q, with the score %+v", step.Load, step.Verdict, step.Reasons, score)
		}
	}
	if log, _ := os.ReadFile(filepath.Join(d.dir, "out", "nodes", "mail-2", "agent.log")); len(log) == 0 {
		t.Error("a stopped node's log is lost")
	}
}

func TestAStalledWorkloadIsNamedWithItsTile(t *testing.T) {
	d := newDesk(t)
	p := d.start(brief("{tiles: 0.2}", "5s", "tiles")...)
	d.awaitRecords("001", 1)
	d.signal("store-1", syscall.SIGSTOP)
	d.awaitRecords("001", 4*5) // four seconds of five workloads
	d.signal("store-1", syscall.SIGCONT)
	if code := p.wait(); code != 1 && code != 3 { // a driver that lags on a busy machine makes the miss invalid
		t.Fatalf("exit %d:\n%s", code, &p.stdout)
	}
	p.end(p.ProcessState.ExitCode(), "tile-1/store", "There is no full score")
}

func TestScaleUpByInstances(t *testing.T) {
	d := newDesk(t)
	d.start(brief("{users: 2}", "2s", "scale-up", "--set", "scale={instances: [1, 2]}", "--set", "workload.think=100ms")...).end(0, "scaling efficiency", "orders a minute", "changed-workload")
	d.expectNothingLeft()
	steps := d.summary().Steps
	one, _ := steps[0].Metric(record.Throughput)
	two, _ := steps[1].Metric(record.Throughput)
	efficiency, _ := steps[1].Metric(record.ScalingEfficiency)
	if len(steps[1].Instances) != 2 || steps[1].Users != 4 || efficiency.Value != two.Value/2/one.Value || efficiency.Of.Instances != 2 {
		t.Errorf("%v and %v give %+v", one.Value, two.Value, efficiency)
	}
	if settings := d.summary().Setup.Instances[0].Settings; settings != "think 100ms, direct" {
		t.Errorf("the result gives the store's settings as %q", settings)
	}
}

func TestPlansOfTilesAndSizes(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.start("plan", "tiles", "--set", "load.tiles=10000", "--set", "workload.size=large").end(4, "cannot hold 10,000 tiles", "of memory", "there is room for only")
	sizes := []string{"--set", "variants=null", "--set", "tenants.0.nodes.store={cpus: 1}", "--set", "tenants.1.nodes.store={cpus: 2}"}
	if p := d.start(append([]string{"plan", "tenants"}, sizes...)...); p.wait() == 2 || !regexp.MustCompile(`store-2 +store +2 `).Match(p.stdout.Bytes()) {
		t.Errorf("the plan hides the size of the second tenant's node:\n%s%s", &p.stdout, &p.stderr)
	}
	d.start("plan", "scale-up", "--set", "scale.cpus=[1, 4096]").end(0, "Sizes from 4,096 CPUs up are left out")
	for _, c := range [][3]string{
		{"tiles", "load.tiles=1.5", "multiple of 0.2"},
		{"tiles", "load.users=5", `use "tiles"`},
		{"tiles", "workload.size=huge", "small"},
		{"tiles", "workload={kind: standby}", "only as part of a tile"},
		{"store", "load.tiles=1", `use "users"`},
		{"store", "scale.cpus=[1, 2]", "one fixed load"},
		{"scale-up", "scale.cpus=[2, 1]", "must rise"},
		{"scale-up", "scale.instances=2", "keep one"},
		{"scale-up", "nodes.store.cpus=2", "remove one of the two"},
		{"scale-up", "workload={kind: tile}", "exactly one node"},
	} {
		d.start("plan", c[0], "--set", c[1]).end(2, c[2])
	}
}

func TestThePlannedDiskHoldsWhatALongStepWrites(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	for _, kind := range []string{"auction", "store", "social", "mail"} {
		plan := []string{"plan", kind, "--set", "load={users: 100}", "--set", "nodes." + kind + ".disk=300MB", "--set"}
		d.start(append(plan, "timing={measure: 1m}")...).end(0)
		d.start(append(plan, "timing={measure: 30d}")...).end(4, "of disk")
	}
}
