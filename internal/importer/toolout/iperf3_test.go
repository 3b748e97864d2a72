package toolout_test

import "strings"

const (
	iperf3OldUDP = `{"start": {"version": "iperf 3.1.3", "test_start": {"protocol": "UDP", "num_streams": 1, "blksize": 1000}},
	"end": {"sum": {"seconds": 10, "bits_per_second": 8000000, "jitter_ms": 0.5, "lost_packets": 2500, "packets": 10000}}}
`
	iperf3OldBoth = `{"start": {"version": "iperf 3.9", "test_start": {"protocol": "TCP", "num_streams": 1}}, "end": {"streams": [{}, {}],
	"sum_sent": {"bits_per_second": 88}, "sum_received": {"bits_per_second": 80}, "sum_sent": {"bits_per_second": 24}, "sum_received": {"bits_per_second": 16}}}
`
	iperf3Server = `{"start": {"accepted_connection": {"host": "192.0.2.1"}, "test_start": {"protocol": "TCP", "reverse": 1}},
	"end": {"sum_sent": {"bits_per_second": 88, "retransmits": 3}, "sum_received": {"bits_per_second": 0}}}
`
	iperf3Start  = `{"version": "iperf 3.17", "cookie": "c", "test_start": {"protocol": "TCP"}}`
	iperf3End    = `{"sum_sent": {"bits_per_second": 88}, "sum_received": {"bits_per_second": 80}}`
	iperf3Whole  = `{"start": ` + iperf3Start + `, "end": ` + iperf3End + "}\n"
	iperf3Events = `{"event":"start","data":` + iperf3Start + "}\n" + `{"event":"interval","data":{"streams":[]}}` +
		"\n" +
		`{"event":"end","data":` + iperf3End + "}\n"
	rounded = "three digits"
)

// mixLines follows each line with a copy in which pairs of texts are replaced.
func mixLines(text string, pairs ...string) string {
	var mixed strings.Builder
	for line := range strings.Lines(text) {
		mixed.WriteString(line + strings.NewReplacer(pairs...).Replace(line))
	}
	return mixed.String()
}

