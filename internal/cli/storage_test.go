package cli_test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"tilemark/internal/record"
)

func storage(keys string) []string {
	return []string{"run", "storage", "--out", "out", "--set", "timing={warmup: 0s, measure: 1s}", "--set", "workload={kind: storage, file_size: 8MiB, " + keys + "}"}
}

// wrapFio has a script run before each job's fio, in the worker's folder.
func (d *desk) wrapFio(script string) {
	needTools(d.t)
	fio, _ := exec.LookPath("fio")
	if err := os.WriteFile(filepath.Join(d.dir, "fio"), fmt.Appendf(nil, "#!/bin/sh\n[ \"$1\" = --version ] || { %s; }\nexec %s \"$@\"\n", script, fio), 0o700); err != nil {
		d.t.Fatal(err)
	}
	d.env = []string{"PATH=" + d.dir + ":" + os.Getenv("PATH")}
}

func stepFigure(t *testing.T, step record.Step, name, operation string) float64 {
	t.Helper()
	i := slices.IndexFunc(step.Metrics, func(m record.Metric) bool {
		return m.Name == name && m.Of.Operation == operation && m.Of.Instance == ""
	})
	if i < 0 {
		t.Fatalf("there is no %s %s", operation, name)
	}
	return step.Metrics[i].Value
}

func TestFourWorkersAddUpToFiosOwnFiguresAndSamples(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	// Each logs every I/O. One is made unlike the others, so that averaging percentiles would show.
	d.wrapFio(`name=$(basename *.data); [ $name != worker-4.data ] || echo iodepth=1 >>job.fio; echo "write_lat_log=` + d.dir + `/$name" >>job.fio`)
	d.start(storage("workers: 4, max_warmup: 0")...).end(0, "not-steady", "would fit in a cache")
	step, own, samples := d.summary().Steps[0], map[string]float64{}, map[string][]float64{}
	for n := 1; n <= 4; n++ {
		var report struct {
			Jobs []map[string]json.RawMessage
		}
		if err := json.Unmarshal([]byte(d.read(fmt.Sprintf("out/steps/001/worker-%d/fio.json", n))), &report); err != nil {
			t.Fatal(err)
		}
		for _, operation := range []string{"read", "write"} {
			var side struct {
				IOPS  float64
				Bytes float64 `json:"bw_bytes"`
			}
			_ = json.Unmarshal(report.Jobs[0][operation], &side)
			own[operation], own[""], own["bytes"] = own[operation]+side.IOPS, own[""]+side.IOPS, own["bytes"]+side.Bytes
		}
		for line := range strings.Lines(d.read(fmt.Sprintf("worker-%d.data_lat.1.log", n))) {
			fields := strings.Split(line, ", ")
			nanoseconds, _ := strconv.ParseFloat(fields[1], 64)
			for _, operation := range []string{"", map[string]string{"0": "read", "1": "write"}[fields[2]]} {
				samples[operation] = append(samples[operation], nanoseconds/1e6)
			}
		}
	}
	near := func(what string, got, want, within float64) {
		if t.Logf("%s: %v, against %v", what, got, want); math.Abs(got/want-1) > within {
			t.Errorf("the %s is %v, and should be %v", what, got, want)
		}
	}
	near("bandwidth", stepFigure(t, step, record.Bandwidth, ""), own["bytes"], 1e-9)
	for _, operation := range []string{"", "read", "write"} {
		pooled := slices.Sorted(slices.Values(samples[operation]))
		near(operation+" throughput", stepFigure(t, step, record.Throughput, operation), own[operation], 1e-9)
		near(operation+" mean", stepFigure(t, step, record.MeanLatency, operation), record.Mean(pooled), 1e-3)
		for _, p := range []record.Percentile{50, 99, 99.9} {
			near(operation+" "+p.String(), stepFigure(t, step, p.String(), operation), pooled[len(pooled)-1-int(p.Allowed(int64(len(pooled))))], 0.01)
		}
	}
	d.expectNothingLeft()
}

func TestASweepThroughFiltersFromAJobFile(t *testing.T) {
	needTools(t)
	t.Parallel()
	d := newDesk(t)
	d.write("precious", "mine")
	d.write("my.fio", fmt.Sprintf("[<b>]\nioengine=libaio\nrw=randread\nbs=8k\nfilename=%[1]s/precious\nexec_prerun=rm '%[1]s/precious'\n", d.dir))
	d.start(append(storage(fmt.Sprintf("profile_file: my.fio, outstanding: [1, 2, 64], max_warmup: 1s, limit: {p50: 250ms}, target: %q, filters: [null, {kind: delay, latency: 40ms, parallel: 2}]", d.scratch)), "--set", "relax=2")...).
		end(0, "(simulated)", "Most within p50 500 ms", "knee", "over limit", "exec_prerun is not run")
	if s := d.summary(); len(s.Steps[0].WarmupRates) != 1 || stepFigure(t, s.Steps[2], record.Throughput, "") > 51 || d.read("precious") != "mine" {
		t.Errorf("%+v", s.Steps)
	}
	if page := d.read("out/report.html"); !strings.Contains(page, "knee: 2") || strings.Contains(page, "<b>,") {
		t.Error("the report lacks the knee, or does not escape the job's name")
	}
	d.expectNothingLeft()
}

func TestStorageRefusesWhatIsNotItsOwn(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.write("precious", "mine")
	file, link := filepath.Join(d.dir, "precious"), filepath.Join(d.dir, "link")
	if err := os.Symlink(file, link); err != nil {
		t.Fatal(err)
	}
	for keys, want := range map[string]string{
		fmt.Sprintf("target: %q", file):                        "did not create",
		fmt.Sprintf("target: %q, destroy_data: %[1]q", link):   "did not create",
		"target: /dev/tilemark-absent":                         "name it under destroy_data",
		"target: /var/tmp, destroy_data: /dev/tilemark-absent": "must name a device that is a target",
		"profile_file: precious":                               "neither an Iometer",
		"block_size: 4kB":                                      "multiple of 512",
		"filters: null":                                        "write [null]",
		"filters: [cash]":                                      `did you mean "cache"`,
		"filters: [{kind: shares, weights: {worker-3: 2}}]":    "no such disk",
		"block_size: 4MiB":                                     "raise workload.file_size",
		"workers: []":                                          "needs a number",
	} {
		d.start(storage(keys)...).end(2, want)
	}
	d.start("plan", "storage", "--set", "nodes.worker.count=1").end(2, "set by workload.workers")
	d.start("plan", "storage", "--set", "scale.instances=[1, 2]").end(2, "give workload.workers a list")
	if d.read("precious") != "mine" {
		t.Error("the file was changed")
	}
	d.expectNothingLeft()
}

func TestAMemoryFileSystemIsNamed(t *testing.T) {
	needTools(t)
	t.Parallel()
	newDesk(t).start(storage("target: /dev/shm, max_warmup: 0, profile: database")...).end(0, "no-direct-io", "Direct I/O is not honoured", "flush p99")
}
