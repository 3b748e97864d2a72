package cli_test

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"tilemark/internal/record"
)

func (d *desk) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(d.dir, name)) // what is missing reads as empty
	return string(text)
}

// switchable writes a study of a service that takes twice as long, or what the file "extra" adds, while the file "slow" exists. Its hooks keep a diary.
func (d *desk) switchable(more string) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		time.Sleep(100 * time.Millisecond)
		if d.read("slow") != "" {
			extra, _ := time.ParseDuration(cmp.Or(d.read("extra"), "100ms"))
			time.Sleep(extra)
		}
	}))
	d.t.Cleanup(server.Close)
	d.write("switch", "#!/bin/sh\necho $1 $TILEMARK_VARIANT $TILEMARK_REPEAT >>diary\nif [ $1 = on ]; then echo yes >slow; else rm -f slow; fi\n")
	d.write("s.yaml", fmt.Sprintf(`
workload: {kind: http, url: %q, operations: [{name: home, path: /, limit: {p50: 5s}}]}
load: {rate: 20}
timing: {ramp: 0s, warmup: 0s, measure: 1s}
variants:
  - name: quick
  - {name: slow, before: [sh, switch, on], after: [sh, switch, off]}
`, server.URL)+more)
}

func TestDoubledLatencyAtEqualThroughputFailsTheGate(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.switchable("repeat: 4")
	d.start("run", "s.yaml", "--out", "out", "--gate").end(1, "FAIL s: slow against quick", "20 ops/s, home: slow has", "higher p50 latency than quick", "has the same throughput as quick", "Worse by more than 5%: 1 of 2")
	s := d.summary()
	var order []string
	for _, step := range s.Steps {
		order = append(order, fmt.Sprint(step.Variant, step.Repeat))
	}
	if want := "quick1 slow1 slow2 quick2 quick3 slow3 slow4 quick4"; strings.Join(order, " ") != want || s.Verdict != record.Pass {
		t.Errorf("%s in the order %v", s.Verdict, order)
	}
	if got := d.read("diary"); !strings.HasPrefix(got, "on slow 1\noff slow 1\non slow 2\n") || strings.Count(got, "\n") != 8 {
		t.Errorf("the hooks ran as %q", got)
	}
	if slices.ContainsFunc(s.Metrics, func(m record.Metric) bool { return len(m.Samples) != 4 || m.Of.Variant == "" }) {
		t.Errorf("%+v", s.Metrics)
	}
	d.start("run", "--resume", "out").end(1, "FAIL") // a pipeline's retry must not turn the gate green
	d.start("run", "--resume", "out", "--gate").end(1)
	d.start("compare", "out", "out", "--margin", "50%").end(0, "no regression")
	d.start("report", "out", "--format", "junit").end(0, `<failure message="Worse by more than 5%`, `<testcase name="slow, repeat 4, 20 ops/s"`)
	d.expectNothingLeft()
}

func TestAfterRunsWhateverHappens(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.switchable("repeat: 2")
	for i, c := range []struct{ set, says string }{
		{"variants.1.before=[sh, -c, 'echo no such governor; exit 7']", `variant slow: its "before" command: sh failed (exit status 7); its output ends: no such governor`},
		{"variants.1.before=[sleep, 600]", "sleep was stopped: it took more than its 2s"},
		{`variants.1.before=[sh, -c, '(trap "" TERM; sleep 3; echo late >> diary); true']`, "sh was stopped"},
		{"variants.1.before=[./absent]", "absent cannot be started"},
		{"variants.1.set={workload.url: 'http://127.0.0.1:1'}", "variant slow: while connecting users"},
	} {
		d.write("diary", "")
		d.start("run", "s.yaml", "--out", fmt.Sprint("out", i), "--set", c.set, "--set", "hook_timeout=2s").end(4, c.says)
		if !strings.HasSuffix(d.read("diary"), "off slow 1\n") || d.read("slow") != "" || strings.Contains(c.set, "late") != strings.HasPrefix(d.read("diary"), "late") {
			t.Errorf("with %s, the hooks ran as %q", c.set, d.read("diary"))
		}
	}
	d.start("run", "s.yaml", "--out", "late", "--set", "variants.1.after=[false]").end(4, `its "after" command: false failed`)
	d.expectNothingLeft()
}

func TestAnInterruptedOrKilledRunSwitchesBackAndResumes(t *testing.T) {
	t.Parallel()
	for signal, code := range map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGKILL: -1} {
		d := newDesk(t)
		d.switchable("repeat: 2")
		p := d.start("run", "s.yaml", "--out", "out", "--set", "timing.measure=2s")
		p.await("step 3:")
		_ = p.Process.Signal(signal)
		if p.end(code); (d.read("slow") == "") != (signal == syscall.SIGINT) {
			t.Errorf("after %v, the hooks have run as %q", signal, d.read("diary"))
		}
		d.start("compare", "out", "out").end(3, "has not finished")
		resolved := d.read("out/study.yaml")
		d.write("out/study.yaml", strings.Replace(resolved, "name: slow", "name: other", 1))
		d.start("run", "--resume", "out").end(2, "has been changed")
		d.write("out/study.yaml", resolved)
		d.start("run", "--resume", "out").end(0, "resumed")
		if s := d.summary(); len(s.Steps) != 4 || d.read("diary") != "on slow 1\noff slow 1\non slow 2\noff slow 2\non slow 2\noff slow 2\n" {
			t.Errorf("after %v there are %d steps, and the hooks ran as %q", signal, len(s.Steps), d.read("diary"))
		}
	}
}

