package toolout_test

import (
	"fmt"
	"strings"
)

func fioReport(ms int, jobs ...string) string {
	return fmt.Sprintf("{\n\"fio version\": \"fio-3.33\", \"timestamp_ms\": %d, \"jobs\": [%s]\n}\n", 1_000_000+ms, strings.Join(jobs, ", "))
}

func fioClients(jobs ...string) string {
	return edit(fioReport(0, jobs...), `"jobs"`, `"client_stats"`)
}

// fioJob reads for ten seconds. More holds further fields.
func fioJob(name string, group, iops int, more string) string {
	return fmt.Sprintf(`{"jobname": %q, "groupid": %d, %s "read": {"iops": %d, "bw": %d, "runtime": 10000, "total_ios": %d,
		"clat_ns": {"mean": %d, "percentile": {"99.000000": 7000000}}}}`, name, group, more, iops, 4*iops, 10*iops, 10_000*iops)
}

func withBins(job, bins string) string {
	return edit(job, `"percentile"`, `"bins": {`+bins+`}, "percentile"`)
}

const fioTwo = `{"jobs": [{"jobname": "old", "write": {"io_bytes": 8000, "bw": 800, "iops": 200, "runtime": 10000,
	"clat": {"mean": 1500.5, "percentile": {"99.900000": 9000, "0.00": 0, "0.00": 0, "50.000000": 1200}}}}], "fio version": "fio-2.2.10"}
`

const (
	fioOldText = "a: (g=0): rw=randread, bs=4K-4K/4K-4K/4K-4K, ioengine=libaio, iodepth=8\nfio-2.2.10\n" +
		fioOldReport
	fioOldReport = `
a: (groupid=0, jobs=1): err= 0: pid=7: Mon Jan  4 10:00:00 2016
  read : io=8000.0KB, bw=800KB/s, iops=200, runt= 10000msec
    slat (usec): min=2, max=40, avg= 5.00, stdev= 1.00
    clat (msec): min=1, max=20, avg= 1.50, stdev= 0.50
    clat percentiles (msec):
     | 50.00th=[    2], 99.00th=[    9]

Run status group 0 (all jobs):
`
)

