package cli_test

import (
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"tilemark/internal/record"
)

const policy = "sys/devices/system/cpu/cpufreq/policy0/"

// metered writes a study of a service whose host draws 200 W, or 150 W under the governor "powersave" of a made-up sysfs.
func (d *desk) metered(more string) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	d.t.Cleanup(server.Close)
	if err := os.MkdirAll(filepath.Join(d.dir, policy), 0o700); err != nil {
		d.t.Fatal(err)
	}
	d.write(policy+"scaling_governor", "schedutil\n")
	d.write(policy+"scaling_available_governors", "performance powersave schedutil\n")
	d.write("meter", "if grep -q powersave '"+filepath.Join(d.dir, policy)+"/scaling_governor'; then echo 150; else echo 200; fi\n")
	d.write("s.yaml", fmt.Sprintf(`
workload: {kind: http, url: %q, operations: [{name: home, path: /, limit: {p50: 5s}}]}
platform: {tuning: {sysfs: %q}}
timing: {ramp: 0s, warmup: 0s, measure: 2s}
power:
  idle: 2s
  meters:
    - {kind: command, command: [sh, %q], every: 500ms}
    - {kind: command, command: [echo, "50"], covers: storage, every: 500ms}
`, server.URL, d.dir+"/sys", d.dir+"/meter")+more)
}

func figure(s record.Summary, name string, of record.Subject) float64 {
	if i := slices.IndexFunc(s.Metrics, func(m record.Metric) bool { return m.Key() == record.Key{Name: name, Of: of} }); i >= 0 {
		return math.Round(s.Metrics[i].Value)
	}
	return -1
}

func TestWattsIdleWattsAndFiguresForEachKilowatt(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.metered("load: {rate: 20}")
	d.start("run", "s.yaml", "--out", "out").end(0, "200 W (server), 50 W (storage), 250 W (server and storage)", "with server and storage power", "Idle power")
	s, at := d.summary(), record.Subject{Rate: 20, Covers: record.CoversServer}
	both := record.Subject{Rate: 20, Covers: record.CoversServerAndStorage}
	got := []float64{figure(s, "watts", at), figure(s, "throughput_per_kw", at), figure(s, "throughput_per_kw", both), figure(s, "idle_watts", record.Subject{Covers: at.Covers})}
	if !slices.Equal(got, []float64{200, 100, 80, 200}) {
		t.Error(got)
	}
	if host := s.Setup.Hosts[0]; host.System == nil || host.System.Facts["kernel release"] == "" || !strings.Contains(d.read("out/report.html"), "kernel release") {
		t.Errorf("the host is not disclosed: %+v", host)
	}

	for format, says := range map[string]string{"csv": ",storage,,W,", "benchfmt": "BenchmarkWatts/rate=20/covers=storage", "junit": "server watts 200 W"} {
		d.start("report", "out", "--format", format).end(0, says)
	}

	d.start("run", "s.yaml", "--out", "missed", "--set", "workload.operations.0.limit.p50=1us", "--set", "power.idle=0s").wait()
	if summary := d.read("missed/summary.json"); !strings.Contains(summary, `"watts"`) || strings.Contains(summary, "_per_kw") || strings.Contains(summary, `"idle"`) {
		t.Errorf("a step that did not pass has figures for each kilowatt, or no watts:\n%s", summary)
	}
}

func TestABrokenMeterLeavesPerformanceStanding(t *testing.T) {
	t.Parallel()
	for _, script := range []string{"echo 0", "echo 4294967295", "exec sleep 600"} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			d := newDesk(t)
			d.metered("load: {rate: 20}")
			d.write("meter", script)
			d.start("run", "s.yaml", "--out", "out", "--set", "power.idle=0s").end(0, "20 ops/s", "performance only", "Windows that lack power: 1 of 1", "command-1")
			if s := d.summary(); figure(s, "watts", record.Subject{Rate: 20, Covers: record.CoversServer}) != -1 {
				t.Error(s.Metrics)
			}
		})
	}
}

