package toolout_test

const (
	netperfRoute  = " TEST from 0.0.0.0 (0.0.0.0) port 0 AF_INET to 192.0.2.1 () port 0 AF_INET\n"
	netperfRRHead = "MIGRATED TCP REQUEST/RESPONSE" + netperfRoute
	netperfStream = "MIGRATED TCP STREAM" + netperfRoute + `Size   Size    Size     Time     Throughput
bytes  bytes   bytes    secs.    10^6bits/sec

131072  16384   4096    10.00    8000.16
`
	netperfRR = netperfRRHead + `Send   Recv   Size    Size   Time    Rate     local  remote local   remote
bytes  bytes  bytes   bytes  secs.   per sec  % S    % S    us/Tr   us/Tr

16384  131072 64      128    10.00   25000.50  5.00   6.00   8.000   9.600
16384  131072
`
	netperfUDP = "MIGRATED UDP STREAM" + netperfRoute + `Size    Size     Time         Okay Errors   Throughput
bytes   bytes    secs            #      #   10^6bits/sec

212992    1000   10.00     1000000      0     800.00
212992           10.00      500000            400.00
`
	netperfKeys = netperfRRHead + "THROUGHPUT=2000.25\nTHROUGHPUT_UNITS=Trans/s\nTRANSACTION_RATE=2000.251\nMEAN_LATENCY=499.50\nP50_LATENCY=-1\nP99_LATENCY=1250\n"
	netperfCSV  = netperfRRHead + "Throughput Units,Throughput,Elapsed Time (sec),90th Percentile Latency Microseconds\nTrans/s,2000.25,10.00,750\n"
	// The first heading holds the words of another that is read.
	netperfColumns = netperfRRHead + `Local       Throughput Throughput
Send Socket            Units
Size
Final
16384       2000.25    Trans/s

Minimum      99th
Latency      Percentile
Microseconds Latency
             Microseconds
18           1250
`
)

var netperfExamples = []example{
	{name: "stream", text: netperfStream, want: figures{"/TCP_STREAM/bandwidth": {1000.02e6}}, settings: map[string]string{"send_size": "4096"}},
	{name: "no-break spaces", text: edit(netperfUDP, "  ", "\u00a0 "), want: figures{"/UDP_STREAM/bandwidth": {50e6}}},
	{name: "no line end", text: upTo(netperfStream, "8000.16"), want: figures{"/TCP_STREAM/bandwidth": {1000.02e6}}},
	{name: "binary units", text: edit(netperfStream, "10^6bits/sec", "MBytes  /s  % S", "8000.16", "2.00  7.50"), want: figures{"/TCP_STREAM/bandwidth": {2 << 20}}},
	{name: "transactions and CPU", text: netperfRR, want: figures{"/TCP_RR/throughput": {25000.5}}},
	{name: "transactions as bits", text: edit(netperfRR, "per sec", "10^3bits/s"), want: figures{"/TCP_RR/bandwidth": {3125062.5}, "/TCP_RR/throughput": nil}},
	{name: "connections", text: edit(netperfRR, "REQUEST/RESPONSE", "Connect/Request/Response"), want: figures{"/TCP_CRR/throughput": {25000.5}}},
	{name: "UDP", text: netperfUDP, want: figures{"/UDP_STREAM/bandwidth": {50e6}, "/UDP_STREAM/bandwidth_sent": {100e6}}, headlines: []string{"/UDP_STREAM/bandwidth"}},
	{name: "keys", text: netperfKeys, want: figures{"/TCP_RR/throughput": {2000.25}, "/TCP_RR/mean_latency": {0.4995}, "/TCP_RR/p50": nil, "/TCP_RR/p99": {1.25}}},
	{name: "keys without banners", text: netperfKeys[len(netperfRRHead):] + netperfKeys[len(netperfRRHead):], want: figures{"//throughput": {2000.25, 2000.25}}},
	{name: "no unit", text: edit(netperfKeys, "THROUGHPUT_UNITS=Trans/s\n", ""), want: figures{"/TCP_RR/throughput": {2000.251}}, note: "unit is unknown"},
	{name: "CSV", text: netperfCSV, want: figures{"/TCP_RR/throughput": {2000.25}, "/TCP_RR/p90": {0.75}}},
	{
		name: "a stream's latency", text: edit(netperfKeys, "REQUEST/RESPONSE", "STREAM", "Trans/s", "10^9bits/s"),
		headlines: []string{"/TCP_STREAM/bandwidth"}, want: figures{"/TCP_STREAM/throughput": nil}, note: "no round trips",
	},
	{name: "low confidence", text: edit(netperfStream, "AF_INET\n", "AF_INET\n!!! Confidence intervals: Throughput      :  7.5%\n"), note: "7.5% wide"},
	{
		name: "several tests", text: netperfStream + netperfRRHead + netperfRR + netperfRR + edit(netperfStream, "4096", "512"), note: "1 unfinished run",
		want: figures{"send_size=4096/TCP_STREAM/bandwidth": {1000.02e6}, "send_size=512/TCP_STREAM/bandwidth": {1000.02e6}, "/TCP_RR/throughput": {25000.5, 25000.5}},
	},
	{name: "no server", text: "establish control: is a netserver listening?\n", err: "is a netserver listening"},
	{name: "nothing arrived", text: edit(netperfUDP, "400.00", "0.00"), err: "throughput of 0"},
	{name: "no number", text: edit(netperfKeys, "1250", "1,250"), err: "not a number"},
	{name: "-O", text: netperfColumns, want: figures{"/TCP_RR/throughput": {2000.25}, "/TCP_RR/p99": {1.25}}},
	{name: "-O, cut", text: upTo(netperfColumns, "125"), err: "truncated"},
	{name: "-v 0", text: netperfRRHead + "2000.25 \n", err: "without -v 0"},
	{name: "other columns", text: netperfRRHead + "Minimum Latency Microseconds\n18\n", err: "none of the columns"},
	{name: "a cut rate", text: upTo(netperfStream, "8000.1"), err: "truncated"},
	{name: "no receiver", text: upTo(netperfUDP, "800.00\n"), err: "truncated"},
	{name: "a cut key", text: upTo(netperfKeys, "=125"), err: "truncated"},
	{name: "a cut cell", text: upTo(netperfCSV, ",75"), err: "truncated"},
	{name: "a short row", text: upTo(netperfCSV, "2000.25") + "\n", err: "truncated"},
}
