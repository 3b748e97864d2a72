package toolout_test

import (
	"strings"
	"testing"

	"tilemark/internal/importer/toolout"
)

var examples = map[toolout.Tool][]example{
	toolout.Fio: fioExamples, toolout.HPCC: hpccExamples, toolout.HPL: hplExamples, toolout.STREAM: streamExamples,
	toolout.Netperf: netperfExamples, toolout.Iperf3: iperf3Examples, toolout.RedisBenchmark: redisExamples, toolout.Iometer: iometerExamples,
	toolout.PTDaemon: ptdaemonExamples, toolout.Redfish: redfishExamples, toolout.IPMItool: ipmitoolExamples, toolout.Esxtop: esxtopExamples,
}

func TestExamples(t *testing.T) {
	for _, tool := range toolout.Tools() {
		if len(examples[tool]) == 0 {
			t.Errorf("%s has no examples", tool)
		}
		t.Run(string(tool), func(t *testing.T) { checkExamples(t, tool, examples[tool]) })
	}
}

func TestACutFileGivesNoWrongFigure(t *testing.T) {
	for name, text := range map[string]string{
		"fio": file("fio-normal.txt"), "hpcc": file("hpcc.txt"), "hpl": hplOne + hplOne, "stream": stream,
		"netperf stream": netperfStream, "netperf rr": netperfRR, "netperf udp": netperfUDP, "netperf keys": netperfKeys, "netperf csv": netperfCSV,
		"iperf3": file("iperf-udp.json"), "iperf3 text": file("iperf-tcp.txt"), "iometer": iometerOne + iometerOne,
		"redis csv": file("redis.csv"), "redis old csv": redisOldCSV, "redis quiet": file("redis-quiet.txt"), "redis text": file("redis-text.txt"), "redis old": redisOld,
		"fio text": fioOldText, "netperf -O": netperfColumns, "iperf3 events": iperf3Events,
		"redfish": redfishPower, "ipmitool": dcmi, "ptdaemon": ptdLine("123.4"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			checkPrefixes(t, text)
		})
	}
}

func TestOtherFilesAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		" \n":                            "empty",
		"PK\x03\x04\x00\x00\x08\x00":     "not a text file",
		"Dear diary\n":                   "unknown kind of file; the kinds that are read are the results of fio, hpcc, hpl, stream, netperf, iperf3, redis-benchmark, iometer, ptdaemon, redfish, ipmitool and esxtop",
		`{"format": 1, "metrics": []}`:   "unknown kind",
		"\"apples\",\"1.50\"\n":          "unknown kind",
		"Error from server (NotFound)\n": "unknown kind",

		"3;fio-3.33;job" + strings.Repeat(";0", 120):      "terse output is not read",
		"2;job" + strings.Repeat(";0", 120):               "--output-format=json",
		"fio: engine nope not loadable\n":                 `fio failed: "fio: engine nope not loadable"`,
		"Client connecting to host, TCP port 5001\n":      "iperf 2",
		"Server listening on 5201\n":                      "import the client's output",
		"131072  16384  16384    10.00     18116.25   \n": "-P 0",
	} {
		if _, err := toolout.Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}

func TestParseAsQuotesTheToolsLastWords(t *testing.T) {
	for _, tool := range toolout.Tools() {
		_, err := toolout.ParseAs(tool, []byte("first\n2\n3\n4\n5\n\n-----\nlibfoo.so: \x1b[31mno such file\n\n"))
		if err == nil || !strings.HasSuffix(err.Error(), `ends with "2", "3", "4", "5", "libfoo.so: \x1b[31mno such file"`) {
			t.Errorf("%s: %v", tool, err)
		}
	}
	_, err := toolout.ParseAs(toolout.HPL, []byte(upTo(hplOne, "Gflops\n")+"rank 0 was killed\n"))
	if err == nil || !strings.Contains(err.Error(), "truncated") || !strings.Contains(err.Error(), "rank 0 was killed") {
		t.Errorf("a killed run: %v", err)
	}
	if _, err := toolout.ParseAs("dd", []byte("text")); err == nil || !strings.Contains(err.Error(), `unknown tool "dd"`) {
		t.Errorf("an unknown tool: %v", err)
	}
}

func TestAToolThatWeRanMayPrintInvalidText(t *testing.T) {
	if out, err := toolout.ParseAs(toolout.STREAM, []byte("caf\xe9\n"+stream)); err != nil || len(out.Metrics) != 4 {
		t.Errorf("%+v, %v", out, err)
	}
}

func TestAHugeFileIsReadWhole(t *testing.T) {
	chatter := strings.Repeat("still working\n", 25_000)
	out, err := toolout.Parse([]byte(stream + chatter + stream + chatter + stream))
	if err != nil || len(out.Metrics[0].Samples) != 3 {
		t.Errorf("%+v, %v", out, err)
	}
}

func TestASecondToolsOutputIsNoted(t *testing.T) {
	out, err := toolout.Parse([]byte(stream + hplOne))
	if err != nil || out.Tool != toolout.HPL || !strings.Contains(strings.Join(out.Notes, ""), "stream output") {
		t.Errorf("%+v, %v", out, err)
	}
}

func FuzzFio(f *testing.F)     { fuzz(f, toolout.Fio, fioExamples) }
func FuzzHPCC(f *testing.F)    { fuzz(f, toolout.HPCC, hpccExamples) }
func FuzzHPL(f *testing.F)     { fuzz(f, toolout.HPL, hplExamples) }
func FuzzSTREAM(f *testing.F)  { fuzz(f, toolout.STREAM, streamExamples) }
func FuzzNetperf(f *testing.F) { fuzz(f, toolout.Netperf, netperfExamples) }
func FuzzIperf3(f *testing.F)  { fuzz(f, toolout.Iperf3, iperf3Examples) }
func FuzzRedis(f *testing.F)   { fuzz(f, toolout.RedisBenchmark, redisExamples) }
func FuzzIometer(f *testing.F) { fuzz(f, toolout.Iometer, iometerExamples) }