func TestWhatIsWrongWithPowerIsFoundBeforeAnythingIsMade(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.metered("load: {rate: 20}")
	bmc := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	defer bmc.Close()
	for set, says := range map[string]string{
		"power.meters=[{kind: redfish, url: '" + bmc.URL + "', user: me, password: open-sesame}]":              "redfish-1",
		"power.meters=[{kind: rapl, root: '" + d.scratch + "'}]":                                               "rapl-1",
		"platform.tuning.governor=ondemand":                                                                    "only performance, powersave, schedutil",
		"power.meters=[{kind: command, command: [echo, '1']}, {kind: command, command: [echo, '1'], host: a}]": "counted twice",
		"platform.tuning.turbo=false":                                                                          "no switch for turbo",
	} {
		for _, command := range [][]string{{"run", "--out", "out"}, {"doctor"}} {
			if p := d.start(append(command, "s.yaml", "--set", set)...).end(4, says); strings.Contains(p.stderr.String()+p.stdout.String(), "sesame") {
				t.Error("it printed the password")
			}
		}
	}
	d.start("run", "--out", "out", "--set", "power.meters=[{kind: command, command: [echo, '1'], host: elsewhere}]").end(4, `the host "elsewhere", which the platform lacks`)
	d.start("plan", "s.yaml", "--set", "platform.tuning.max_frequency=2400").end(2, "such as 2.4GHz")
	d.start("plan", "s.yaml", "--set", "load.curve=[50%]").end(2, "only for a search")
	if _, err := os.Stat(filepath.Join(d.dir, "out")); err == nil {
		t.Error("a run folder was made")
	}
	d.expectNothingLeft()
}

func TestPoliciesAreComparedAtTheBaselinesLoads(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.metered(`load: {find: rate, from: 40, to: 40, curve: [100%, 50%]}
repeat: 1
variants:
  - {name: fast, set: {platform.tuning.governor: performance}}
  - {name: thrifty, set: {platform.tuning.governor: powersave, load.to: 80}}`)
	d.start("run", "s.yaml", "--out", "out", "--set", "timing.confirm=2s").end(0, "a curve from 40 ops/s")
	s := d.summary()
	var steps []string
	for _, step := range s.Steps {
		watts, _ := step.Power.Of(record.CoversServer)
		steps = append(steps, fmt.Sprintf("%s %s %v %.0f", step.Variant, step.Purpose, step.Rate, watts))
	}
	if got := strings.Join(steps, "; "); got != "fast probe 40 200; fast confirm 40 200; fast fixed 40 200; fast fixed 20 200; thrifty fixed 40 150; thrifty fixed 20 150" {
		t.Error(got)
	}
	if page := d.read("out/report.html"); !strings.Contains(page, "Power of the server") || !strings.Contains(page, "Efficiency of the server") || strings.Contains(page, "NaN") {
		t.Error("the report lacks the curves")
	}
	if idle := figure(s, "idle_watts", record.Subject{Variant: "thrifty", Covers: record.CoversServer}); idle != 150 || d.read(policy+"scaling_governor") != "schedutil\n" {
		t.Errorf("idle is %v W, and the governor %q", idle, d.read(policy+"scaling_governor"))
	}
}

