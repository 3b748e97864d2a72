package toolout_test

import (
	"fmt"
	"strings"
)

const coarse = "clock ticks"

var (
	hpcc         = file("hpcc.txt")
	hpccExamples = []example{
		{
			name: "one run", text: hpcc, version: "1.5.0", note: coarse,
			want: figures{
				"//hpl": {8.01676e9}, "/star/dgemm": {7.91391e9}, "/single/dgemm": {32.5239e9}, "/star/stream_copy": {110.935e9}, "/single/stream_copy": {111.573e9},
				"/star/stream_triad": {72.6264e9}, "/mpi/random_access": {0.094306e9}, "/star/random_access": {0.617638e9}, "/mpi/fft": {3.14851e9}, "//ptrans": {8.86623e9},
			},
			settings: map[string]string{"N": "200", "NB": "80", "P": "1", "Q": "1", "processes": "1", "threads": "1"},
		},
		{name: "not measured", text: edit(hpcc, "MPIFFT_Gflops=3.14851", "MPIFFT_Gflops=-1"), want: figures{"/mpi/fft": nil}, note: coarse},
		{name: "too fast to time", text: edit(hpcc, "StarSTREAM_Add=74.486", "StarSTREAM_Add=inf"), want: figures{"/star/stream_add": nil}, note: "too short to time"},
		{
			name: "appended runs", text: upTo(hpcc, "HPL_Tflops=0.00") + hpcc + edit(hpcc, "=0.00801676", "=0.009") + upTo(hpcc, "Begin of PTRANS"),
			want: figures{"//hpl": {8.01676e9, 9e9}}, note: "2 unfinished runs",
		},
		{name: "runs of two sizes", text: hpcc + edit(hpcc, "HPL_N=200", "HPL_N=400"), want: figures{"N=200//hpl": {8.01676e9}, "N=400/star/dgemm": {7.91391e9}, "//hpl": nil}, note: coarse},
		{name: "allowed errors", text: edit(hpcc, "ErrorsFraction=0", "ErrorsFraction=0.005", "CommWorldProcs=1", "CommWorldProcs=4"), note: "for each process"},
		{name: "too many errors", text: edit(hpcc, "ErrorsFraction=0", "ErrorsFraction=0.02"), err: "errors in 2%"},
		{name: "a failed node", text: edit(hpcc, "with error 0", "with error 1"), err: "with error 1"},
		{name: "a failed residual", text: edit(hpcc, "PASSED", "FAILED"), err: "FAILED"},
		{name: "no success", text: edit(hpcc, "Success=1", "Success=0"), err: "Success=0"},
		{name: "no number", text: edit(hpcc, "=0.00801676", "=0,008"), err: "not a number"},
		{name: "cut after HPL's footer", text: upTo(hpcc, "End of HPL section.\n"), err: "truncated"},
	}
)

func hplRun(rows ...string) string {
	text := "HPLinpack 2.3  --  High-Performance Linpack benchmark\nT/V    : Wall time / encoded variant.\nSWAP   : Binary-exchange\n"
	for _, row := range rows {
		text += "Column=000000100 Fraction=10.0% Gflops=9.999e+09\nT/V    N    NB     P     Q    Time    Gflops\n-----\n" + row + "\n-----\nresidual=   1.0e-03 ...... PASSED\n"
	}
	return text + fmt.Sprintf("Finished %d tests with the following results:\n %[1]d tests completed and passed residual checks,\n", len(rows)) +
		" 0 tests completed and failed residual checks,\n 0 tests skipped because of illegal input values.\n\nEnd of Tests.\n"
}

func hplSweep() string {
	var rows []string
	for nb := 1; nb <= 300; nb++ {
		rows = append(rows, fmt.Sprintf("WR00L2L2  1000  %d  1  2  0.50  %d.0", nb, 200-max(nb-128, 128-nb)))
	}
	return hplRun(rows...)
}

