//go:build accept && linux

package accept

import (
	"fmt"
	"maps"
	"math"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"tilemark/internal/record"
)

func metricOf(t *testing.T, s record.Summary, variant, job, name string) record.Metric {
	t.Helper()
	i := slices.IndexFunc(s.Metrics, func(m record.Metric) bool { return m.Of.Variant == variant && m.Of.Job == job && m.Name == name })
	if i < 0 {
		t.Fatalf("%q has no %s of %s", variant, name, job)
	}
	return s.Metrics[i]
}

// The lab's hypervisor has no KVM, so its variants are left out.
func TestOverheadInLab(t *testing.T) {
	dockerLab(t)
	t.Setenv("LIBVIRT_DEFAULT_URI", libvirtHosts(t)[0])
	r, took := run(t, build(t), 0, append([]string{"overhead"}, sets("budget=15m", "timing.measure=2s", "workload.problem_size=2880", "workload.file_size=256MiB")...)...)
	headlines := slices.DeleteFunc(r.Summary.Comparisons, func(row record.Row) bool { return !row.Headline })
	settled := 0
	for _, row := range headlines {
		if row.Verdict != record.Inconclusive {
			settled++
		}
	}
	t.Logf("RESULT %d of %d rows are settled, after %d repeats in %v", settled, len(headlines), len(r.Summary.Repeats), took)
	if settled < 36 || took > 16*time.Minute {
		t.Error("at least 36 should be, within 16 minutes")
	}
	for i, v := range r.Summary.Variants {
		if (v.LeftOut != "") != (i > 2) {
			t.Errorf("%s: %q", v.Name, v.LeftOut)
		}
	}
	for _, d := range r.Summary.Differences {
		if !d.Varied {
			t.Errorf("the variants differ in %+v", d)
		}
	}
}

// guests gives the last two variants of overhead the lab's hosts.
func guests(t *testing.T) []string {
	section := libvirtLab(t).platform
	return sets("variants.3.set={platform: "+section+"}", "variants.4.set={platform: {kind: docker, inside: "+section+"}}", "repeat=1", "timing.measure=2s", "relax=10")
}

func TestEveryVariantOfOverheadRunsInLab(t *testing.T) {
	engine, hosts := dockerLab(t), libvirtLab(t)
	r, _ := run(t, build(t), 0, slices.Concat([]string{"overhead"}, guests(t), sets("workload.tests=[web]"))...)
	for _, variant := range []string{"native", "docker-bridge", "docker-host", "vm", "docker-in-vm"} {
		metricOf(t, r.Summary, variant, "web-post", "host_cpu_per_gigabit")
	}
	engine.expectOnly(t)
	hosts.expectOnly(t)
}

func TestEveryToolInEveryVariantInLab(t *testing.T) {
	dockerLab(t)
	r, _ := run(t, build(t), 0, slices.Concat([]string{"overhead"}, guests(t), sets("workload.problem_size=576", "workload.file_size=16MiB"))...)
	for _, variant := range []string{"native", "docker-bridge", "docker-host", "vm", "docker-in-vm"} {
		for job, name := range map[string]string{"cpu": "hpl", "disk-mixed": "p99", "network-to-server": "bandwidth", "redis": "throughput"} {
			metricOf(t, r.Summary, variant, job, name)
		}
	}
}

func TestAFifthLessCPUIsWorseInLab(t *testing.T) {
	dockerLab(t)
	r, _ := run(t, build(t), 1, append([]string{"calibrate", "--gate"}, sets("platform.kind=docker", "timing={ramp: 0s, warmup: 1s, measure: 4s}",
		"variants=[{name: half, set: {nodes.store.cpus: 0.5}}, {name: less, set: {nodes.store.cpus: 0.4}}]")...)...)
	row := r.Summary.Comparisons[0]
	if t.Logf("RESULT %s is %s: %.3f (%.3f to %.3f)", row.Metric, row.Verdict, *row.Change, *row.Low, *row.High); row.Metric != record.Throughput || row.Verdict != record.Worse {
		t.Error("it should be worse in throughput")
	}

	benchstat := filepath.Join(t.TempDir(), "benchstat")
	tool(t, "go", "build", "-o", benchstat, "golang.org/x/perf/cmd/benchstat")
	lines := filepath.Join(t.TempDir(), "lines.txt")
	if err := os.WriteFile(lines, []byte(command(t, build(t), 0, "report", r.Dir, "--format", "benchfmt")), 0o600); err != nil {
		t.Fatal(err)
	}
	if table := command(t, benchstat, 0, "-col", "variant", lines); !strings.Contains(table, "n=6") || strings.Contains(table, "lines.txt:") {
		t.Error("benchstat did not compare the variants")
	}
}

