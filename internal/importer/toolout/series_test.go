package toolout_test

import (
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"tilemark/internal/importer/toolout"
	"tilemark/internal/support/textfile"
)

func ptdLine(watts string) string {
	return "Time,05-06-2026 07:08:09.100,Watts," + watts + ",Volts,230.100000,Amps,0.500000,PF,0.950000,Mark,run\n"
}

var ptdaemonExamples = []example{
	{name: "one channel", text: ptdLine("100.0") + ptdLine("110.0") + ptdLine("150.0"),
		want: figures{"//watts": {120}, "//max_watts": {150}, "//power_samples": {3}}, headlines: []string{"//watts"}},
	{name: "the total of several channels", text: edit(ptdLine("300.0"), "run", "run,Ch1,Watts,100.0,Volts,230.0,Ch2,Watts,200.0,Volts,230.0"), want: figures{"//watts": {300}}},
	{name: "cut within the watts", text: ptdLine("100.0") + upTo(ptdLine("100.0"), "Watts,1"), want: figures{"//watts": {100}}, note: "cut short"},
	{name: "a rare error", text: strings.Repeat(ptdLine("100.0"), 19) + ptdLine("-1.0"), want: figures{"//watts": {100}, "//power_samples": {19}}, note: "1 of the 20"},
	{name: "many errors", text: strings.Repeat(ptdLine("100.0")+ptdLine("-1.0"), 3), err: "over 5%"},
	{name: "decimal commas", text: strings.Repeat(ptdLine("100,5"), 3), err: "no number of watts"},
	{name: "zeros", text: ptdLine("0.0"), err: "0 W"},
	{name: "the console", text: "   SPEC PTDaemon Tool\n05-06-2026 07:08:09.100: Go with mark 'run'\n", err: "console log"},
}

const (
	redfishPower = `{"@odata.id": "/redfish/v1/Chassis/1/Power", "PowerControl": [
  {"Name": "CPU Power", "PowerConsumedWatts": 90},
  {"PhysicalContext": "Chassis", "PowerConsumedWatts": 410, "PowerMetrics": {"AverageConsumedWatts": 400}},
  {"PhysicalContext": "MemorySubsystem", "PowerConsumedWatts": 12}]}
`
	redfishSensor = `{"Id": "total_power", "ReadingType": "Power", "Reading": 250.5}`
)

var redfishExamples = []example{
	{name: "nested entries", text: redfishPower, want: figures{"//watts": {410}, "//bmc_average_watts": {400}}, headlines: []string{"//watts"}},
	{name: "a series", text: redfishPower + edit(redfishPower, "410", "430"), want: figures{"//watts": {420}, "//max_watts": {430}}},
	{name: "a lone entry with a string", text: `{"PowerControl": {"PowerConsumedWatts": "216"}}`, want: figures{"//watts": {216}}},
	{name: "environment", text: `{"PowerWatts": {"Reading": 374}, "TemperatureCelsius": {"Reading": 20}}`, want: figures{"//watts": {374}}},
	{name: "a sensor", text: redfishSensor, want: figures{"//watts": {250.5}}},
	{name: "a part's sensor", text: edit(redfishSensor, "total", "cpu0"), err: "whole server"},
	{name: "parts alone", text: edit(redfishPower, `"PowerConsumedWatts": 410,`, ""), err: "no PowerConsumedWatts"},
	{name: "two chassis", text: redfishPower + edit(redfishPower, "Chassis/1", "Chassis/2"), err: "a file of its own"},
	{name: "unknown", text: edit(redfishPower, "410", "4294967295"), err: "4294967295 W"},
	{name: "cut", text: upTo(redfishPower, "41"), err: "truncated"},
}

const dcmi = `
    Instantaneous power reading:                   222 Watts
    Minimum during sampling period:                 90 Watts
    Maximum during sampling period:                400 Watts
    Average power reading over sample period:      210 Watts
    IPMI timestamp:                           05/06/26 07:08:09 UTC    Sampling period:                          00000005 Seconds.
    Power reading state is:                   activated

`

var ipmitoolExamples = []example{
	{name: "one", text: dcmi, want: figures{"//watts": {222}, "//bmc_average_watts": {210}}},
	{name: "a series", text: dcmi + edit(dcmi, "222", "226"), want: figures{"//watts": {224}, "//power_samples": {2}}},
	{name: "deactivated", text: edit(dcmi, "activated", "deactivated"), err: "deactivated"},
	{name: "zero", text: edit(dcmi, "222", "0"), err: "0 W"},
	{name: "cut", text: upTo(dcmi, "210 Watts"), err: "truncated"},
}

