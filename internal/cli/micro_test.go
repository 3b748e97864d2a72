package cli_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"tilemark/internal/record"
)

var briefly = []string{"--set", "timing={warmup: 0s, measure: 1s}", "--set", "workload.file_size=8MiB", "--set", "workload.problem_size=500"}

func needTools(t *testing.T) {
	for _, tool := range []string{"fio", "hpcc", "iperf3", "redis-server", "redis-benchmark"} {
		if _, err := exec.LookPath(tool); err != nil && os.Getenv("CI") == "" {
			t.Skipf("%v; .ci/run installs it", err)
		}
	}
}

func TestMicroOnTheRealTools(t *testing.T) {
	needTools(t)
	t.Parallel()
	d := newDesk(t)
	d.start(append([]string{"run", "micro", "--out", "out"}, briefly...)...).end(0, "12 jobs measured")
	s := d.summary()
	for _, want := range []string{
		"cpu hpl", "memory-small-pages stream_triad", "memory-small-pages random_access", "disk-read throughput", "disk-write p99", "disk-mixed throughput",
		"network-to-server bandwidth", "network-from-server bandwidth", "network-packets packet_rate", "network-round-trip jitter", "web-post bandwidth", "redis p99",
	} {
		if !slices.ContainsFunc(s.Metrics, func(m record.Metric) bool { return m.Of.Job+" "+m.Name == want && m.Value > 0 }) {
			t.Errorf("there is no %s", want)
		}
	}
	// Other tests run beside this one, and a host's cost is absent when others did most of the host's work.
	web := s.Steps[slices.IndexFunc(s.Steps, func(step record.Step) bool { return step.Metrics[0].Of.Job == "web-get" })]
	if cost, known := web.Metric(record.HostCPUPerGigabit); known && cost.Value <= 0 || !known && len(web.Others) == 0 {
		t.Errorf("the host's cost is %+v, beside %+v", cost, web.Others)
	}
	if len(s.Setup.Tools) != 6 || len(s.Setup.Nodes) != 2 {
		t.Errorf("%+v", s.Setup)
	}
	// The raw output gives the same figure again.
	figure := s.Steps[2].Metrics[0]
	d.start("import", "out/steps/003/server-1/fio.json", "--format", "csv").end(0, fmt.Sprintf("read,,,,ops/s,higher,true,%v,", figure.Value))
	d.expectNothingLeft()
}

func TestNetworkScaleAddsUpItsServers(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.start("run", "network-scale", "--out", "out", "--set", "scale.instances=[1, 2]", "--set", "timing.measure=1s", "--set", "workload.line_rate=100 Gbit/s").end(0, "4 jobs")
	step := d.summary().Steps[2]
	bandwidth, _ := step.Metric(record.Bandwidth)
	share, _ := step.Metric(record.LineRateShare)
	if bandwidth.Of.Instances != 2 || share.Value != 8*bandwidth.Value/100e9 || d.read("out/steps/003/client-2/transfer.json") == "" {
		t.Errorf("%+v", step)
	}
	if page := d.read("out/report.html"); !strings.Contains(page, "web-get: bandwidth against instances") || !strings.Contains(page, ">line rate<") {
		t.Error("the report lacks the chart")
	}
	d.start("plan", "network-scale", "--set", "workload.line_rate=10GB").end(2, "must be bits a second")
}

func TestAToolThatMisbehavesGivesNoFigure(t *testing.T) {
	needTools(t)
	t.Parallel()
	hpcc, _ := exec.LookPath("hpcc")
	for _, c := range []struct{ test, tool, script, says string }{
		{"disk", "fio", "echo still thinking; sleep 600", "fio was stopped: it took more than its 10s; its output ends: still thinking"},
		{"disk", "fio", "echo 'fio: no space on the device'", "no space on the device"},
		{"disk", "fio", "echo engine not loadable >&2; exit 1", "fio failed (exit status 1); its output ends: engine not loadable"},
		{"cpu", "hpcc", "sed -i 's/^16.0 /1e-9 /' hpccinf.txt; exec " + hpcc, "...... FAILED"},
		{"cpu", "hpcc", "echo cannot allocate", "cannot allocate"},
		{"network", "iperf3", `case $1 in --server) echo Server listening; exec sleep 600;; *) echo '{"start": {}, "intervals": [], "end": {}, "error": "the server is busy"}';; esac`, "the server is busy"},
		{"redis", "redis-server", "echo Bad directive; exit 1", "redis-server ended before it was ready (exit status 1); its output ends: Bad directive"},
		{"redis", "redis-benchmark", "echo 'Error from server: OOM command not allowed'", "OOM command not allowed"},
	} {
		d := newDesk(t)
		script := "#!/bin/sh\n[ \"$1\" = --version ] && exit\n" + c.script
		if err := os.WriteFile(filepath.Join(d.dir, c.tool), []byte(script), 0o700); err != nil {
			t.Fatal(err)
		}
		d.env = []string{"PATH=" + d.dir + ":" + os.Getenv("PATH")}
		d.start(append([]string{"run", "micro", "--out", "out", "--set", "workload.tests=" + c.test, "--set", "workload.deadline=10s"}, briefly...)...).end(4, c.says)
		if s := d.summary(); len(s.Metrics)+len(s.Steps) > 0 || s.Complete {
			t.Errorf("%s gave %+v", c.script, s)
		}
		d.expectNothingLeft()
	}
}

func TestMissingToolsAreNamedWithTheirPackages(t *testing.T) {
	d := newDesk(t)
	d.env = []string{"PATH=" + d.dir}
	for _, command := range []string{"doctor", "run"} {
		d.start(command, "micro").end(4, "apt-get install fio hpcc iperf3 libopenblas0-pthread redis-server redis-tools")
	}
}

func TestEachDiskJobHasItsOwnSeedAndRedisWaitsForItsWindow(t *testing.T) {
	needTools(t)
	t.Parallel()
	d := newDesk(t)
	for _, tool := range []string{"fio", "redis-benchmark"} {
		path, _ := exec.LookPath(tool)
		script := fmt.Sprintf("#!/bin/sh\necho $(date +%%s) \"$@\" >>\"$0.log\"\n%s \"$@\" || exit\ndate +%%s >>\"$0.log\"\n", path)
		if err := os.WriteFile(filepath.Join(d.dir, tool), []byte(script), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	d.env = []string{"PATH=" + d.dir + ":" + os.Getenv("PATH")}
	d.start(slices.Concat([]string{"run", "micro", "--out", "disk", "--set", "workload.tests=disk"}, briefly)...).end(0)
	seeds := regexp.MustCompile(`--randrepeat=0 --randseed=\d+`).FindAllString(d.read("fio.log"), -1)
	if len(slices.Compact(seeds)) != 3 {
		t.Errorf("three jobs had the seeds %q", seeds)
	}

	d.start("run", "micro", "--out", "redis", "--set", "workload.tests=redis", "--set", "timing={warmup: 2s, measure: 1s}").end(0)
	lines := strings.Split(strings.TrimSpace(d.read("redis-benchmark.log")), "\n")
	var calibrated, began int
	if _, err := fmt.Sscan(lines[len(lines)-3]+" "+lines[len(lines)-2], &calibrated, &began); err != nil || began-calibrated < 2 {
		t.Errorf("the measured run did not wait for its window: %v\n%q", err, lines)
	}
}
