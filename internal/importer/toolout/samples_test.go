package toolout_test

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"tilemark/internal/importer/toolout"
)

// baseUnits converts the units of expected.tsv.
var baseUnits = map[string]float64{
	"IO/s": 1, "trans/s": 1, "requests/s": 1, "count": 1, "ms": 1, "us": 1e-3, "W": 1, "%": 0.01,
	"Gflop/s": 1e9, "GB/s": 1e9, "GUP/s": 1e9, "MB/s": 1e6, "Mbit/s": 1e6 / 8,
}

// sampleMetrics gives, for the tool and metric of a row of expected.tsv, a pattern for the one figure that must hold its value.
var sampleMetrics = []struct{ row, id string }{
	{`fio (read|write)_iops(?: \(job (\w+)\))?`, `.*$2/$1/throughput`},
	{`fio read_(?:clat|total_lat)_p99(?: \(job (\w+)\))?`, `.*$1/read/p99`},
	{`(?:hpcc|hpl) hpl`, `//hpl`},
	{`hpcc (star|mpi)_(\w+)`, `/$1/$2`},
	{`stream (copy|triad)`, `//stream_$1`},
	{`netperf throughput`, `/TCP_STREAM/bandwidth`},
	{`netperf transaction_rate`, `/TCP_RR/throughput`},
	{`netperf latency_p99`, `/TCP_RR/p99`},
	{`iperf3 (?:received_)?throughput`, `//bandwidth`},
	{`iperf3 sent_throughput`, `//bandwidth_sent`},
	{`iperf3 (retransmits|jitter|lost_packets)`, `//$1`},
	{`redis-benchmark (\S+)_rate(?: \(\w+ block\))?`, `/$1/throughput`},
	{`redis-benchmark (\S+)_latency_p99`, `/$1/p99`},
	{`iometer iops`, `.+//throughput`},
	{`iometer mean_latency`, `.+//mean_latency`},
	{`(?:ptdaemon|esxtop) mean_power|(?:redfish|ipmitool) power`, `//watts`},
	{`ptdaemon max_power`, `//max_watts`},
	{`ptdaemon samples`, `//power_samples`},
	{`redfish average_power`, `//bmc_average_watts`},
	{`esxtop mean_cpu_total`, `//cpu_utilisation`},
}

// sampleTool returns the tool that a sample must be read as, or "" if it must be refused.
func sampleTool(name string) toolout.Tool {
	folder, _, _ := strings.Cut(name, "/")
	switch {
	case name == "synthetic/iometer-results.csv":
		return toolout.Iometer
	case strings.HasPrefix(name, "synthetic/esxtop"):
		return toolout.Esxtop
	case strings.HasPrefix(name, "synthetic/ipmitool"):
		return toolout.IPMItool
	case strings.HasSuffix(name, "ptd_logs.txt"):
		return ""
	case slices.Contains(toolout.Tools(), toolout.Tool(folder)) && !strings.Contains(name, "failed"):
		return toolout.Tool(folder)
	}
	return ""
}

func TestSamples(t *testing.T) {
	folder := os.Getenv("TILEMARK_SAMPLES")
	if folder == "" {
		t.Skip("TILEMARK_SAMPLES names no folder of other people's files")
	}
	table, err := os.ReadFile(filepath.Join(folder, "expected.tsv"))
	if err != nil {
		t.Fatal(err)
	}
	rows := map[string][][]string{}
	for _, line := range strings.Split(strings.TrimSpace(string(table)), "\n")[1:] {
		cells := strings.Split(line, "\t")
		rows[cells[0]] = append(rows[cells[0]], cells[1:])
	}
	for name, rows := range rows {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			checkSample(t, folder, name, rows)
		})
	}
}

func checkSample(t *testing.T, folder, name string, rows [][]string) {
	data, err := os.ReadFile(filepath.Join(folder, name))
	if err != nil {
		t.Fatal(err)
	}
	out, err := toolout.Parse(data)
	checkInvariants(t, out, err)
	checkEncodings(t, string(data), out)
	// Part of a log of samples is a shorter log, with another mean.
	isLog := out.Tool == toolout.PTDaemon || out.Tool == toolout.Esxtop
	if !isLog && (slices.Contains(toolout.Tools(), toolout.Tool(filepath.Dir(name))) || err == nil) {
		checkPrefixes(t, string(data))
	}
	if out.Tool != sampleTool(name) {
		t.Fatalf("read as %q: %v", out.Tool, err)
	}
	if strings.Contains(name, "no-meter") && figuresOf(out)["//watts"] != nil {
		t.Errorf("0 W is taken for a reading: %v", figuresOf(out))
	}
	for _, row := range rows {
		if err == nil {
			checkSampleRow(t, out, row[0], row[1], row[2])
		} else if row[0] == "job_error" && !strings.Contains(err.Error(), "error "+row[1]) || row[0] == "samples" && !errors.Is(err, toolout.ErrPTDaemonConsole) {
			t.Errorf("the error is %v", err)
		}
	}
}

func checkSampleRow(t *testing.T, out toolout.Output, metric, value, unit string) {
	t.Helper()
	row := string(out.Tool) + " " + metric
	switch row {
	case "hpl time", "netperf elapsed": // descriptive, and no metric
		return
	case "hpl problem_size_n":
		if out.Settings["N"] != value {
			t.Errorf("N is %q, want %s", out.Settings["N"], value)
		}
		return
	}
	want, err := strconv.ParseFloat(value, 64)
	if err != nil || baseUnits[unit] == 0 {
		t.Fatalf("%s: cannot convert %s %s", row, value, unit)
	}
	for _, known := range sampleMetrics {
		pattern := regexp.MustCompile("^" + known.row + "$")
		if !pattern.MatchString(row) {
			continue
		}
		id := regexp.MustCompile("^" + pattern.ReplaceAllString(row, known.id) + "$")
		var got []float64
		for _, m := range out.Metrics {
			switch {
			case !id.MatchString(idOf(m)):
			case strings.HasSuffix(row, "(first block)"):
				got = append(got, m.Samples[0])
			case strings.HasSuffix(row, "(second block)"):
				got = append(got, m.Samples[1:]...)
			default:
				got = append(got, m.Value)
			}
		}
		if len(got) != 1 || !near(got[0], want*baseUnits[unit]) {
			t.Errorf("%s: %s is %v, want %s %s", row, id, got, value, unit)
		}
		return
	}
	t.Errorf("the row %q is unknown to this test", row)
}