func TestVariantsWithLoadsGiveACurveEachAndCountTheirMisses(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.switchable("  - {name: boxed, optional: true, set: {platform: {kind: docker, hosts: ['unix://" + d.scratch + "/absent']}}}\nrepeat: 1")
	d.write("extra", "2s") // a miss of a tight limit could be a busy driver's own
	args := []string{"s.yaml", "--set", "load.rate=[10, 20]", "--set", "workload.operations.0.limit.p50=1900ms"}
	d.start(append([]string{"plan"}, args...)...).end(0, "Variant boxed Left out.", "checked after its")
	d.start(append([]string{"run", "--out", "out"}, args...)...).end(1,
		"1 of 1 repeats of slow missed the limits", "Left out: 1 variant", "No engine answers", "one side has 1", "slow missed its limits at 10 ops/s")
	if page := d.read("out/report.html"); !strings.Contains(page, "home: p50 latency against load") || !strings.Contains(page, "slow</li>") || strings.Contains(page, "NaN") {
		t.Error("the report lacks the curves")
	}
	d.start("run", "s.yaml", "--set", "variants.2.optional=false").end(4, "variant boxed: the platform cannot hold")
}

func TestRepeatsOfASearchPoolTheirMaxima(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.switchable("repeat: 2")
	d.start("run", "s.yaml", "--out", "out", "--set", "variants=null", "--set", "load={find: rate, from: 20, to: 20}", "--set", "timing.confirm=1s").
		end(0, "maximum at least 20 ops/s, the mean of 2 repeats")
	if m := d.summary().Metrics; len(m) != 1 || len(m[0].Samples) != 2 || m[0].Resolution != 0.05 {
		t.Errorf("%+v", m)
	}
	d.start("compare", "out", "out").end(3, "only a lower bound")
}

func TestBadVariants(t *testing.T) {
	d := newDesk(t)
	for text, says := range map[string]string{
		"variants: []":                                                     "variants needs a list",
		"variants: [{name: a}, {name: A}]":                                 `already a variant "A"`,
		"variants: [{set: {}}]":                                            `needs the key "name"`,
		"variants: [{name: a, optional: true}]":                            "cannot be optional",
		"variants: [{name: a, set: {repeat: 2}}]":                          `cannot set "repeat"`,
		"variants: [{name: a, before: 'touch x'}]":                         "no shell reads it",
		"variants: [{name: a, after: []}]":                                 "needs a program",
		"variants: [{name: a}, {name: b, set: {platform.knid: docker}}]":   `s.yaml:3:39: in variant b: unknown key "knid" in platform; did you mean "kind"?`,
		"variants: [{name: a}, {name: b}]\ntimng: {}":                      `s.yaml:4:1: unknown key "timng"`,
		"variants: [{name: a}, {name: b, set: {workload: {kind: micro}}}]": "s.yaml:2:1: in variant b: the micro workload has jobs",
		"repeat: 0":                        "repeat must be",
		"margin: 5%":                       `only for a study with "variants"`,
		"variants: [{name: a}]\nmargin: 5": "margin",
	} {
		d.write("s.yaml", "workload: store\nload: {users: 1}\n"+text)
		if p := d.start("run", "s.yaml").end(2, says); strings.Count(p.stderr.String(), "\n") != 1 {
			t.Errorf("%s has one fault, and gave:\n%s", text, &p.stderr)
		}
	}
	d.start("run", "store", "--gate").end(2, "two or more")
	d.start("compare", "a", "b", "--margin", "5").end(2, "--margin")
}

func TestAVariantsSecretsAreKept(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.switchable("  - name: keyed\n    before: [sh, -c, 'echo $KEY']\n    set: {workload.operations.0.headers.Authorization: Bearer literal-secret, workload.operations.0.path: '/${KEY}'}\nrepeat: 1")
	d.env = []string{"KEY=variable-secret"}
	p := d.start("run", "s.yaml", "--out", "out").end(0)
	all := p.stdout.String() + p.stderr.String() + d.read("out/study.yaml") + d.read("out/summary.json") + d.read("out/nodes/controller/hooks.log")
	if strings.Contains(all, "-secret") || !strings.Contains(all, "${TILEMARK_SECRET_1}") || !strings.Contains(d.read("out/nodes/controller/hooks.log"), "${KEY}") {
		t.Error(all)
	}
}