var (
	hplOne      = hplRun("WR11C2R4  1000  64  1  2  0.50  1.2500e+01")
	hplExamples = []example{
		{
			name: "one set", text: hplOne, want: figures{"//hpl": {12.5e9}}, headlines: []string{"//hpl"}, version: "2.3",
			settings: map[string]string{"variant": "WR11C2R4", "N": "1000", "NB": "64", "P": "1", "Q": "2"},
		},
		{name: "as hpcc's HPL writes it", text: upTo(hpcc[strings.LastIndex(hpcc, "HPLinpack"):], "End of Tests.\n"), want: figures{"//hpl": {8.017e9}}},
		{
			name: "hundreds of sets", text: hplSweep(), note: "best of 300", headlines: []string{"//hpl"},
			want:     figures{"//hpl": {200e9}, "/WR00L2L2 N=1000 NB=100 P=1 Q=2/hpl": {172e9}},
			settings: map[string]string{"variant": "WR00L2L2", "N": "1000", "P": "1", "Q": "2"},
		},
		{name: "repeats", text: hplOne + upTo(hplOne, "1.25") + edit(hplOne, "1.25", "1.35"), want: figures{"//hpl": {12.5e9, 13.5e9}}, note: "1 unfinished run"},
		{
			name: "sets that differ above the table", text: hplOne + edit(hplOne, "1.25", "1.35", "Binary-exchange", "Mix"), note: "best of 2",
			want: figures{"//hpl": {13.5e9}, "/WR11C2R4 N=1000 NB=64 P=1 Q=2 SWAP=Binary-exchange/hpl": {12.5e9}},
		},
		{name: "unchecked", text: edit(hplOne, "and passed residual checks", "without checking"), note: "did not check"},
		{name: "skipped", text: edit(hplOne, "0 tests skipped", "2 tests skipped"), note: "skipped 2"},
		{name: "a failed residual", text: edit(hplOne, "PASSED", "FAILED"), err: "residual check"},
		{name: "a failure in the footer", text: edit(hplOne, "0 tests completed and failed", "10 tests completed and failed"), err: "residual check"},
		{name: "a lost row", text: edit(hplOne, " 1 tests completed", " 2 tests completed"), err: "only 1 result rows"},
		{name: "no number", text: edit(hplOne, "1.2500e+01", "****"), err: "no number"},
		{name: "no rows", text: hplRun(), err: "no result"},
		{name: "cut", text: upTo(hplOne, "1.2500"), err: "truncated"},
	}
)

const stream = `STREAM version $Revision: 5.10 $
Array size = 5000000 (elements), Offset = 0 (elements)
Number of Threads requested = 8
Number of Threads counted = 2
   (= 4000 clock ticks)
Function    Best Rate MB/s  Avg time     Min time     Max time
Copy:           10000.5     0.008100     0.008000     0.008200
Scale:          11000.0     0.007400     0.007273     0.007500
Add:            12000.0     0.010100     0.010000     0.010200
Triad:          13000.0     0.009300     0.009231     0.009400
Solution Validates: avg error less than 1.000000e-13 on all three arrays
`

var streamExamples = []example{
	{
		name: "one run", text: stream, version: "5.10", settings: map[string]string{"array_size": "5000000", "threads": "2"},
		want: figures{"//stream_copy": {10000.5e6}, "//stream_scale": {11e9}, "//stream_add": {12e9}, "//stream_triad": {13e9}},
	},
	{name: "an older header", text: edit(stream, "Best Rate MB/s", "Rate (MB/s)"), want: figures{"//stream_triad": {13e9}}},
	{name: "gigabytes", text: edit(stream, "Best Rate MB/s", "Rate (GB/s)"), want: figures{"//stream_triad": {13e12}}},
	{name: "repeats", text: stream + stream + upTo(stream, "130"), want: figures{"//stream_triad": {13e9, 13e9}}, note: "1 unfinished run"},
	{name: "more threads", text: stream + edit(stream, "counted = 2", "counted = 4"), want: figures{"threads=2//stream_add": {12e9}, "threads=4//stream_add": {12e9}}},
	{name: "a coarse clock", text: edit(stream, "4000 clock", "12 clock"), note: coarse},
	{name: "failed", text: edit(stream, "Solution Validates", "Failed Validation on array a[]"), err: "failed its validation"},
	{name: "a short row", text: edit(stream, "12000.0     0.010100", "120"), err: "Add row"},
	{name: "a lost row", text: edit(stream, "Scale:", ""), err: "truncated"},
	{name: "cut", text: upTo(stream, "0.009400\n"), err: "truncated"},
}