func TestPowerSettingsAreRestoredHoweverARunEnds(t *testing.T) {
	t.Parallel()
	for signal, code := range map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGKILL: -1} {
		d := newDesk(t)
		d.metered("load: {rate: 20}")
		study := []string{"s.yaml", "--set", "platform.tuning.governor=powersave", "--set", "timing.measure=1m"}
		governor := func(want, when string) {
			t.Helper()
			if got := d.read(policy + "scaling_governor"); got != want+"\n" {
				t.Errorf("%s, the governor is %q", when, got)
			}
		}
		p := d.start(append([]string{"run", "--out", "out"}, study...)...)
		d.awaitRecords("001", 1)
		d.start(append([]string{"clean"}, study...)...).end(0, "Nothing to remove")
		d.start(append([]string{"run", "--out", "rival"}, study...)...).end(4, "is still live")
		governor("powersave", "under load")
		_ = p.Process.Signal(signal)
		if p.end(code); signal == syscall.SIGKILL {
			d.start(append([]string{"clean", "--dry-run"}, study...)...).end(0, "Would remove changes to the power settings")
			governor("powersave", "after a dry run")
			d.start(append([]string{"clean"}, study...)...).end(0, "Removed changes to the power settings")
		}
		governor("schedutil", "after "+signal.String())
	}
}

func TestAnUntunedRunIsNotMeasuredUnderADeadOnesSettings(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.metered("load: {find: rate, from: 20, to: 20}\nrepeat: 2")
	p := d.start("run", "s.yaml", "--out", "dead", "--set", "platform.tuning.governor=powersave")
	p.await("step 1:")
	_ = p.Process.Kill()
	p.end(-1)
	d.start("run", "s.yaml", "--out", "out", "--set", "timing.confirm=2s").end(0, "have been put back", "with server and storage power")
	if idle := figure(d.summary(), "idle_watts", record.Subject{Covers: record.CoversServer}); idle != 200 {
		t.Errorf("idle is %v W", idle)
	}
}

func TestResumingVouchesForNoEditAndSaysWhatItCouldNotMeasure(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.metered("load: {rate: 20}")
	p := d.start("run", "s.yaml", "--out", "out", "--set", "power.idle=1m")
	p.await("measuring idle power")
	_ = p.Process.Signal(syscall.SIGTERM)
	p.end(130)
	was := d.read("out/summary.json")
	d.write("out/summary.json", bump(t, was, `"watts": `))
	d.start("run", "--resume", "out").end(2, "summary.json has been changed")
	d.write("out/summary.json", was)
	d.start("run", "--resume", "out").end(0, "Idle power is not known")
	d.expectVerified()
}

func TestTheResultSaysWhatWasRead(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.metered("load: {rate: 20}")
	exporter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, `pdu_kilowatts{outlet="7"} 0.25`)
	}))
	defer exporter.Close()
	const source = `pdu_kilowatts{outlet="7"}, in kilowatts`
	meter := "{kind: prometheus, metric: pdu_kilowatts, every: 500ms, url: '" + exporter.URL + "'}"
	set := "power={idle: 0s, meters: [" + meter + "]}"
	d.start("run", "s.yaml", "--out", "out", "--set", set).end(0, "250 W (server)", "prometheus-1 read "+source)
	if got := d.summary().Steps[0].Power.Meters[0].Source; got != source {
		t.Errorf("the source is %q", got)
	}
	if !strings.Contains(d.read("out/report.html"), "prometheus-1 read pdu_kilowatts") {
		t.Error("the HTML report does not say what was read")
	}
	d.expectVerified()
}

func TestImportedWattsInDoubtNeedTheirCoverage(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	const resource = "/redfish/v1/Chassis/Board/EnvironmentMetrics"
	d.write("board.json", `{"@odata.id": "`+resource+`", "PowerWatts": {"Reading": 825}}`)
	d.start("import", "board.json").end(2, "not known to measure the whole server", "--covers")
	d.start("import", "board.json", "--covers", "gpu").end(2, "server, storage or cpu")
	d.start("import", "board.json", "--covers", "cpu", "--out", "out").end(0)
	if got := figure(d.summary(), "watts", record.Subject{Job: "redfish", Covers: record.CoversCPU}); got != 825 {
		t.Errorf("got %v W for the processors", got)
	}
	kept := d.read("out/imported/001-board.json")
	if !strings.Contains(d.read("out/report.html"), resource) || kept != d.read("board.json") {
		t.Error("the run folder lacks the resource, or the file")
	}
}