// byHand runs each tool as a person would, on the CPUs that nodes get, and prints "JOB METRIC VALUE" in base units. It uses no parser of ours.
const byHand = `set -eu
server="taskset -c 1" client="taskset -c 0"
sed -e 's/^1000 .*Ns/2880 Ns/; s/^80 .*NBs/192 NBs/; s/^2 \(.*[PQ]s\)$/1 \1/' /usr/share/doc/hpcc/examples/_hpccinf.txt >hpccinf.txt
rm -f hpccoutf.txt
OMPI_MCA_ess_singleton_isolated=1 OMPI_MCA_btl=self OMPI_MCA_pml=ob1 $server hpcc
awk -F= '/^HPL_Tflops/ {print "cpu hpl", $2*1e12} /^StarSTREAM_Triad/ {print "memory-small-pages stream_triad", $2*1e9}
  /^StarRandomAccess_GUPs/ {print "memory-small-pages random_access", $2*1e9}' hpccoutf.txt
rm -f data; head -c 256M /dev/urandom | dd of=data bs=1M iflag=fullblock oflag=direct conv=fsync status=none
for job in "disk-read randread 16 8" "disk-write randwrite 16 49" "disk-mixed randrw 32 8"; do
  set -- $job
  $server fio --minimal --name=x --filename=data --direct=1 --ioengine=libaio --bs=4k --numjobs=8 --group_reporting --thread --norandommap --refill_buffers \
    --rw=$2 --rwmixread=70 --iodepth=$3 --time_based --ramp_time=1 --runtime=2 | awk -F';' "{print \"$1 throughput\", \$$4}"
done
$server iperf3 -s -B 127.0.0.1 -p $PORT >/dev/null & pid=$!
trap 'kill $pid' EXIT; sleep 0.3
for job in "network-to-server" "network-from-server -R"; do
  set -- $job
  $client iperf3 -c 127.0.0.1 -p $PORT -t 2 -O 1 -f k ${2-} | awk "/receiver/ {print \"$1 bandwidth\", \$7*125}"
done
$client iperf3 -c 127.0.0.1 -p $PORT -t 2 -u -b 0 -l 64 -f k | awk '/receiver/ {print "network-packets packet_rate", $7*125/64}'
kill $pid; wait $pid || true
$server redis-server --bind 127.0.0.1 --port $PORT --save '' >/dev/null & pid=$!
sleep 0.3
for n in 60000 120000; do rate=$($client redis-benchmark -p $PORT --csv -t set -c 1000 -d 1 -r 1000000 -n $n | awk -F'"' '/^"SET/ {print $4}'); done
echo redis throughput $rate
`

// The two take turns, so that the machine's drift is in both.
func TestMicroAgreesWithItsToolsByHand(t *testing.T) {
	binary := build(t)
	dir, err := os.MkdirTemp("/var/tmp", "accept") //nolint:usetesting // on the disk that nodes use
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)
	ours, theirs := map[string][]float64{}, map[string][]float64{}
	for range 5 {
		r, _ := run(t, binary, 0, append([]string{"micro"}, sets("timing.measure=2s", "workload.problem_size=2880", "workload.file_size=256MiB", "workload.tests=[cpu, memory, disk, network, redis]")...)...)
		script := exec.Command("bash", "-c", "ulimit -n 4096; "+byHand)
		// Nodes do not get our environment either, in which a variable such as OPENBLAS_CORETYPE would move a figure.
		script.Dir, script.Stderr, script.Env = dir, t.Output(), []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "PORT=" + freePort(t)}
		output, err := script.Output()
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(output)) {
			var job, name string
			var value float64
			if _, err := fmt.Sscan(line, &job, &name, &value); err != nil {
				t.Fatalf("%q: %v", line, err)
			}
			key := job + " " + name
			ours[key], theirs[key] = append(ours[key], metricOf(t, r.Summary, "", job, name).Value), append(theirs[key], value)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(theirs)) {
		mean, hand, spread := record.Mean(ours[key]), record.Mean(theirs[key]), slices.Max(theirs[key])-slices.Min(theirs[key])
		if t.Logf("RESULT %s: %.4g, by hand %.4g; %+.1f%%, in a spread of %.1f%%", key, mean, hand, 100*(mean/hand-1), 100*spread/hand); math.Abs(mean-hand) > spread {
			t.Errorf("%s is outside the tool's own spread", key)
		}
	}
	if len(theirs) != 10 {
		t.Errorf("only %d figures were compared", len(theirs))
	}
}

func freePort(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}