var iperf3Examples = []example{
	{
		name: "TCP", text: file("iperf-tcp.json"), version: "3.12", headlines: []string{"//bandwidth"},
		want:     figures{"//bandwidth": {100646186.0 / 8}, "//bandwidth_sent": {100653231.0 / 8}, "//retransmits": {0}, "//loss": nil},
		settings: map[string]string{"protocol": "TCP", "direction": "forward", "streams": "1", "block_size": "131072", "target_bitrate": "100000000"},
	},
	{
		name: "UDP", text: file("iperf-udp.json"), headlines: []string{"//bandwidth", "//packet_rate"},
		want: figures{"//bandwidth": {26348228361.0 / 8}, "//bandwidth_sent": {27483572231.0 / 8}, "//packet_rate": {100510.5}, "//lost_packets": {4303}, "//loss": {4303.0 / 104850}},
	},
	{name: "both ways", text: file("iperf-bidir.json"), want: figures{"/forward/bandwidth": {100649004.0 / 8}, "/reverse/retransmits": {0}, "//bandwidth": nil}},
	{name: "UDP both ways", text: file("iperf-udpbidir.json"), want: figures{"/forward/jitter": {0.0187809}, "/reverse/loss": {0}}},
	{name: "both ways with repeated keys", text: iperf3OldBoth, want: figures{"/forward/bandwidth": {10}, "/reverse/bandwidth": {2}, "/forward/retransmits": nil}},
	{name: "both ways, rewritten", text: edit(iperf3OldBoth, `"sum_sent": {"bits_per_second": 88}, "sum_received": {"bits_per_second": 80}, `, ""), err: "rewritten"},
	{
		name: "one way after the other", text: file("iperf-tcp.json") + file("iperf-rev.json") + file("iperf-rev.json") + upTo(iperf3OldUDP, "800"), note: "1 unfinished run",
		want: figures{"direction=forward//bandwidth": {100646186.0 / 8}, "direction=reverse//bandwidth": {100597606.0 / 8, 100597606.0 / 8}},
	},
	{name: "only the sender's rate", text: iperf3OldUDP, want: figures{"//bandwidth": {750e3}, "//bandwidth_sent": {1e6}, "//packet_rate": {750}, "//loss": {0.25}}, note: "worked out"},
	{name: "only the receiver's counts", text: edit(iperf3OldUDP, "8000000", "0"), want: figures{"//bandwidth": {750e3}, "//bandwidth_sent": nil}, note: "worked out"},
	{name: "a sending server", text: iperf3Server, want: figures{"//bandwidth": nil, "//bandwidth_sent": {11}, "//retransmits": {3}}, note: "not told"},
	{name: "a warning", text: "warning: the block is big\n" + iperf3OldBoth, note: "block is big"},
	{name: "nothing arrived", text: edit(iperf3Server, "accepted_connection", "connecting_to"), err: "no data"},
	{name: "refused", text: file("iperf-refused.json"), err: "Connection refused"},
	{name: "interrupted", text: file("iperf-interrupted.json"), err: "client has terminated"},
	{name: "no totals", text: edit(iperf3OldUDP, `"sum"`, `"other"`), err: "no totals"},
	{name: "streamed", text: iperf3Events + iperf3Events, version: "3.17", want: figures{"//bandwidth": {10, 10}}},
	{name: "streamed, then whole", text: iperf3Events + iperf3Whole, want: figures{"//bandwidth": {10}}},
	{name: "streamed and cut", text: upTo(iperf3Events, "[]}}\n"), err: `before the event "end"`},
	{
		name: "a streamed error", text: `{"event":"error","data":"refused"}` + "\n" + `{"event":"end","data":{}}`,
		err: "refused",
	},
	{
		name: "a time and a title", text: file("iperf-prefixed.txt"),
		want: figures{"//bandwidth": {8.12e6 / 8}}, note: rounded,
	},
	{
		name: "two clients at once",
		text: mixLines(file("iperf-prefixed.txt"), "east", "west", "8.12", "4.00"), note: rounded,
		want: figures{"title=east//bandwidth": {8.12e6 / 8}, "title=west//bandwidth": {4e6 / 8}},
	},
	{name: "an error after a time", text: "Mon Jan  5 10:00:00 2026 iperf3: error - no route\n", err: "no route"},
	{
		name: "old text of UDP", text: edit(file("iperf-old-udp.txt"), "0/220", "55/220"), note: "worked out",
		want: figures{"//bandwidth_sent": {14.5e6 / 8}, "//bandwidth": {0.75 * 14.5e6 / 8}, "//loss": {0.25}},
	},
	{
		name: "a datagram out of order",
		text: "iperf3: OUT OF ORDER - incoming packet = 5\n" + file("iperf-old-udp.txt"),
		want: figures{"//packet_rate": {220}}, note: rounded,
	},
	{
		name: "an unknown loss", text: edit(file("iperf-prefixed.txt"), "0.009 ms  0/31 (0%)", "0.009 ms  Unknown/31"),
		want: figures{"//loss": nil}, note: rounded,
		settings: map[string]string{"protocol": "UDP", "direction": "forward", "streams": "1"},
	},
	{
		name: "text with the server's JSON", want: figures{"//bandwidth": {201e6 / 8}}, note: rounded,
		text: edit(file("iperf-tcp.txt"), "iperf Done.", "Server JSON output:\n"+iperf3Whole+"iperf Done."),
	},
	{name: "cut", text: upTo(iperf3OldUDP, "800"), err: "truncated"},
	{name: "text of two streams", text: file("iperf-tcp.txt"), want: figures{"//bandwidth": {201e6 / 8}, "//retransmits": {0}}, note: rounded},
	{name: "text in bytes", text: edit(file("iperf-tcp.txt"), "Mbits/sec", "MBytes/sec"), want: figures{"//bandwidth": {201 << 20}}, note: rounded},
	{name: "text of UDP", text: file("iperf-udp.txt"), want: figures{"//bandwidth": {23.6e9 / 8}, "//jitter": {0.009}, "//lost_packets": {3672}, "//packet_rate": {90198}, "//retransmits": nil}, note: rounded},
	{name: "text of both ways", text: file("iperf-bidir.txt"), want: figures{"/forward/bandwidth": {10.5e6 / 8}, "/reverse/bandwidth": {10.5e6 / 8}}, note: rounded},
	{name: "text without sums", text: edit(file("iperf-tcp.txt"), "[SUM]", ""), err: "no total"},
	{name: "text that is cut", text: upTo(file("iperf-tcp.txt"), "receiver\n"), err: "truncated"},
	{name: "text of an error", text: "iperf3: error - the server is busy\n", err: "server is busy"},
}