var fioExamples = []example{
	{
		name: "reads and writes", text: file("fio-mixed.json"), version: "3.33",
		want: figures{
			"mixed/read/throughput": {14647.84}, "mixed/read/bandwidth": {59997554}, "mixed/read/mean_latency": {0.0540734},
			"mixed/read/p50": {0.04992}, "mixed/read/p99": {0.098816}, "mixed/read/p99.9": {0.162816}, "mixed/trim/throughput": nil,
		},
		headlines: []string{"mixed/read/throughput", "mixed/read/bandwidth", "mixed/read/p99", "mixed/write/throughput", "mixed/write/bandwidth", "mixed/write/p99"},
		settings:  map[string]string{"rw": "randrw", "bs": "4k", "ioengine": "psync", "percentiles": "completion latency"},
	},
	{name: "text around the JSON", text: file("fio-normal.txt"), want: figures{"pair/read/throughput": {18009.97}}},
	{name: "a warning", text: "note: the depth is capped at 1\n" + fioTwo, note: "capped at 1"},
	{name: "version 2", text: fioTwo, want: figures{"old/write/bandwidth": {819200}, "old/write/mean_latency": {1.5005}, "old/write/p50": {1.2}, "old/write/p99": nil, "old/write/p99.9": {9}}},
	{name: "total latency", text: edit(fioReport(0, fioJob("a", 0, 100, "")), "clat_ns", "lat_ns"), want: figures{"a/read/p99": {7}, "a/read/mean_latency": {1}}, note: "are of total latency"},
	{name: "no latency", text: edit(fioReport(0, fioJob("a", 0, 100, "")), "clat_ns", "slat_ns"), want: figures{"a/read/throughput": {100}, "a/read/p99": nil, "a/read/mean_latency": nil}},
	{name: "unified", text: edit(fioReport(0, fioJob("a", 0, 100, "")), `"read"`, `"mixed"`), want: figures{"a/mixed/throughput": {100}}},
	{
		name: "copies add up", text: fioReport(0, fioJob("a", 0, 100, ""), fioJob("a", 0, 300, "")), note: "cannot be combined",
		want: figures{"a/read/throughput": {400}, "a/read/bandwidth": {1600 * 1024}, "a/read/mean_latency": {2.5}, "a/read/p99": nil},
	},
	{
		name: "copies of unequal length", want: figures{"a/read/throughput": {160}}, note: "unequal times",
		text: fioReport(0, fioJob("a", 0, 100, ""),
			edit(fioJob("a", 0, 300, ""), `"runtime": 10000`, `"runtime": 2000`)),
	},
	{
		name: "bins are merged", text: fioReport(0, withBins(fioJob("a", 0, 100, ""), `"1000000": 500, "3000000": 9`), withBins(fioJob("a", 0, 100, ""), `"2000000": 490, "9000000": 1`)),
		want: figures{"a/read/p50": {1}, "a/read/p99": {2}, "a/read/p99.9": {3}},
	},
	{name: "real bins", text: file("fio-pair-plus.json"), want: figures{"pair/read/throughput": {199.3355}, "pair/read/p99": {0.415744}}},
	{
		name: "one name in two groups", text: fioReport(0, fioJob("a", 0, 100, ""), fioJob("a", 1, 300, "")),
		want: figures{"a group=0/read/throughput": {100}, "a group=1/read/throughput": {300}},
	},
	{
		name: "each job's settings", text: fioReport(0, fioJob("a", 0, 100, `"job options": {"bs": "4k"},`), fioJob("b", 1, 300, `"job options": {"bs": "1m"},`)),
		settings: map[string]string{"a.bs": "4k", "b.bs": "1m", "percentiles": "completion latency"},
	},
	{name: "a repeat", text: fioReport(0, fioJob("a", 0, 100, "")) + fioReport(10_200, fioJob("a", 0, 300, "")), want: figures{"a/read/throughput": {100, 300}}},
	{
		name: "another test of the same name",
		text: fioReport(0, fioJob("a", 0, 100, `"job options": {"bs": "4k", "http_pass": "x"},`)) + fioReport(11_000, fioJob("a", 0, 300, `"job options": {"bs": "8k", "http_pass": "y"},`)),
		want: figures{"a bs=4k/read/throughput": {100}, "a bs=8k/read/throughput": {300}},
	},
	{name: "running totals", text: fioReport(0, fioJob("a", 0, 100, `"eta": 1,`)) + fioReport(1000, fioJob("a", 0, 300, "")), want: figures{"a/read/throughput": {300}}, note: "--status-interval"},
	{name: "running totals without time stamps", text: edit(fioTwo, "10000", "5000", "200,", "150,") + fioTwo, want: figures{"old/write/throughput": {200}}, note: "--status-interval"},
	{name: "only running totals", text: fioReport(0, fioJob("a", 0, 100, `"eta": 20,`)), err: "still ran"},
	{name: "cut after a running total", text: fioReport(0, fioJob("a", 0, 100, `"eta": 2147483647,`)) + upTo(fioTwo, `"bw": 8`), err: "still ran"},
	{name: "a killed run, then a whole one", text: upTo(fioTwo, `"bw": 8`) + "\n" + fioTwo, want: figures{"old/write/throughput": {200}}, note: "1 unfinished run"},
	{name: "clients", text: file("fio-clients.txt"), want: figures{"All clients/read/throughput": {23800.66}, "All clients/read/p99": nil, "job/read/throughput": nil}, note: "each client's own"},
	{
		name: "clients with bins", note: "each client's own", want: figures{"All clients/read/throughput": {200}, "All clients/read/p99": {2}},
		text: fioClients(withBins(fioJob("a", 0, 100, `"hostname": "x",`), `"1000000": 5`), withBins(fioJob("a", 0, 100, `"hostname": "y",`), `"2000000": 5`),
			edit(fioJob("All clients", 0, 200, ""), "percentile", "other")),
	},
	{name: "one client", text: edit(fioClients(fioJob("a", 0, 100, "")), `"timestamp_ms"`, `"global options": [{"bs": "4k"}], "timestamp_ms"`), want: figures{"a/read/throughput": {100}}},
	{
		name: "clients with two groups", note: "mixes groups", want: figures{"a/read/throughput": {300}, "b/read/throughput": {50}, "All clients/read/throughput": nil},
		text: fioClients(fioJob("a", 0, 100, `"hostname": "x",`), fioJob("a", 0, 200, `"hostname": "y",`), fioJob("b", 1, 50, `"hostname": "x",`), fioJob("All clients", 0, 350, "")),
	},
	{name: "a client that reports twice", text: fioClients(fioJob("a", 0, 100, `"job options": {},`), fioJob("a", 0, 100, `"job options": {},`)), err: "2 times"},
	{name: "a failed job", text: file("fio-failed.txt"), err: `"x" failed with error 21: "fio: pid=0`},
	{name: "errors passed over", text: fioReport(0, fioJob("a", 0, 100, `"total_err": 3,`)), err: "3 I/O errors"},
	{name: "a killed job", text: "fio: pid=7, got signal=9\n" + fioTwo, err: "got signal=9"},
	{name: "interrupted", text: "\nfio: terminating on signal 2\n" + fioTwo, err: "interrupted"},
	{name: "cut", text: upTo(fioTwo, `"iops": 20`), err: "truncated"},
	{name: "damaged", text: edit(fioTwo, "1500.5", "-nan"), err: "damaged"},
	{name: "a string for a number", text: edit(fioTwo, "200,", `"many",`), err: "iops"},
	{name: "negative", text: edit(fioTwo, "200,", "-200,"), err: "negative"},
	{name: "idle", text: fioReport(0, fioJob("a", 0, 0, "")), err: "did no I/O"},
	{
		name: "text", text: file("fio-text.txt"), version: "3.33", note: "rounds",
		want: figures{
			"j/read/throughput": {24200}, "j/read/bandwidth": {94.5 * (1 << 20)}, "j/read/mean_latency": {0.03232},
			"j/read/p99": {0.055}, "j/write/mean_latency": {0.0042086}, "j/write/p99.9": {0.03008},
		},
		settings: map[string]string{
			"rw": "randrw", "bs": "4096B", "ioengine": "psync", "iodepth": "1", "percentiles": "completion latency",
		},
	},
	{
		name: "text in decimal bits", text: edit(file("fio-text.txt"), "BW=94.5MiB/s", "BW=800Mbit/s"), note: "rounds",
		want: figures{"j/read/bandwidth": {1e8}},
	},
	{
		name: "text of version 2", text: fioOldText, version: "2.2.10", note: "rounds",
		want: figures{
			"a/read/throughput": {200}, "a/read/bandwidth": {819200}, "a/read/mean_latency": {1.5}, "a/read/p99": {9},
		},
	},
	{
		name: "text of a repeat and another test",
		text: fioOldText + fioOldText + edit(fioOldText, "4K", "8K"), note: "rounds",
		want: figures{"a bs=4K/read/throughput": {200, 200}, "a bs=8K/read/throughput": {200}},
	},
	{
		name: "text of running totals", text: edit(fioOldText, "iops=200", "iops=150") + fioOldReport,
		want: figures{"a/read/throughput": {200}}, note: "--status-interval",
	},
	{
		name: "text of copies", text: upTo(fioOldText, "[    9]\n") + edit(fioOldReport, "pid=7", "pid=8"),
		want: figures{"a/read/throughput": {400}, "a/read/p99": nil}, note: "cannot be combined",
	},
	{name: "text that is cut", text: upTo(fioOldText, "[    9]\n"), err: "truncated"},
	{name: "text of a failure", text: edit(fioOldText, "err= 0", "err= 5 (file:io_u.c:1)"), err: "failed with error 5"},
	{name: "text of errors", text: edit(fioOldText, "\nRun", " errors    : total=3, first\nRun"), err: "3 I/O errors"},
	{name: "text of clients", text: "hostname=x, be=0, 64-bit\n" + fioOldText, err: "client/server"},
}