const esxtop = `"(PDH-CSV 4.0) (UTC)(0)","\\h\Physical Cpu(0)\% Util Time","\\h\Physical Cpu(_Total)\% Util Time","\\h\Power\Power Usage Now Watts",` +
	`"\\h\Group Cpu(1:idle)\% Ready","\\h\Group Cpu(70:web (old))\% Ready","\\h\Group Cpu(71:db)\% Ready","\\h\Memory\Swap Used MBytes",` +
	`"\\h\Physical Disk Adapter(vmhba0)\Average Guest MilliSec/Read","\\h\Physical Disk Adapter(vmhba64)\Average Guest MilliSec/Read",
"05/06/2026 07:08:05","99.00","20.00","200.00","900.00","150.00","1.00","2","0.00","0.00",
"05/06/2026 07:08:10","99.00","40.00","240.50","900.00","","3.00","4","1.50","0.00",
`

var esxtopFigures = figures{
	"//cpu_utilisation": {0.3}, "//max_cpu_utilisation": {0.4}, "//watts": {220.25}, "//worst_cpu_ready": {1.5}, "//memory_swapped": {3 << 20},
	"/vmhba0 read/mean_latency": {1.5}, "/vmhba64 read/mean_latency": nil,
}

var esxtopExamples = []example{
	{name: "batch", text: esxtop, want: esxtopFigures, headlines: []string{"//cpu_utilisation", "//watts"}, note: "70:web (old)"},
	{name: "saved again", text: edit(esxtop, `"`, "", ",\n", "\r"), want: esxtopFigures, note: "%RDY"},
	{name: "semicolons", text: "Host 1\n" + edit(esxtop, `"`, "", ",", ";", "0.50", "0,50", "1.50", "1,5"), want: esxtopFigures, note: "%RDY"},
	{name: "appended", text: esxtop + esxtop, want: esxtopFigures, note: "%RDY"},
	{name: "a row of totals", text: esxtop + "Total,198,60,440.5,1800,150,4,6,1.5,0\n", want: esxtopFigures, note: "do not begin with a time"},
	{name: "no meter", text: edit(esxtop, "200.00", "0.00", "240.50", "0.00"), want: figures{"//watts": nil, "//cpu_utilisation": {0.3}}, note: "0 W"},
	{name: "stopped as it wrote", text: upTo(esxtop, `"24`), want: figures{"//watts": {200}, "//cpu_utilisation": {0.2}}, note: "cut short"},
	{name: "a short row within", text: edit(esxtop, `"200.00","900.00",`, ""), err: "sample 1 has 9 columns"},
	{name: "a long row", text: edit(esxtop, `"200.00",`, `"200","00",`), err: "more values"},
	{name: "a word", text: edit(esxtop, "240.50", "n/a"), err: `sample 2 has "n/a"`},
	{name: "two hosts", text: esxtop + edit(esxtop, `\\h\`, `\\g\`), err: "each host"},
	{name: "only the header", text: upTo(esxtop, ",\n"), err: "no whole sample"},
	{name: "Windows", text: `"(PDH-CSV 4.0)","\\h\Processor(_Total)\% Idle Time"` + "\n\"1\",\"2\"\n", err: "none of esxtop's counters"},
}

func TestReadAgreesWithParse(t *testing.T) {
	for _, e := range append(esxtopExamples, ipmitoolExamples...) {
		want, _ := toolout.Parse([]byte(e.text))
		forms := encodings(e.text)
		forms["as it is"] = []byte(e.text)
		for name, data := range forms {
			if got, err := toolout.Read(iotest.OneByteReader(strings.NewReader(string(data))), textfile.Encoding{}); !reflect.DeepEqual(got, want) {
				t.Errorf("%s in %s: %+v, %v", e.name, name, got, err)
			}
		}
	}
}

func FuzzPTDaemon(f *testing.F) { fuzz(f, toolout.PTDaemon, ptdaemonExamples) }
func FuzzRedfish(f *testing.F)  { fuzz(f, toolout.Redfish, redfishExamples) }
func FuzzIPMItool(f *testing.F) { fuzz(f, toolout.IPMItool, ipmitoolExamples) }
func FuzzEsxtop(f *testing.F)   { fuzz(f, toolout.Esxtop, esxtopExamples) }
